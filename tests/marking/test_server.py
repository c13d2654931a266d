"""The page's API, driven as the page drives it."""

import io
import zipfile
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from werkzeug import serving

import stsjax
from stsjax.cli.main import main
from stsjax.marking import server
from tests.marking.conftest import FORMULA, SCRIPT, true_mark

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.Notice")
FLAGS = "quiz.csv --key key.csv --labels marks.csv --step 1 --features light --accept 0.1"


class Page:
    """A page is the application of one start of `stsjax mark`, with no socket in between."""

    def __init__(self, session, token, outputs, create_app):
        self.session, self.token = session, token
        self.client = create_app(session, token, outputs).test_client()

    def send(self, path, method="POST", headers=None, **body):
        address = path if path.startswith("/") else f"/{self.token}/{path}"
        return self.client.open(address, "http://127.0.0.1:8123", method=method, headers=headers, json=body)

    def act(self, kind="next", **body):
        with self.session.lock:
            assert self.session.lock.wait_for(lambda: self.session.is_current, 120)
        response = self.send(kind, **body)
        assert response.status_code == 200, response.text
        assert not response.json["error"]
        return response.json

    def mark(self, offer, **more):
        rows = [row for wording in offer["wordings"] for row in wording["rows"]]
        given = {"rows": rows, "points": true_mark(text_of(offer["wordings"][0])), "check": offer["isCheck"]}
        return self.act("mark", **given | more)


def text_of(wording):
    return "".join(part for part, _ in wording["parts"])


@pytest.fixture
def start(folder, monkeypatch):
    pages, create_app = [], server.create_app

    class NoServer:
        def serve_forever(self):
            monkeypatch.setattr(pages[-1].session, "close", lambda: None)

    monkeypatch.setattr(server, "create_app", lambda *given: pages.append(Page(*given, create_app)))
    monkeypatch.setattr(serving, "make_server", lambda *_, **__: NoServer())

    def start(flags=FLAGS):
        assert main(f"mark {flags} --no-browser".split()) == 0
        return pages[-1]

    yield start
    for page in pages:
        type(page.session).close(page.session)


def test_strangers_are_refused(start):
    page = start()
    offer = page.act()["offer"]
    mark = {"rows": offer["wordings"][0]["rows"], "points": 1}
    for path in ("/", "/mark", "/wrong/mark", f"/{page.token[:-1]}/mark", "/static/mark.js", "/é/meter"):
        assert page.send(path, **mark).status_code == page.send(path, "GET").status_code == 403
    others = [
        {"Host": "example.invalid:8123"},
        {"Host": "127.0.0.1.example.invalid:8123"},
        {"Origin": "null"},
    ]
    for headers in [*others, {"Origin": "http://example.invalid"}, {"Origin": "http://127.0.0.1:9"}]:
        assert page.send("mark", headers=headers, **mark).status_code == 403
        assert page.send("download/graded.xlsx", "GET", headers).status_code == 403
    assert not page.session.file.marks
    assert page.send("mark", headers={"Origin": "http://127.0.0.1:8123"}, **mark).status_code == 200
    assert "default-src 'none'" in page.send("", "GET").headers["Content-Security-Policy"]


def test_a_mark_is_on_disk_when_it_is_confirmed_and_can_be_undone(start):
    page = start()
    offer = page.act()["offer"]
    state = page.mark(offer, comment="Say more")
    assert pl.read_csv("marks.csv")["your comment"].unique().to_list() == ["Say more"]
    assert start().act(question=state["question"]["number"])["marked"] == state["marked"]
    page.act("take_back", rows=offer["wordings"][0]["rows"])
    assert page.act("undo")["marked"] == state["marked"]
    assert page.act("undo")["marked_rows"] == pl.read_csv("marks.csv").height == 0


def test_a_second_tab_or_program_overwrites_no_mark(start):
    page = start()
    rows = page.act()["offer"]["wordings"][0]["rows"]
    page.act("mark", rows=rows, points=1)
    assert "another tab" in page.send("mark", rows=rows, points=2).json["refused"]
    edited = Path("marks.csv").read_bytes() + b"\n"
    Path("marks.csv").write_bytes(edited)
    other = page.act()["offer"]["wordings"][0]["rows"]
    assert "changed by another program" in page.send("mark", rows=other, points=2).json["refused"]
    assert Path("marks.csv").read_bytes() == edited


@pytest.mark.parametrize(
    "body",
    [
        {"rows": [0], "points": 3},
        {"rows": [999], "points": 1},
        {"rows": [-1], "points": 1},
        {"rows": [0]},
        {"rows": "0"},
    ],
)
def test_a_bad_mark_is_refused(start, body):
    page = start()
    page.act()
    assert page.send("mark", **body).json["refused"]
    assert not page.session.file.marks


def test_a_check_comes_alone_and_a_groups_mark_is_none(start):
    page = start()
    state = page.act()
    assert state["offer"]["isCheck"] and len(state["offer"]["wordings"]) == 1
    assert (state["offer"]["guess"], state["offer"]["reason"]) == (None, "")
    assert "Abara" not in str(state) and page.act(names=True)["offer"]["wordings"][0]["names"]
    rows = state["offer"]["wordings"][0]["rows"]
    page.act("mark", rows=[*rows, next(row for row in range(80) if row not in rows)], points=1, check=True)
    assert not pl.read_csv("marks.csv")["check"].any()


