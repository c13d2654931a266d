import polars as pl
import pytest

from stsjax.data import corpora
from stsjax.data.sources import LICENSED_STS, SOURCES, checksums
from stsjax.errors import InputError

MOHLER = "mohler/ShortAnswerGrading_v2.0/data"


def sizes(pairs):
    return dict(pairs["domain"].value_counts().rows())


def test_sts_has_the_published_sizes(public_data):
    pairs = corpora.sts().filter(~pl.col("domain").is_in(list(LICENSED_STS)))
    assert sizes(pairs.filter(part="train")) == {"2012/MSRpar-train": 750, "2012/SMTeuroparl-train": 734}
    assert {
        year: dict(rows["family"].value_counts().rows())
        for (year,), rows in pairs.filter(part="test").group_by("year")
    } == {
        2012: {"MSRpar": 750, "OnWN": 750, "SMTeuroparl": 459, "SMTnews": 399},
        2013: {"FNWN": 189, "OnWN": 561, "headlines": 750},
        2014: {
            "deft-forum": 450,
            "deft-news": 300,
            "headlines": 750,
            "images": 750,
            "OnWN": 750,
            "tweet-news": 750,
        },
        2015: {
            "answers-forums": 375,
            "answers-students": 750,
            "belief": 375,
            "headlines": 750,
            "images": 750,
        },
    }
    assert (pairs["label"].min(), pairs["label"].max()) == (0, 5)
    domains = corpora.sts_domains().filter(pl.col("domain") != "2013/SMT")
    assert (domains.height, domains["domain"].n_unique()) == (5700, 9)


def test_mohler_has_the_published_sizes_and_clean_text(public_data):
    pairs = corpora.mohler()
    counts = pairs.group_by("domain", maintain_order=True).agg(pl.len(), pl.col("question").n_unique())
    assert counts["len"].to_list() == [203, 210, 217, 150, 112, 182, 182, 162, 135, 168, 300, 252]
    assert counts["question"].to_list() == [7, 7, 7, 5, 4, 7, 7, 6, 5, 7, 10, 9]
    assert pairs["label"].mean() == pytest.approx(4.18, abs=0.005)
    assert (pairs["label"] == 5).mean() == pytest.approx(0.49, abs=0.005)
    assert not pairs["text_b"].str.contains(r"<br>|&[gl]t;|[^ -~]|^$").any()
    domains = corpora.mohler_domains()
    assert (domains.height, domains["question"].n_unique()) == (1182, 40)


