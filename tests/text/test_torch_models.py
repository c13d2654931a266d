"""These tests compare both the PyTorch and the JAX models with sentence-transformers, if it is installed."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from stsjax.errors import InputError
from stsjax.text.encoder import load_cross_encoder, load_encoder
from stsjax.text.encoders.jax_models import JaxEncoder
from stsjax.text.encoders.torch_models import TorchCrossEncoder, TorchEncoder
from tests.text.tiny_models import HEADS, HIDDEN, LAYERS, WORDS, save_model, write_json

library = pytest.importorskip("sentence_transformers", reason="needs the extra `sentence-transformers`")
transformers = pytest.importorskip("transformers")
modules = pytest.importorskip("sentence_transformers.sentence_transformer.modules")

TEXTS = ["a b c", "", "d e f g h i j"]


def save_transformer(folder, kind, model_type, **config):
    """Build a random model with `transformers`, and save it with the tiny models' tokeniser."""
    save_model(folder)
    special = {"pad_token": "[PAD]", "unk_token": "[UNK]", "sep_token": "[SEP]", "model_max_length": 32}
    transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"), **special
    ).save_pretrained(folder)
    sizes = {"hidden_size": HIDDEN, "num_attention_heads": HEADS, "num_hidden_layers": LAYERS}
    sizes |= {"intermediate_size": HIDDEN, "vocab_size": len(WORDS), "initializer_range": 0.3}
    transformers.set_seed(0)
    kind.from_config(transformers.AutoConfig.for_model(model_type, **sizes, **config)).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize(
    ("model_type", "is_dense", "engine"),
    [("bert", False, JaxEncoder), ("bert", True, TorchEncoder), ("mpnet", False, TorchEncoder)],
)
def test_vectors_are_the_librarys_own(tmp_path, model_type, is_dense, engine, include_prompt):
    parts = [
        modules.Transformer(save_transformer(tmp_path / "body", transformers.AutoModel, model_type)),
        modules.Pooling(HIDDEN, include_prompt=include_prompt),
        *([modules.Dense(HIDDEN, 2 * HIDDEN)] if is_dense else []),
        modules.Normalize(),
    ]
    prompts, folder = {"query": "q r ", "document": "p "}, str(tmp_path / "model")
    library.SentenceTransformer(modules=parts, prompts=prompts, truncate_dim=10, device="cpu").save(folder)
    judge, encoder = library.SentenceTransformer(folder, device="cpu"), load_encoder(folder)
    assert isinstance(encoder, engine)
    for prompt, encode in zip(
        encoder.prompts, [judge.encode, judge.encode_query, judge.encode_document], strict=True
    ):
        found = encoder.encode(TEXTS, [0.5], prompt)
        assert np.array([each.vector for each in found]) == pytest.approx(encode(TEXTS), abs=1e-5)
        assert [TEXTS[0][start:end] for start, end in found[0].spans] == TEXTS[0].split()
        assert found[0].states.shape == (3, 2, HIDDEN)
    [long] = encoder.encode([" ".join("abcdefghij" * 10)])
    assert len(long.spans) == len(long.states) == 100


def test_logits_are_the_librarys_own(tmp_path):
    kind = transformers.AutoModelForSequenceClassification
    folder, pairs = save_transformer(tmp_path, kind, "mpnet", num_labels=3), [("a b", "c"), ("d", "e f g")]
    model = load_cross_encoder(folder)
    assert isinstance(model, TorchCrossEncoder)
    expected = library.CrossEncoder(folder, device="cpu").predict(pairs)
    assert np.vstack(model.window_logits(pairs)) == pytest.approx(expected, abs=1e-5)
    assert model.window_logits([("a", " ".join("abcdefghij" * 5))])[0].shape == (2, 3)


def test_a_models_own_code_is_never_run(tmp_path):
    folder = save_model(tmp_path)
    write_json(tmp_path / "config.json", {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}})
    with pytest.raises(InputError, match="code of its own"):
        load_encoder(folder).check()


def without(folder, part):
    """Remove the tensors that have `part` in their names."""
    tensors = load_file(folder / "model.safetensors")
    kept = {name: value for name, value in tensors.items() if part not in name}
    assert len(kept) < len(tensors)
    save_file(kept, folder / "model.safetensors", {"format": "pt"})


def test_case_63_a_model_with_its_own_code_is_not_run_as_plain_bert(tmp_path):
    save_transformer(tmp_path, transformers.AutoModel, "bert")
    own = {"auto_map": {"AutoModel": "own.Model"}, "position_embedding_type": "alibi"}
    write_json(tmp_path / "config.json", json.loads((tmp_path / "config.json").read_bytes()) | own)
    without(tmp_path, "position_embeddings")
    with pytest.raises(InputError, match=r"lacks 1 of the weights.*position_embeddings.*code of its own"):
        load_encoder(str(tmp_path)).encode(TEXTS)


def test_case_63_a_cross_encoder_without_its_head_is_refused(tmp_path):
    folder = save_transformer(tmp_path, transformers.AutoModelForSequenceClassification, "mpnet")
    without(tmp_path, "classifier")
    with pytest.raises(InputError, match=r"lacks 4 of the weights.*classifier"):
        load_cross_encoder(folder).window_logits([("a", "b")])


def test_case_63_an_encoder_needs_no_pooler(tmp_path):
    whole, bare = (save_transformer(tmp_path / name, transformers.AutoModel, "mpnet") for name in "ab")
    without(tmp_path / "b", "pooler")
    [expected], [found] = (load_encoder(folder).encode(TEXTS[:1]) for folder in (whole, bare))
    assert found.vector == pytest.approx(expected.vector)