def test_the_whole_job_gives_the_grades_of_the_command(start):
    page = start()
    while offer := page.act()["offer"]:
        page.mark(offer, comment=FORMULA if FORMULA in text_of(offer["wordings"][0]) else "")
    assert page.act()["left"] == 0
    assert pl.read_csv("marks.csv").height < 80
    assert page.session.grades.target.risk < page.session.target.risk == 0.1
    ended = page.send("finish").json
    assert page.act()["risk"] == "10%" and "at a risk of 10%" in str(ended["summary"])
    files = {each["name"]: page.send(f"download/{each['name']}", "GET").data for each in ended["files"]}
    assert list(files) == ["graded.xlsx", "totals.csv", "feedback.zip", "course.model"]

    assert main(f"grade {FLAGS} -o graded.xlsx --totals totals.csv".split()) == 0
    assert files["totals.csv"] == Path("totals.csv").read_bytes()
    ours, theirs = (
        openpyxl.load_workbook(each).active for each in (io.BytesIO(files["graded.xlsx"]), "graded.xlsx")
    )
    assert list(ours.values) == list(theirs.values)
    assert {cell.data_type for row in ours.iter_rows() for cell in row if cell.value == FORMULA} == {"s"}
    assert f",{FORMULA}" not in Path("marks.csv").read_text(encoding="utf-8-sig")

    archive = zipfile.ZipFile(io.BytesIO(files["feedback.zip"]))
    pages = [archive.read(name).decode() for name in archive.namelist()]
    assert len(pages) == 40 and not any("<script" in each or "<img" in each for each in pages)
    assert "Ada Abara" in pages[0] and sum("Ada Abara" in each for each in pages) == 1
    assert [number for number, each in enumerate(pages) if "/C calc" in each.partition("</style>")[2]] == [2]
    assert SCRIPT not in pages[1]
    Path("course.model").write_bytes(files["course.model"])
    assert stsjax.load("course.model").step == 1


def test_ticked_key_points_reach_the_feedback(start):
    Path("sheet.csv").write_text("Name,Q1,Q1 points\nAda,Roots drink water,\nBen,They take salts,\n")
    Path("key.csv").write_text(
        "Question,Question text,Key point 1,Key point 2,Max points\n1,What do roots take "
        "in?,Water,Minerals,2\n"
    )
    page = start("sheet.csv --key key.csv --labels marks.csv --step 1 --features light")
    assert [each["points"] for each in page.act()["question"]["keyPoints"]] == [1, 1]
    page.act("mark", rows=[1], points=1, found=[2], comment="Water too")
    again = start("sheet.csv --key key.csv --labels marks.csv --step 1 --features light")
    assert again.session.file.marks[1][2:] == ("Water too", (2,))
    feedback = (
        zipfile.ZipFile(io.BytesIO(again.send("download/feedback.zip", "GET").data))
        .read("2-Ben.html")
        .decode()
    )
    assert "Water too" in feedback and "Roots drink" not in feedback


def test_identical_rows_keep_their_marks_beside_an_earlier_file(start):
    header, row = "Reference,Response,Points\n", "Sweat evaporates,It dries,"
    Path("sheet.csv").write_text(f"{header}{row}\n{row}\n{row}\nSweat evaporates,<img src=a0.png>,\n")
    Path("first.csv").write_text(f"{header}{row}2\n")
    page = start("sheet.csv --range 0 2 --step 1 --labels first.csv --labels marks.csv --features light")
    page.act()
    assert text_of(page.act("mark", rows=[1, 2], points=1)["offer"]["wordings"][0]) == "<img src=a0.png>"
    assert page.session.finished().results["prediction"].to_list() == [2, 1, 1, None]


def test_a_file_from_suggest_is_filled_in_and_keeps_its_checks(start):
    assert main("suggest quiz.csv --key key.csv --step 1 --features light -n 4 -o marks.csv".split()) == 0  # noqa: SIM905
    page = start()
    page.act()
    page.act("mark", rows=sorted(page.session.file.drawn), points=1)
    marks = pl.read_csv("marks.csv")
    assert marks.select("check", "label").sort("check").rows() == [(False, None), *[(True, 1)] * 3]


def test_feedback_shows_an_answer_once_and_no_reference(start):
    Path("sheet.csv").write_text(
        "Student,Reference,Response,A,B\nAda,Sweat evaporates,It dries,2,0\nBen,Sweat evaporates,Salt,,\n"
    )
    page = start("sheet.csv --range 0 2 --step 1 --labels marks.csv --column label=A,B --features light")
    feedback = (
        zipfile.ZipFile(io.BytesIO(page.send("download/feedback.zip", "GET").data))
        .read("1-Ada.html")
        .decode()
    )
    assert feedback.count("It dries") == 1 and "Question 1" in feedback and "Sweat" not in feedback


@pytest.mark.parametrize(
    ("flags", "message"), [("", "--labels marks.csv"), ("--labels quiz.csv", "would overwrite")]
)
def test_the_file_of_marks_must_be_one_of_its_own(folder, capsys, flags, message):
    assert main(f"mark quiz.csv --key key.csv --step 1 --no-browser {flags}".split()) == 2
    assert message in capsys.readouterr().err
