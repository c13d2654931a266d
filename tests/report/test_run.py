import base64
import subprocess
import sys
import warnings
from xml.etree import ElementTree

import matplotlib
import polars as pl
import pytest

from stsjax.errors import InputError
from stsjax.report.run import write_run_report

MARKUP = '<script>alert("x")</script>'


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def figure_texts(page):
    """The text of every figure on the page, each of which must be well-formed."""
    figures = [base64.b64decode(image["src"].partition(",")[2]) for image in page.all("img")]
    return [text.text for svg in figures for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_our_scores_stand_beside_the_papers(make_run, read_page):
    run = make_run(paper_note="The paper had SMT too.", notes=["Made-up labels."])
    (run / "tables/paper.csv").write_text(
        "model,train_size,task,metric,paper,source\n"
        "adaptive,100,sts,pearson,0.7269,Figure 5\nadaptive,300,sts,pearson,0.7303,Figure 5\n"
    )
    page = read_page(write_run_report(run))
    assert page.rows[:4] == [
        ["Model", "20", "100"],
        ["adaptive", "0.7200 ± 0.0100", "0.8000 ± 0.0100"],
        ["adaptive, paper", "–", "0.7269"],
        ["global", "0.6200 ± 0.0100", "0.7000 ± 0.0100"],
    ]
    assert "(Figure 5) are in tables/paper.csv. The paper had SMT too." in page.text
    assert "Made-up labels." in page.text
    assert "Warning" not in page.text
    assert {"adaptive", "global", "paper"} <= set(figure_texts(page))
    assert (run / "figures/curve-sts-pearson.svg").is_file()


def test_the_whole_training_set_gets_one_table_and_no_curve(make_run, read_page):
    run = make_run(sizes=[None], metrics=["pearson", "pearson_pooled"])
    (run / "tables/paper.csv").write_text(
        "model,train_size,task,metric,paper,source\nglobal,,sts,pearson_pooled,0.564,Table 1\n"
    )
    page = read_page(write_run_report(run))
    assert page.rows[0] == ["Model", "Pearson (size-weighted)", "Pearson (pooled)"]
    assert page.rows[2:4] == [["global", "0.6000", "0.6000"], ["global, paper", "–", "0.5640"]]
    assert not page.all("img")


def test_sizes_run_from_no_labels_to_all(make_run, read_page):
    page = read_page(write_run_report(make_run(sizes=[100, None, 0])))
    assert page.rows[0] == ["Model", "0", "100", "all"]


def test_only_a_clear_difference_is_bold(make_run, read_page):
    run = make_run()
    (run / "tables/differences.csv").write_text(
        "model,rival,train_size,task,metric,difference,lower,upper\n"
        "adaptive,global,20,sts,pearson,0.1,0.05,0.15\nadaptive,global,100,sts,pearson,0.01,-0.01,0.03\n"
        "adaptive,cosine,20,sts,pearson,0.2,,\n"
    )
    page = read_page(write_run_report(run))
    assert ["global", "+0.1000 +0.0500 to\n+0.1500", "+0.0100 −0.0100 to\n+0.0300"] in page.rows
    assert ["cosine", "+0.2000", "–"] in page.rows
    assert len(page.all("strong")) == 1
    assert (run / "figures/difference-sts-pearson-adaptive.svg").is_file()


def test_ranking_names_its_rules_and_both_counts(make_run, read_page):
    run = make_run(sizes=[None], task="asr", metrics=["map", "map_clean"])
    with (run / "summary.csv").open("a") as summary:
        summary.write("global,,asr,questions,95.0,\nglobal,,asr,questions_clean,68.0,\n")
    text = read_page(write_run_report(run)).text
    assert "all 95 test questions, and clean ones over the 68" in text
    assert "Tied scores get the expected value" in text


@pytest.mark.parametrize("fit", ["1.01,900,", "1.0,399.9,", "1.0,900,2", "NaN,900,", "inf,0,"])
def test_a_fit_that_did_not_converge_gets_a_warning(make_run, read_page, fit):
    run = make_run(sizes=[20])
    with (run / "diagnostics.csv").open("a") as file:
        file.write(f"global,20,1,{fit}\ncosine,20,0,,,\n")
    text, diverged = read_page(write_run_report(run)).text, fit.endswith(",2")
    assert "1 of 3 fits did not converge, so their numbers may be off. For global at" in text
    assert ("target_accept" in text, "`gibbs`" in text, "more draws" in text) == (
        diverged,
        diverged,
        not diverged,
    )
    assert pl.read_csv((run / "tables/convergence.csv").read_bytes())["converged"].to_list() == [1, 1]


def test_domains_are_averaged_over_splits_and_keep_their_names(make_run, read_page):
    run = make_run(sizes=[20], metrics=["pearson"])
    assert ["007", "30", "0.7300", "0.6300"] in read_page(write_run_report(run)).rows
    saved = pl.read_csv((run / "tables/domain_means.csv").read_bytes())
    assert set(saved["domain"]) == {"007", "'=1+1"}


def test_extra_tables_follow_the_provenance(make_run, read_page):
    captions = {"pairs": "Two pairs", "absent": "Never made", "apart": "Odd ones"}
    run = make_run(sizes=[20], tables=captions, paper_note="No SMT.")
    (run / "tables/pairs.csv").write_text("id,paper\n007,0.123456\n1.10,1.0\n")
    (run / "tables/apart.csv").write_text("domain\n")
    page = read_page(write_run_report(run))
    assert ["007", "0.1235"] in page.rows
    assert ["1.10", "1.0000"] in page.rows
    assert page.text.count("No SMT.") == 1
    assert page.text.index("Two pairs") < page.text.index("Odd ones")
    assert "Never made" not in page.text


def test_text_from_the_data_stays_text(make_run, make_posterior, read_page):
    names = ["<b>&", r"$\frac$", "課題", "سؤال", "हिन्दी", "a\x01b"]
    run = make_run(title=MARKUP, notes=[MARKUP], tables={"pairs": MARKUP}, config={MARKUP: MARKUP})
    pl.DataFrame({MARKUP: [MARKUP]}).write_csv(run / "tables/pairs.csv")
    make_posterior(names, ["../$x$"]).to_netcdf(run / "posterior.nc", engine="h5netcdf")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        page = read_page(write_run_report(run))
    assert not caught
    assert not page.all("script") and not page.all("b")
    assert [MARKUP] in page.rows
    assert {*names[:-1], "a b", "../$x$"} <= set(figure_texts(page))
    assert (run / "figures/weight-1-x-.svg").is_file()
    links = [attrs[name] for _, attrs in page.tags for name in ("src", "href") if name in attrs]
    assert all(link.startswith(("#", "data:")) for link in links)


def test_a_report_is_the_same_every_time_whatever_the_users_style(make_run, tmp_path):
    run, out = make_run(), tmp_path / "elsewhere/page.html"
    before = contents(run)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "red"}):
        assert write_run_report(run, out) == out
        assert matplotlib.rcParams["text.usetex"]
    assert contents(run) == before
    assert write_run_report(run).read_bytes() == out.read_bytes()


def test_a_folder_that_is_no_run_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"not a finished run: it has no summary\.csv"):
        write_run_report(tmp_path)


@pytest.mark.parametrize("name", ["summary.csv", "provenance.json", "posterior.nc", "tables/paper.csv"])
@pytest.mark.parametrize("content", ["", "[1]\n"])
def test_a_damaged_file_is_named(make_run, name, content):
    run = make_run()
    (run / name).write_text(content)
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        write_run_report(run)
    assert not (run / "report.html").exists()


def test_a_report_loads_no_sampler_and_no_pyplot(make_run, make_posterior):
    run = make_run()
    make_posterior().to_netcdf(run / "posterior.nc", engine="h5netcdf")
    code = (
        "import pathlib, sys, stsjax.report.model, stsjax.report.run as run;"
        "run.write_run_report(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code, run], text=True).split()
    assert not {"jax", "numpyro", "arviz", "matplotlib.pyplot"} & set(modules)
