import json
from concurrent.futures import ThreadPoolExecutor

import jax
import ml_dtypes
import numpy as np
import pytest
from huggingface_hub import constants
from huggingface_hub.utils import validate_repo_id
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from stsjax.errors import InputError
from stsjax.text.encoder import ModelDownloadError, load_cross_encoder, load_encoder
from stsjax.text.encoders import checkpoint
from stsjax.text.encoders.architecture import ACTIVATIONS, FAMILIES
from stsjax.text.encoders.bert import transform
from stsjax.text.encoders.checkpoint import DEFAULT_ENCODER, PINS
from stsjax.text.encoders.network import pack
from tests.text import record_transformers
from tests.text.downloads import downloaded
from tests.text.tiny_models import HIDDEN, forward, save_model, write_json


def letters(count, seed=0):
    return " ".join(np.random.default_rng(seed).choice(list("abcdefghij"), count))


def vectors(model, texts):
    return np.array([encoded.vector for encoded in load_encoder(model).encode(texts)])


@pytest.mark.parametrize("family", FAMILIES)
def test_states_and_logits_equal_a_plain_forward_pass(tmp_path, family):
    model, texts = save_model(tmp_path, family), ["a b c", "", letters(40), letters(100)]
    for text, encoded in zip(texts, load_encoder(model).encode(texts, earlier=[0.5]), strict=True):
        states, _ = forward(tmp_path, family, text)
        assert encoded.vector == pytest.approx(states[-1].mean(0), abs=1e-4)
        assert encoded.states == pytest.approx(np.stack(states[1:], axis=1)[1:-1], abs=1e-4)
        assert [text[start:end] for start, end in encoded.spans] == text.split()
    pairs = [("a b", "c d e"), (letters(70), "f")]
    expected = [forward(tmp_path, family, *pair)[1] for pair in pairs]
    assert load_cross_encoder(model).logits(pairs) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("family", FAMILIES)
def test_states_and_logits_equal_those_stored_from_transformers(tmp_path, family, activation):
    stored = json.loads(record_transformers.OUTPUTS.read_text())[f"{family} {activation}"]
    model = record_transformers.save(tmp_path, family, activation)
    [encoded] = load_encoder(model).encode([record_transformers.TEXT], earlier=[0.5])
    assert encoded.states[-1] == pytest.approx(np.array(stored["states"]), abs=2e-5)
    assert encoded.vector == pytest.approx(stored["mean"], abs=2e-5)
    logits = load_cross_encoder(model).logits(record_transformers.PAIRS)
    assert logits == pytest.approx(stored["logits"], abs=2e-5)


def test_weights_in_bfloat16_are_read(tmp_path):
    model, path = save_model(tmp_path), tmp_path / "model.safetensors"
    short = {name: x.astype(ml_dtypes.bfloat16) for name, x in load_file(path).items()}
    save_file({name: x.astype(np.float32) for name, x in short.items()}, path)
    expected = vectors(model, ["a b"])
    save_file(short, path)
    np.testing.assert_array_equal(vectors(model, ["a b"]), expected)


def test_the_default_encoder_equals_sentence_transformers():
    encoder = downloaded(load_encoder, DEFAULT_ENCODER)
    encoded = encoder.encode(["A man is playing a guitar.", "Le café est fermé 😀", ""])
    # From sentence-transformers 6.3.0.
    golden = [
        [0.021664, -0.004864, -0.009649, -0.063401],
        [-0.00213, 0.002038, 0.036979, 0.019456],
        [-0.118838, 0.048299, -0.002548, -0.011011],
    ]
    assert np.array([each.vector[:4] for each in encoded]) == pytest.approx(np.array(golden), abs=1e-5)


def test_a_cross_encoder_equals_sentence_transformers():
    model = downloaded(load_cross_encoder, "cross-encoder/ms-marco-MiniLM-L6-v2")
    pairs = [("Who wrote Hamlet?", "Shakespeare wrote Hamlet."), ("Who wrote Hamlet?", "Paris is in France.")]
    assert model.logits(pairs) == pytest.approx([9.59449, -11.04218], abs=1e-4)


@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda x: x[0]),
        ({"pooling_mode_max_tokens": True}, lambda x: x.max(0)),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, lambda x: x.sum(0) / 2),
        ({"pooling_mode": "cls"}, lambda x: x[0]),
    ],
)
def test_the_models_own_pooling_case_and_normalisation_are_followed(tmp_path, settings, pool):
    model = save_model(tmp_path)
    write_json(tmp_path / "1_Pooling" / "config.json", settings)
    write_json(tmp_path / "sentence_bert_config.json", {"do_lower_case": True})
    expected = pool(forward(tmp_path, "bert", "a b")[0][-1])
    assert vectors(model, ["A b"])[0] == pytest.approx(expected, abs=1e-4)
    write_json(tmp_path / "modules.json", [{"type": "sentence_transformers.models.Normalize"}])
    assert vectors(model, ["A b"])[0] == pytest.approx(expected / np.linalg.norm(expected), abs=1e-4)


def test_a_text_gets_the_same_vector_in_any_batch_thread_and_precision(tmp_path):
    model, texts = save_model(tmp_path), [letters(n % 90, seed=n) for n in range(0, 400, 7)]
    together = vectors(model, texts)
    with ThreadPoolExecutor(4) as pool:
        alone = np.vstack(list(pool.map(lambda text: vectors(model, [text]), texts)))
    with jax.enable_x64(True):
        backwards = vectors(model, texts[::-1])
    assert backwards.dtype == np.float32
    assert alone == pytest.approx(together, abs=1e-5)
    assert backwards[::-1] == pytest.approx(together, abs=1e-5)


