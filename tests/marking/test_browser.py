"""The whole job in Chromium, by keyboard alone. With STSJAX_SCREENSHOTS=FOLDER, each state is saved there."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import polars as pl
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.marking.conftest import FORMULA, true_mark

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")
SIZES = {"phone": {"width": 375, "height": 740}, "desktop": {"width": 1200, "height": 700}}
PATIENCE_MS = 120_000


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-background-networking"]
        )
        page, errors, hosts = browser.new_page(), [], set()
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: hosts.add(request.url.split(":")[1]))
        yield page
        assert not errors and hosts == {"//127.0.0.1"}
        browser.close()


@contextmanager
def serving(sheet="quiz.csv"):
    """Start the command, yield its address, and kill it."""
    flags = (
        f"mark {sheet} --key key.csv --labels marks.csv --step 1 --accept 0.1 --features light --no-browser"
    )
    with subprocess.Popen(
        [sys.executable, "-m", "stsjax", *flags.split()], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def inspect(page, state):
    """Check a state with axe at both widths."""
    for name, size in SIZES.items():
        page.set_viewport_size(size)
        found = Axe().run(page).response["violations"]
        assert not [each for each in found if each["impact"] in ("serious", "critical")]
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        if folder := os.environ.get("STSJAX_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{state}-{name}.png"), full_page=True)


def press(page, key, action):
    with page.expect_response(f"**/{action}") as sent:
        page.keyboard.press(key)
    assert sent.value.ok
    page.wait_for_function("() => document.querySelector('main').ariaBusy !== 'true'")


def mark(page):
    """Take the answers that deserve another mark out of the group, and mark the rest."""
    texts = page.locator("#wordings .written").all_inner_texts()
    for text in texts if len(texts) > 1 else []:
        page.keyboard.press("j")
        if true_mark(text) != true_mark(texts[0]):
            page.keyboard.press("x")
    press(page, str(true_mark(texts[0])), "mark")
    return texts


def test_an_export_becomes_the_gradebooks_file_by_keyboard_across_a_kill(folder, page):
    with serving() as address:
        page.goto(address)
        expect(page.locator("#heading")).to_have_text("A random check")
        inspect(page, "check")
        seen = mark(page)
        expect(page.locator("#heading")).to_contain_text("like answers")
        inspect(page, "group")
        seen += [text for _ in range(5) for text in mark(page)]
        before = pl.read_csv("marks.csv").height
        mark(page)
        press(page, "z", "undo")
        assert pl.read_csv("marks.csv").height == before
    expect(page.locator("#error")).to_contain_text("Your marks are safe")
    inspect(page, "lost")

    with serving() as address:
        page.goto(address)
        expect(page.locator("#heading")).to_be_visible()
        assert pl.read_csv("marks.csv").height == before
        press(page, "n", "next")
        page.keyboard.press("m")
        expect(page.locator("#marked li").first).to_be_visible()
        inspect(page, "names")
        press(page, "n", "next")
        page.keyboard.press("m")
        page.keyboard.type("=7")
        page.keyboard.press("Enter")
        expect(page.locator("#error")).to_contain_text("must be from 0 to 2")
        inspect(page, "refused")
        while "You can stop" not in page.inner_text("#left"):
            if not page.is_visible("#offer"):
                page.wait_for_timeout(100)
                continue
            seen += mark(page)
        assert FORMULA in seen and page.evaluate("window.hit") is None
        inspect(page, "done")
        press(page, "f", "finish")
        inspect(page, "end")
        for _ in range(2):
            page.keyboard.press("Tab")
        with page.expect_download() as download:
            page.keyboard.press("Enter")
        totals = pl.read_csv(download.value.path())
        with ZipFile(BytesIO(page.request.get(f"{address}download/feedback.zip").body())) as pages:
            page.goto("about:blank")
            page.set_content(pages.read(pages.namelist()[0]).decode())
        inspect(page, "feedback")

    quiz = pl.read_csv("quiz.csv")
    essays = quiz.select(
        pl.col("^710[23].*$").fill_null("").map_elements(true_mark, pl.Int64)
    ).sum_horizontal()
    assert totals["Student"].equals(quiz["name"], check_names=False)
    assert (totals["total"] == essays + quiz["1.0"]).mean() > 0.8


def test_key_points_add_up_and_markup_stays_text(folder, page):
    Path("sheet.csv").write_text(
        "Name,Q1,Q1 points\nAda,Roots take water if 1 <2 &lt;img src=x onerror=window.hit=1&gt;,\n"
    )
    Path("key.csv").write_text(
        "Question,Question text,Key point 1,Key point 2,Rubric,Max points\n"
        "1,What do roots take in?,Water,Minerals,<img src=x onerror=window.hit=1> Accept salts for "
        "minerals,2\n"
    )
    with serving("sheet.csv") as address:
        page.route("**/meter", lambda _: None)
        page.goto(address)
        inspect(page, "loading")
        page.unroute("**/meter")
        page.reload()
        expect(page.locator("#rubric")).to_contain_text("<img src=x")
        page.keyboard.type("1cGood start\n")
        inspect(page, "points")
        press(page, "Enter", "mark")
        assert page.locator("img").count() == 0
    assert pl.read_csv("marks.csv").select("key points found", "your comment").rows() == [
        ("#1", "Good start")
    ]
