import json
from concurrent.futures import ThreadPoolExecutor

import jax
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from stsjax.errors import InputError
from stsjax.text.encoder import load_cross_encoder, load_encoder
from stsjax.text.encoders.architecture import ACTIVATIONS, FAMILIES
from stsjax.text.encoders.bert import transform
from stsjax.text.encoders.checkpoint import DEFAULT_ENCODER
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
    # The expected values were computed by sentence-transformers 6.3.0.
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


def with_prompts(folder, **settings):
    prompts = {"query": "q r ", "passage": "p ", "other": "o "}
    write_json(folder / "config_sentence_transformers.json", {"prompts": prompts, **settings})
    return load_encoder(save_model(folder))


def test_a_prompt_is_read_before_the_text_and_is_no_part_of_it(tmp_path):
    encoder = with_prompts(tmp_path, default_prompt_name="other")
    assert encoder.prompts == ("o ", "q r ", "p ")
    for prompt, whole in [(None, "o a b"), (encoder.prompts.query, "q r a b")]:
        [encoded], states = encoder.encode(["a b"], prompt=prompt), forward(tmp_path, "bert", whole)[0][-1]
        assert encoded.vector == pytest.approx(states.mean(0), abs=1e-4)
        assert encoded.states[:, 0] == pytest.approx(states[-3:-1], abs=1e-4)
        assert encoded.spans.tolist() == [[0, 1], [2, 3]]


def test_a_prompt_can_be_left_out_of_the_pooling_and_a_vector_cut_short(tmp_path):
    write_json(tmp_path / "1_Pooling/config.json", {"pooling_mode": "mean", "include_prompt": False})
    [encoded] = with_prompts(tmp_path, truncate_dim=5).encode(["a b"], prompt="q r ")
    assert encoded.vector == pytest.approx(
        forward(tmp_path, "bert", "q r a b")[0][-1][3:, :5].mean(0), abs=1e-4
    )


def test_each_window_of_a_long_text_has_the_prompt(tmp_path):
    write_json(tmp_path / "sentence_bert_config.json", {"max_seq_length": 12})
    encoder, parts = with_prompts(tmp_path), [letters(7, seed) for seed in range(3)]
    *alone, whole = encoder.encode([*parts, text := " ".join(parts)], prompt="q r ")
    assert whole.vector == pytest.approx(np.mean([each.vector for each in alone], axis=0), abs=1e-5)
    assert [text[start:end] for start, end in whole.spans] == text.split()


def test_the_spans_of_robertas_pieces_are_trimmed_once(tmp_path):
    model, text = save_model(tmp_path, "roberta"), "it takes 4"
    vocabulary = {piece: i for i, piece in enumerate(["<s>", "<pad>", "</s>", "it", "Ġtakes", "Ġ4"])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<pad>"))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    for version_1, pieces in [(False, ["it", "takes", "4"]), (True, ["it", "akes", ""])]:
        [encoded] = load_encoder(model, version_1).encode([text])
        assert [text[start:end] for start, end in encoded.spans] == pieces


def test_a_row_of_many_tiny_pairs_gives_each_its_own_logits(tmp_path):
    model = load_cross_encoder(save_model(tmp_path, labels=["no", "maybe", "yes"]))
    pairs = [(letters(1, seed), letters(seed % 2, seed + 1)) for seed in range(40)]
    expected = [[forward(tmp_path, "bert", *pair)[1]] for pair in pairs]
    assert model.labels == ("no", "maybe", "yes")
    assert np.array(model.window_logits(pairs)) == pytest.approx(np.array(expected), abs=1e-4)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", '{"model_type": "mpnet"}', r"architecture 'mpnet'.*stsjax\[sentence-transformers\]"),
        ("config.json", "{", "Cannot read .*config.json"),
        ("tokenizer.json", "{}", "Cannot read .*tokenizer.json"),
        ("model.safetensors", "cut short", "Cannot read .*model.safetensors"),
        ("model.safetensors", None, "has no model.safetensors"),
        ("modules.json", '[{"type": "sentence_transformers.models.Dense"}]', "Dense module"),
        ("1_Pooling/config.json", '{"pooling_mode_lasttoken": true}', "pools by lasttoken"),
    ],
)
@pytest.mark.usefixtures("no_extra")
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


@pytest.mark.parametrize("part", ["token_type_embeddings", "layer.1.intermediate", "classifier"])
def test_case_63_a_missing_weight_is_an_error(tmp_path, part):
    folder = save_model(tmp_path, auto_map={"AutoModel": "own.Model"})
    tensors = load_file(tmp_path / "model.safetensors")
    save_file(
        {name: value for name, value in tensors.items() if part not in name}, tmp_path / "model.safetensors"
    )
    with pytest.raises(InputError, match=f"has no .*{part}"):
        load_cross_encoder(folder).window_logits([("a", "b")])
