import pytest

from stsjax.errors import InputError, Notice
from stsjax.sheets.files import read_table

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
WESTERN = ["naïve", "Zoë", "it’s 5 €", "São João", "“Größe”"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize(
    "word", [*WESTERN, "привет", "你好", "😀", "#$%^&*", "−1", "½", "\u200b", "charset=cp1252 é"]
)
def test_unicode_is_read_without_a_notice(load, word, encoding):
    for end in "\n", "\r\n":  # an odd and an even number of bytes
        assert load(f"text,id\n{word},1{end}", "in.csv", encoding).texts("text") == [word]


@pytest.mark.parametrize("word", WESTERN)
def test_western_text_is_read_with_a_notice(load, word):
    for end in "\n", "\r\n":
        with pytest.warns(Notice, match="cp1252"):
            assert load(f"text,id\n{word},1{end}", "in.csv", "cp1252").texts("text") == [word]


@pytest.mark.filterwarnings("ignore::stsjax.errors.Notice")
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(load, encoding):
    table = load("text,id\n" + "a plain sentence of some length,1\n" * 5000 + "café,2\n", "in.csv", encoding)
    assert (table.texts("text")[-1], table.dialect.encoding) == ("café", encoding)


@pytest.mark.parametrize(
    ("encoding", "word"), [("cp1251", "привет"), ("gbk", "你好世界"), ("cp874", "ภาษาไทย")]
)
def test_another_alphabet_is_refused_until_its_encoding_is_named(save, recwarn, encoding, word):
    for end in "\n", "\r\n":
        path = save(f"text,id\n{word},1{end}", encoding=encoding)
        with pytest.raises(InputError) as refusal:
            read_table(path)
        assert "--encoding" in " ".join([str(refusal.value), *(str(notice.message) for notice in recwarn)])
        recwarn.clear()
        assert read_table(path, encoding=encoding).texts("text") == [word]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_mark_overrules_the_named_encoding(save, encoding):
    assert read_table(save("text,id\ncafé,1\n", encoding=encoding), encoding="cp1251").texts("text") == [
        "café"
    ]


def test_the_named_encoding_is_never_swapped_for_another(save):
    with pytest.raises(InputError, match="line 3: this is not utf-8"):
        read_table(save("text,id\na,1\ncafé,2\n", encoding="cp1252"), encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_cut_within_a_character_is_refused(tmp_path, encoding):
    (tmp_path / "in.csv").write_bytes("id,text\n1,naïve\n2,café".encode(encoding)[:-1])
    with pytest.raises(InputError, match=r"line 3.*cut short"):
        read_table(tmp_path / "in.csv")


def test_a_file_in_two_encodings_gets_a_notice_that_shows_the_damage(tmp_path):
    (tmp_path / "in.csv").write_bytes(b"text\ncaf\xc3\xa9\ncaf\xe9\n")
    with pytest.warns(Notice, match="cafÃ©.*--encoding"):
        read_table(tmp_path / "in.csv")
