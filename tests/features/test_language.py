"""Text that a feature set cannot read, and the set of a user who names none."""

import warnings

import polars as pl
import pytest

from stsjax import Scorer
from stsjax.config import Settings
from stsjax.errors import InputError, Notice
from stsjax.features import default
from stsjax.features.sets import FeatureSet, extract, fingerprint
from stsjax.flags import UNREADABLE, Flag, describe
from stsjax.text.encoder import ModelDownloadError, load_encoder
from stsjax.text.encoders.checkpoint import ENTAILMENT_MODEL, MULTILINGUAL_ENCODER, RERANKER
from stsjax.text.language import is_foreign
from tests.text.downloads import downloaded
from tests.text.tiny_models import save_model

FOREIGN = [
    ("ฉันชอบกินข้าวผัด", "พรุ่งนี้ฝนจะตกหนัก"),
    ("ዛሬ ዝናብ ይዘንባል", "ልጁ ኳስ ይጫወታል"),
    ("猫喜欢睡觉", "股票跌得很惨"),
    ("Кошка спит на диване", "Цены на нефть выросли"),
    ("Le chat dort sur le canapé", "Quelle est la capitale de la France ?"),
]
# Written after the rules were.
MORE_FOREIGN = [
    ("오늘은 날씨가 좋다", "주식 시장이 폭락했다"),
    ("القطة نائمة", "ارتفعت أسعار النفط"),
    ("Ο σκύλος γαβγίζει", "Βρέχει σήμερα"),
    ("ბავშვი თამაშობს", "მატარებელი აგვიანებს"),
    ("बिल्ली सो रही है", "तेल महंगा हो गया"),
    ("GPUは速い", "CPUが遅い"),
    ("Junaa ei näy asemalla", "Söin eilen kalakeittoa"),
    ("Watoto wanacheza mpira", "Bei ya mafuta imepanda"),
    ("Bugün hava çok soğuk", "Tren geç kaldı"),
    ("DIE MIETE IST ZU HOCH", "Morgen fahren wir nach Hause"),
    ("O comboio chegou atrasado", "The train was late"),
]
NOT_FOREIGN = [
    "Ludwig van Beethoven",
    "Escherichia coli Staphylococcus aureus",
    "int x = foo(bar, baz);",
    "teh enzime lowrs teh enrgy",
    "jkjk sdlfkj wpeoir",
    "Δx = λ",
    "5 µm, 3 Ω",
    "naïve café résumé",
    # Written after the rules were.
    "The word 猫 means cat",
    "cliché façade décor",
    "Rio de Janeiro, São Paulo, Belo Horizonte",
    "sin θ cos φ",
    "adenine guanine cytosine thymine",
    "git rebase origin main",
    "spaghetti carbonara with pecorino",
    "x² + y² ≤ π",
]


def reasons(feature_set, pairs):
    table = pl.DataFrame(pairs, ["text_a", "text_b"], orient="row").with_columns(task=pl.lit("sts"))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", Notice)
        return extract(table, feature_set).evidence["reason"].to_list(), [
            str(each.message) for each in caught
        ]


@pytest.mark.parametrize("name", ["light", "encoder"])
def test_other_languages_are_flagged_and_one_notice_names_the_encoder_that_reads_them(name):
    downloaded(fingerprint, FeatureSet(name))
    pictured = [("My order arrived 😍", "My order arrived 😡"), ("Rated 👍", "Rated 👎")]
    english = [("The cat sleeps", "Oil prices rose"), ("Great 😀 service", "Good service 😀")]
    for _ in ("computed", "cached"):
        found, [notice] = reasons(FeatureSet(name), FOREIGN + MORE_FOREIGN + pictured + english)
        assert found == [Flag.OTHER_LANGUAGE] * len(FOREIGN + MORE_FOREIGN) + [
            Flag.UNKNOWN_CHARACTERS
        ] * 2 + ["", ""]
        assert f"--encoder {MULTILINGUAL_ENCODER}" in notice
    assert reasons(FeatureSet(name), english) == (["", ""], [])


def test_names_symbols_code_and_gibberish_are_no_other_language():
    assert [text for text in NOT_FOREIGN if is_foreign(text)] == []


def test_an_encoder_that_is_not_english_is_judged_by_its_pieces_alone(tmp_path):
    feature_set = FeatureSet("encoder", encoder=save_model(tmp_path))
    (alike, unlike), notices = reasons(feature_set, [("b кот", "c кот"), ("b кот", "b пёс")])
    assert alike not in UNREADABLE
    assert (unlike, notices) == (Flag.UNKNOWN_CHARACTERS, [])


@pytest.fixture
def asked(monkeypatch):
    """The cross-encoders that were asked for. Only the reranker is at hand."""
    names = []

    def load(name):
        names.append(name)
        if name != RERANKER:
            raise ModelDownloadError(name)

    downloaded(fingerprint, FeatureSet("encoder"))
    monkeypatch.setattr(default, "load_cross_encoder", load)
    return names


def test_case_58_the_default_stops_and_names_the_weaker_features_if_the_tasks_own_model_is_out_of_reach(
    asked,
):
    assert Settings().with_default_features(["asr"]).features == "meaning"
    with pytest.raises(InputError, match=f"{ENTAILMENT_MODEL}.*--features encoder"):
        Settings().with_default_features(["sas"])
    assert asked == [RERANKER, ENTAILMENT_MODEL]


def test_what_the_user_named_never_gives_way(asked):
    assert Settings(features="meaning").with_default_features(["sas"]).features == "meaning"
    assert Settings(cross_encoder="someone/own").with_default_features(["sas"]).features == "meaning"
    assert asked == []


def test_an_encoder_that_is_not_english_gets_no_english_cross_encoder(asked, tmp_path):
    assert Settings(encoder=save_model(tmp_path)).with_default_features(["sts"]).features == "encoder"
    assert asked == []


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::stsjax.Notice")
def test_the_multilingual_encoder_scores_other_languages_with_no_labels():
    encoder = downloaded(load_encoder, MULTILINGUAL_ENCODER)
    assert encoder._compute_identity() == encoder.identity
    unrelated = [FOREIGN[0], *FOREIGN[2:], *MORE_FOREIGN[:2]]
    alike = [
        ("Le chat dort sur le canapé", "Un chat est endormi sur le sofa"),
        ("Кошка спит на диване", "На диване дремлет кот"),
        ("股票跌得很惨", "股市大幅下跌"),
        ("พรุ่งนี้ฝนจะตกหนัก", "วันพรุ่งนี้จะมีฝนตกหนัก"),
    ]
    table = pl.DataFrame(unrelated + alike, ["text_a", "text_b"], orient="row")
    scored = Scorer(encoder=MULTILINGUAL_ENCODER, label_range=(0, 5)).predict(table)
    assert (scored["prediction"] > 2.5).to_list() == [False] * len(unrelated) + [True] * len(alike)
    assert not scored["review"].str.contains(describe(Flag.OTHER_LANGUAGE)).any()
