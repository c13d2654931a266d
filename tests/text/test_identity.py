"""An encoder's identity depends on what it computes, and not on how its files are written."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from stsjax.features.sets import FeatureSet, fingerprint, mismatches
from stsjax.text.encoder import load_cross_encoder, load_encoder
from stsjax.text.encoders.checkpoint import DEFAULT_ENCODER, PINS
from stsjax.text.encoders.identity import tokenizer_digest
from tests.text.downloads import downloaded
from tests.text.tiny_models import save_model, write_json

RELEASED_CHECKSUM = "948db25f6b27afb49cb39555ff1cc300462aa60967ead1691b4c459fb8a484dc"


@pytest.fixture
def folder(tmp_path):
    """Save a tiny model, with its settings in the layout of sentence-transformers 2."""
    save_model(tmp_path)
    write_json(tmp_path / "modules.json", [{"type": "sentence_transformers.models.Pooling"}])
    write_json(tmp_path / "1_Pooling/config.json", {"pooling_mode_mean_tokens": True})
    write_json(tmp_path / "sentence_bert_config.json", {"max_seq_length": 64, "do_lower_case": False})
    return tmp_path


def identity(folder, load=load_encoder):
    return load(str(folder)).identity


def edit(path, changes):
    """Change keys of a JSON file, and with them its white space and the order of its keys."""
    content = (json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}) | changes
    path.write_text(json.dumps(dict(reversed(content.items())), indent=3))


def nudge(folder, name):
    tensors = load_file(folder / "model.safetensors")
    tensors[name].flat[0] = np.nextafter(tensors[name].flat[0], np.float32(np.inf))
    save_file(tensors, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("file", "changes"),
    [
        ("config_sentence_transformers.json", {"__version__": {"sentence_transformers": "9.9"}}),
        ("config.json", {"transformers_version": "9.9", "_name_or_path": "elsewhere", "use_cache": False}),
        ("config.json", {"layer_norm_eps": 1e-12}),  # the default, written out
        ("tokenizer.json", {"truncation": {"max_length": 8, "strategy": "LongestFirst", "stride": 0}}),
        ("tokenizer_config.json", {"model_max_length": 512}),  # max_seq_length overrides it
    ],
)
def test_what_changes_no_result_leaves_the_identity(folder, file, changes):
    before = load_encoder(str(folder))
    known = before.identity
    edit(folder / file, changes)
    assert load_encoder(str(folder)).checkpoint.checksum != before.checkpoint.checksum
    assert identity(folder) == known


def test_the_layout_that_sentence_transformers_6_saves_leaves_the_identity(folder):
    before = identity(folder)
    write_json(folder / "modules.json", [{"type": "sentence_transformers.modules.pooling.Pooling"}])
    write_json(folder / "1_Pooling/config.json", {"pooling_mode": "mean", "include_prompt": True})
    write_json(folder / "sentence_bert_config.json", {"transformer_task": "feature-extraction"})
    write_json(folder / "tokenizer_config.json", {"model_max_length": 64})
    tensors = load_file(folder / "model.safetensors")
    body = {name.removeprefix("bert."): x for name, x in tensors.items() if name.startswith("bert.")}
    body["embeddings.position_ids"] = np.arange(130)
    save_file(body, folder / "model.safetensors", metadata={"format": "pt"})
    assert identity(folder) == before


@pytest.mark.parametrize(
    ("file", "changes"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "cls"}),
        ("sentence_bert_config.json", {"max_seq_length": 63}),
        ("sentence_bert_config.json", {"do_lower_case": True}),
        ("tokenizer.json", {"normalizer": {"type": "Lowercase"}}),
        ("tokenizer.json", {"pre_tokenizer": {"type": "WhitespaceSplit"}}),
        ("tokenizer.json", {"post_processor": None}),
        ("config.json", {"hidden_act": "relu"}),
        ("config.json", {"num_attention_heads": 4}),
        ("config.json", {"num_hidden_layers": 1}),
        ("config.json", {"layer_norm_eps": 1e-5}),
    ],
)
def test_a_setting_that_changes_results_changes_the_identity(folder, file, changes):
    before = identity(folder)
    edit(folder / file, changes)
    assert identity(folder) != before


def test_normalising_changes_the_identity(folder):
    before = identity(folder)
    write_json(folder / "modules.json", [{"type": "sentence_transformers.models.Normalize"}])
    assert identity(folder) != before


def test_the_last_bit_of_a_weight_changes_the_identity_of_a_model_that_uses_it(folder):
    encoder, cross_encoder = identity(folder), identity(folder, load_cross_encoder)
    nudge(folder, "classifier.weight")
    assert identity(folder) == encoder
    assert identity(folder, load_cross_encoder) != cross_encoder
    nudge(folder, "bert.encoder.layer.1.output.dense.bias")
    assert identity(folder) != encoder


def test_new_weights_in_the_same_folder_are_used(folder):
    [before] = load_encoder(str(folder)).encode(["a"])
    [after] = load_encoder(save_model(folder, seed=1)).encode(["a"])
    assert after.vector != pytest.approx(before.vector, abs=0.01)


def test_tokenisers_that_differ_in_one_entry_or_rule_have_different_digests():
    def pieces(last="ж", longest=100, **rules):
        vocabulary = {"[UNK]": 0, "a": 1, "##a": 2, "##b": 3, last: 4}
        tokenizer = Tokenizer(models.WordPiece(vocabulary, max_input_chars_per_word=longest))
        tokenizer.normalizer = normalizers.BertNormalizer(**rules)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        return tokenizer

    rules = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
    tokenizers = [
        pieces(),
        pieces(last="щ"),
        pieces(longest=99),
        *(pieces(**{rule: False}) for rule in rules),
    ]
    for merges in ([("ж", "щ")], []):
        tokenizers.append(Tokenizer(models.BPE({"ж": 0, "щ": 1, "жщ": 2}, merges)))
    for score in (-1.0, -2.0):
        tokenizers.append(Tokenizer(models.Unigram([("<unk>", 0.0), ("ж", score)], unk_id=0)))
    assert len(set(map(tokenizer_digest, tokenizers))) == len(tokenizers)


def test_a_format_1_fingerprint_fits_its_own_folder_and_no_other_model(folder):
    own = FeatureSet("encoder", encoder=str(folder), cross_encoder=str(folder))
    files = load_encoder(str(folder)).checkpoint.checksum
    saved = fingerprint(own) | {"encoder": files, "cross_encoder": files}
    assert mismatches(saved, own) == []
    assert mismatches(saved | {"encoder": RELEASED_CHECKSUM}, own) == ["encoder"]
    save_model(folder, seed=1)
    assert mismatches(saved, own) == ["cross_encoder", "encoder"]


def test_the_default_encoder_is_the_pinned_one():
    encoder = downloaded(load_encoder, DEFAULT_ENCODER)
    assert encoder.checkpoint.checksum == PINS[DEFAULT_ENCODER].checksum == RELEASED_CHECKSUM
    assert encoder._compute_identity() == encoder.identity == PINS[DEFAULT_ENCODER].identity


def test_a_format_1_fingerprint_of_the_default_fits_any_copy_with_its_identity(tmp_path):
    shutil.copytree(downloaded(load_encoder, DEFAULT_ENCODER).checkpoint.folder, tmp_path, dirs_exist_ok=True)
    current, copy = fingerprint(FeatureSet("encoder")), FeatureSet("encoder", encoder=str(tmp_path))
    saved = current | {"encoder": RELEASED_CHECKSUM}
    edit(tmp_path / "config_sentence_transformers.json", {"__version__": {"sentence_transformers": "9.9"}})
    assert fingerprint(copy) == current
    assert mismatches(saved, copy) == []
    edit(tmp_path / "sentence_bert_config.json", {"max_seq_length": 128})
    assert mismatches(saved, copy) == ["encoder"]
