"""This module saves small random models of each family, and has a simple reference forward pass."""

import json

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax
from tokenizers import Tokenizer, models, pre_tokenizers, processors

HIDDEN, HEADS, LAYERS, POSITIONS = 16, 2, 2, 130
WORDS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", *"abcdefghijklmnopqrstuvwxyz"]

BERT_PARTS = [
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "intermediate.dense",
    "output.dense",
    "attention.output.LayerNorm",
    "output.LayerNorm",
]
DISTILBERT_PARTS = [
    *(f"attention.{name}_lin" for name in ("q", "k", "v", "out")),
    *("ffn.lin1", "ffn.lin2", "sa_layer_norm", "output_layer_norm"),
]
HEAD_NAMES = {
    "bert": ("bert.pooler.dense", "classifier"),
    "roberta": ("classifier.dense", "classifier.out_proj"),
    "distilbert": ("pre_classifier", "classifier"),
}


def layer_names(family, layer):
    if family == "distilbert":
        return [f"distilbert.transformer.layer.{layer}.{part}" for part in DISTILBERT_PARTS]
    return [f"{family}.encoder.layer.{layer}.{part}" for part in BERT_PARTS]


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def save_model(folder, family="bert", seed=0, labels=("x",), **config):
    """Save a model with a classifier head, so that it can be loaded as an encoder or a cross-encoder."""
    model_type, family = family, family.removeprefix("xlm-")  # XLM-R's tensors have RoBERTa's names
    rng, square = np.random.default_rng(seed), (HIDDEN, HIDDEN)
    shapes = {f"{family}.embeddings.LayerNorm": (HIDDEN,)}
    for layer in range(LAYERS):
        sizes = [square] * 4 + [(2 * HIDDEN, HIDDEN), (HIDDEN, 2 * HIDDEN), (HIDDEN,), (HIDDEN,)]
        shapes |= dict(zip(layer_names(family, layer), sizes, strict=True))
    shapes |= dict(zip(HEAD_NAMES[family], [square, (len(labels), HIDDEN)], strict=True))
    tensors = {f"{name}.bias": rng.normal(0, 0.1, shape[0]) for name, shape in shapes.items()}
    tensors |= {f"{name}.weight": rng.normal(len(shape) == 1, 0.3, shape) for name, shape in shapes.items()}
    tables = {"word": len(WORDS), "position": POSITIONS} | ({"token_type": 2} if family == "bert" else {})
    tables |= {"token_type": 1} if family == "roberta" else {}
    for name, rows in tables.items():
        tensors[f"{family}.embeddings.{name}_embeddings.weight"] = rng.normal(size=(rows, HIDDEN))

    if family == "distilbert":
        sizes = {"dim": HIDDEN, "hidden_dim": 2 * HIDDEN, "n_heads": HEADS, "n_layers": LAYERS}
        sizes |= {"activation": "gelu"}
    else:
        sizes = {"hidden_size": HIDDEN, "intermediate_size": 2 * HIDDEN, "hidden_act": "gelu"}
        sizes |= {"num_attention_heads": HEADS, "num_hidden_layers": LAYERS}
        sizes |= {"type_vocab_size": tables["token_type"]}
    name = {"bert": "Bert", "roberta": "Roberta", "xlm-roberta": "XLMRoberta", "distilbert": "DistilBert"}[
        model_type
    ]
    kind = {
        "model_type": model_type,
        "architectures": [f"{name}ForSequenceClassification"],
        "id2label": dict(enumerate(labels)),
    }
    rest = {"vocab_size": len(WORDS), "max_position_embeddings": POSITIONS, "pad_token_id": 1}
    write_json(folder / "config.json", kind | sizes | rest | config)
    save_file({name: x.astype(np.float32) for name, x in tensors.items()}, folder / "model.safetensors")

    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    tokenizer.save(str(folder / "tokenizer.json"))
    return str(folder)


def forward(folder, family, *texts):
    """Return one sequence's states after each layer, and its logit, in float64 and with no padding."""
    family = family.removeprefix("xlm-")
    tensors = {name: x.astype(float) for name, x in load_file(folder / "model.safetensors").items()}
    pieces = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(*texts)

    def dense(name, x):
        return x @ tensors[f"{name}.weight"].T + tensors[f"{name}.bias"]

    def norm(name, x):
        standard = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return standard * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

    def table(name):
        return tensors[f"{family}.embeddings.{name}_embeddings.weight"]

    x = table("word")[pieces.ids] + table("position")[np.arange(len(pieces)) + 2 * (family == "roberta")]
    if family != "distilbert":
        x += table("token_type")[pieces.type_ids if family == "bert" else 0]
    states = [x := norm(f"{family}.embeddings.LayerNorm", x)]
    for layer in range(LAYERS):
        *projections, merge, expand, contract, first_norm, second_norm = layer_names(family, layer)
        heads = zip(*(np.split(dense(name, x), HEADS, axis=1) for name in projections), strict=True)
        context = np.hstack([softmax(q @ k.T / np.sqrt(HIDDEN / HEADS), axis=1) @ v for q, k, v in heads])
        x = norm(first_norm, x + dense(merge, context))
        inner = dense(expand, x)
        states.append(x := norm(second_norm, x + dense(contract, inner * (1 + erf(inner / 2**0.5)) / 2)))
    pooled = dense(HEAD_NAMES[family][0], x[0])
    pooled = np.maximum(pooled, 0) if family == "distilbert" else np.tanh(pooled)
    return states, dense(HEAD_NAMES[family][1], pooled).squeeze().tolist()