def test_texts_of_any_number_and_length_share_a_few_compiled_shapes(tmp_path):
    model = save_model(tmp_path)
    for texts in (["a", letters(100)], [letters(60), letters(61), letters(100), letters(101)]):
        vectors(model, texts)
    compiled = transform._cache_size()
    for count in (1, 5, 120):
        vectors(model, [letters(n) for n in range(count)])
    assert transform._cache_size() == compiled


def test_a_long_text_is_covered_by_even_windows(tmp_path):
    model, parts = save_model(tmp_path), [letters(7, seed) for seed in range(3)]
    write_json(tmp_path / "sentence_bert_config.json", {"max_seq_length": 12})
    text = " ".join(parts)
    [whole] = load_encoder(model).encode([text])
    assert whole.vector == pytest.approx(vectors(model, parts).mean(0), abs=1e-5)
    assert whole.states.shape == (21, 1, HIDDEN)
    assert [text[start:end] for start, end in whole.spans] == text.split()


def test_a_long_pair_gets_its_best_windows_score(tmp_path):
    folder, parts = save_model(tmp_path), [letters(7, seed) for seed in range(3)]
    write_json(tmp_path / "tokenizer_config.json", {"model_max_length": 17})
    model, long = load_cross_encoder(folder), " ".join(parts)
    for pairs, whole in [
        ([(letters(7), part) for part in parts], (letters(7), long)),
        ([(part, letters(7)) for part in parts], (long, letters(7))),
        ([(part, part) for part in parts], (long, long)),
    ]:
        assert model.logits([whole]) == pytest.approx([model.logits(pairs).max()], abs=1e-5)


@given(st.lists(st.integers(1, 64), max_size=80))
def test_packing_places_each_sequence_once_and_leaves_at_most_one_row_half_empty(lengths):
    rows = pack(dict(enumerate(lengths)), 64)
    filled = [sum(lengths[index] for index in row) for row in rows]
    assert sorted(index for row in rows for index in row) == list(range(len(lengths)))
    assert max(filled, default=0) <= 64
    assert sum(size <= 32 for size in filled) <= 1


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty cache of the hub, and no network."""

    def refuse(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)
    return tmp_path


def put_in_cache(hub, name, commit, is_main, seed=0):
    repository = hub / f"models--{name.replace('/', '--')}"
    folder = repository / "snapshots" / commit
    write_json(folder / "modules.json", [])
    if is_main:
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text(commit)
    save_model(folder, seed=seed)
    return folder


def test_with_no_model_and_no_network_the_error_points_to_light_features(hub):
    with pytest.raises(ModelDownloadError, match="--features light"):
        load_encoder("someone/tiny")


def test_a_name_that_no_model_can_have_is_not_blamed_on_the_network(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: validate_repo_id(name))
    with pytest.raises(InputError, match="Check the name") as refused:
        load_encoder("no/such/folder")
    assert not isinstance(refused.value, ModelDownloadError)


def test_a_cached_model_needs_no_network(hub):
    folder = put_in_cache(hub, "someone/tiny", "0" * 40, is_main=True)
    assert vectors("someone/tiny", ["a b"]) == pytest.approx(vectors(str(folder), ["a b"]))


def test_the_default_is_downloaded_at_its_pinned_revision_and_only_once(hub, monkeypatch):
    asked = []

    def download(name, revision, allow_patterns):
        asked.append(revision)
        return put_in_cache(hub, name, revision, is_main=False)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    put_in_cache(hub, DEFAULT_ENCODER, "0" * 40, is_main=True, seed=1)
    for _ in range(2):
        assert load_encoder(DEFAULT_ENCODER).checkpoint.folder.name == PINS[DEFAULT_ENCODER].revision
    assert asked == ["1110a243fdf4706b3f48f1d95db1a4f5529b4d41"] * 2  # the settings, then the weights


def test_another_cached_revision_with_the_pinned_files_needs_no_network(hub, monkeypatch):
    folder = put_in_cache(hub, "someone/tiny", "0" * 40, is_main=True)
    same_files = load_encoder(str(folder)).checkpoint.checksum
    monkeypatch.setitem(PINS, "someone/tiny", checkpoint.Pin("1" * 40, same_files, ""))
    assert load_encoder("someone/tiny").checkpoint.folder == folder


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", '{"model_type": "mpnet"}', "architecture 'mpnet'.*bert, distilbert"),
        ("config.json", "{", "Cannot read .*config.json"),
        ("tokenizer.json", "{}", "Cannot read .*tokenizer.json"),
        ("model.safetensors", "cut short", "Cannot read .*model.safetensors"),
        ("model.safetensors", None, "has no model.safetensors"),
        ("modules.json", '[{"type": "sentence_transformers.models.Dense"}]', "Dense module"),
        ("1_Pooling/config.json", '{"pooling_mode_lasttoken": true}', "pools by lasttoken"),
        (
            "config_sentence_transformers.json",
            '{"default_prompt_name": "q", "prompts": {"q": "x"}}',
            "prompt",
        ),
    ],
)
def test_a_model_that_cannot_be_run_as_saved_is_refused(tmp_path, file, content, message):
    model = save_model(tmp_path)
    (tmp_path / "1_Pooling").mkdir()
    if content is None:
        (tmp_path / file).unlink()
    else:
        (tmp_path / file).write_text(content)
    with pytest.raises(InputError, match=message):
        vectors(model, ["a"])
    with pytest.raises(InputError, match=message):
        assert load_encoder(model).identity


def test_a_model_with_no_classifier_is_no_cross_encoder(tmp_path):
    with pytest.raises(InputError, match="not a cross-encoder"):
        load_cross_encoder(save_model(tmp_path, architectures=["BertModel"]))
