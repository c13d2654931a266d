import gzip

import numpy as np
import pytest

from stsjax.errors import InputError
from stsjax.text.vector_files import read_vectors
from stsjax.text.vectors import load_vectors

TABLE = {"Cat": [9.0, 9.0], "cat": [3.0, 0.0], "dog": [0.0, 4.0], "Café": [-1.5, 0.25]}
GLOVE = "".join(f"{word} {x} {y}\n" for word, (x, y) in TABLE.items()).encode()
ENTRIES = [word.encode() + b" " + np.array(vector, "<f4").tobytes() for word, vector in TABLE.items()]
FILES = {
    "glove.txt": GLOVE,
    "word2vec.txt": b"4 2\r\n" + GLOVE.replace(b"\n", b" \r\n"),
    "word2vec.bin": b"4 2\n" + b"\n".join(ENTRIES) + b"\n",
    "packed.bin.gz": gzip.compress(b"4 2\n" + b"".join(ENTRIES)),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_vectors(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    vectors = load_vectors(str(tmp_path / name))
    assert vectors.embed(["cat", "café", "unknown"]).tolist() == [[3, 0], [-1.5, 0.25], [0, 0]]
    assert vectors.direction(["cat", "dog"]) == pytest.approx([0.6, 0.8])


def test_a_binary_file_may_hold_any_bytes_and_span_blocks(tmp_path):
    table = np.random.default_rng(0).normal(size=(1500, 200)).astype("<f4")
    entries = b"".join(b"w%d %b\n" % (n, row.tobytes()) for n, row in enumerate(table))
    (tmp_path / "large.bin").write_bytes(b"1500 200\n" + entries)
    words, read = read_vectors(tmp_path / "large.bin")
    assert words == [f"w{n}" for n in range(1500)]
    np.testing.assert_array_equal(read, table)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.txt", b"", "ends after 0 words"),
        ("short.txt", GLOVE + b"bird 1\n", "line 5"),
        ("nan.txt", GLOVE + b"bird 1 nan\n", "not finite"),
        ("cut.bin", FILES["word2vec.bin"][:-5], "ends after 3 words"),
        ("cut.bin.gz", FILES["packed.bin.gz"][:-12], "Cannot read"),
        ("damaged.bin.gz", FILES["packed.bin.gz"][:10] + b"\xff" * 40, "Cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_vectors(str(tmp_path / name))


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="no file of word vectors"):
        load_vectors(str(tmp_path / "absent.txt"))


def test_the_default_table_knows_which_words_are_related():
    car, automobile, banana = (load_vectors().direction([word]) for word in ("car", "automobile", "banana"))
    assert car @ automobile > car @ banana + 0.4


def test_no_words_give_the_zero_vector():
    direction = load_vectors().direction([])
    assert (direction.dtype, direction.tolist()) == (np.float32, [0] * 256)