def test_trecqa_has_the_published_sizes(public_data):
    def count(pairs, by):
        counts = pairs.group_by(by).agg(pl.col("group").n_unique(), pl.len(), pl.col("label").sum())
        return counts.rows_by_key(by, unique=True)

    pairs = corpora.trecqa()
    assert count(pairs, "part") == {"train": (93, 4718, 348), "dev": (81, 1148, 222), "test": (95, 1517, 284)}
    clean = {part: counts[:2] for part, counts in count(pairs.filter("clean"), "part").items()}
    assert clean == {"train": (78, 4619), "dev": (65, 1117), "test": (68, 1442)}
    assert pairs["group"].n_unique() == 93 + 81 + 95
    assert not pairs["text_b"].str.contains("-[LR].B-|<num>").any()
    assert count(corpora.trecqa_domains(), "domain") == {
        "what": (58, 918, 196),
        "when": (28, 706, 106),
        "who": (15, 373, 57),
        "how many": (9, 250, 25),
    }


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write into a data folder whose public files are all present, and empty."""

    def write(path, content):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(content.encode() if isinstance(content, str) else content)

    monkeypatch.setenv("STSJAX_DATA", str(tmp_path))
    for name in ("sts", "mohler", "trecqa"):
        for file in SOURCES[name].files:
            write(file.path, "")
    return write


def test_sts_keeps_quotes_and_zeros_and_skips_unscored_pairs(write):
    write("sts/2012/MSRpar.train.tsv", '4.5\t"He said\tso\n\tno\tscore\n0\ta 5" disk\tbar"\n')
    assert corpora.sts().rows() == [
        ("sts", "2012/MSRpar-train", '"He said', "so", 4.5, 2012, "MSRpar", "train"),
        ("sts", "2012/MSRpar-train", 'a 5" disk', 'bar"', 0.0, 2012, "MSRpar", "train"),
    ]


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        (b"3\tlonely", "line 2: it has 2"),
        (b"high\ta\tb", "line 2: 'high'"),
        (b"6\ta\tb", "line 2: '6'"),
        (b"3\t\xe9\tb", "UTF-8"),
    ],
)
def test_a_bad_sts_line_is_named(write, line, fault):
    write("sts/2015/belief.test.tsv", b"1\ta\tb\n" + line)
    with pytest.raises(InputError, match=f"belief.test.tsv.*{fault}"):
        corpora.sts()


def test_a_licensed_set_joins_once_supplied_and_blank_scores_shift_nothing(write):
    assert corpora.missing_sts() == ["2012/MSRvid", "2012/MSRvid-train", "2013/SMT"]
    write("sts/2013/STS.input.SMT.txt", "a\tb\r\nc\td\r\ne\tf\r\n")
    write("sts/2013/STS.gs.SMT.txt", "1.5\r\n\r\n3\r\n")
    assert corpora.missing_sts() == ["2012/MSRvid", "2012/MSRvid-train"]
    assert corpora.sts_domains()["domain", "text_a", "label"].rows() == [
        ("2013/SMT", "a", 1.5),
        ("2013/SMT", "e", 3),
    ]
    assert "sts/2013/STS.gs.SMT.txt" in checksums(["sts"])


def test_a_sample_of_a_licensed_set_is_refused(write):
    write("sts/2013/STS.input.SMT.txt", "a\tb\n" * 5)
    write("sts/2013/STS.gs.SMT.txt", "3\n" * 750)
    with pytest.raises(InputError, match=r"has 5 lines, but STS\.gs\.SMT\.txt has 750"):
        corpora.sts()


def test_mohler_matches_scores_to_cleaned_answers(write):
    write(f"{MOHLER}/docs/files", "11.1\n#11.2\n11.10\n")
    write(f"{MOHLER}/raw/questions", "11.1 Why?\n11.2 Which?\n11.10 How?\n")
    write(f"{MOHLER}/raw/answers", "11.1 Because. \n11.2 That.\n11.10 So.\n")
    garbled = "it’s".encode().decode("cp1252")
    write(
        f"{MOHLER}/raw/all",
        f"11.1  p-&gt;q<br>f(&param)<br>\n11.2 left out\n11.10 {garbled}".encode() + b"\xac\n",
    )
    write(f"{MOHLER}/scores/11.1/ave", "3.5\n")
    write(f"{MOHLER}/scores/11.10/ave", "0\n")
    assert corpora.mohler().rows() == [
        ("sas", "assignment 11", "Because.", "p->q f(&param)", 3.5, "11.1", "Why?"),
        ("sas", "assignment 11", "So.", "it's", 0.0, "11.10", "How?"),
    ]
    write(f"{MOHLER}/scores/11.10/ave", "0\n5\n")
    with pytest.raises(InputError, match="2 scores for 1 answers"):
        corpora.mohler()


def test_trecqa_reads_only_the_tokens(write):
    write(
        "trecqa/xml/dev-less-than-40.manual-edit.xml",
        "<QApairs id='7.1'>\n<question>\nTo\twhom\t?\nTO\tWP\t.\n</question>\n"
        "<positive>\nAnn\t-LRB-\t41\t-RRB-\nNNP\t-LRB-\tCD\t-RRB-\nAnn\n1\n</positive>\n"
        "<negative>\n``\tR&D\t''\n``\tNN\t''\n</negative>\n</QApairs>\n"
        "<QApairs id='7.2'>\n<question>\nWhen\t?\n</question>\n<negative>\nNo\n</negative>\n</QApairs>\n",
    )
    assert corpora.trecqa().drop("task", "domain").rows() == [
        ("To whom ?", "Ann ( 41 )", 1.0, "dev", "7.1", True),
        ("To whom ?", '" R&D "', 0.0, "dev", "7.1", True),
        ("When ?", "No", 0.0, "dev", "7.2", False),
    ]
    assert corpora.trecqa_domains()["domain"].to_list() == ["who", "who"]
