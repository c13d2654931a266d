from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stsjax.errors import InputError
from stsjax.text.bert import transform
from stsjax.text.encoder import load_cross_encoder, load_encoder
from stsjax.text.network import pack
from tests.text.tiny_models import HIDDEN, forward, save_model, write_json

FAMILIES = ["bert", "roberta", "distilbert"]


def letters(count, seed=0):
    return " ".join(np.random.default_rng(seed).choice(list("abcdefghij"), count))


def vectors(model, texts):
    return np.array([encoded.vector for encoded in load_encoder(model).encode(texts)])


def downloaded(load, name):
    try:
        return load(name)
    except InputError as error:
        pytest.skip(str(error))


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


@pytest.mark.parametrize("family", FAMILIES)
def test_the_plain_forward_pass_equals_that_of_transformers(tmp_path, family):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    reference = transformers.AutoModelForSequenceClassification.from_pretrained(save_model(tmp_path, family))
    types = {"token_type_ids": torch.tensor([[0, 0, 0, 0, 1, 1]])} if family == "bert" else {}
    logit = reference(torch.tensor([[0, 4, 5, 2, 6, 2]]), **types).logits.item()
    assert forward(tmp_path, family, "a b", "c")[1] == pytest.approx(logit, abs=1e-4)


def test_the_default_encoder_equals_sentence_transformers():
    encoder = downloaded(load_encoder, "sentence-transformers/all-MiniLM-L6-v2")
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


def test_the_checksum_follows_the_content_and_not_the_place(tmp_path):
    def checksum(model):
        return load_encoder(model).checkpoint.checksum

    first, copy = save_model(tmp_path / "first"), save_model(tmp_path / "copy")
    assert checksum(first) == checksum(copy)
    before = vectors(copy, ["a"])
    save_model(tmp_path / "copy", seed=1)
    assert checksum(first) != checksum(copy)
    assert vectors(copy, ["a"]) != pytest.approx(before, abs=0.01)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty cache of the hub, and no network."""

    def refuse(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    return tmp_path


def test_with_no_model_and_no_network_the_error_points_to_light_features(hub):
    with pytest.raises(InputError, match="--features light"):
        load_encoder("someone/tiny")


def test_a_cached_model_needs_no_network(hub):
    repository, commit = hub / "models--someone--tiny", "0" * 40
    folder = save_model(repository / "snapshots" / commit)
    write_json(repository / "snapshots" / commit / "modules.json", [])
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    assert vectors("someone/tiny", ["a b"]) == pytest.approx(vectors(folder, ["a b"]))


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


def test_a_classifier_with_several_outputs_is_no_cross_encoder(tmp_path):
    with pytest.raises(InputError, match="one score"):
        load_cross_encoder(save_model(tmp_path, id2label={0: "yes", 1: "no"}))
