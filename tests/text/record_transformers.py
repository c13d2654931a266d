"""Record the outputs of `transformers` for a tiny model of each family, as a reference for the JAX code.

In an environment that has torch, transformers and scipy, and needs no stsjax:

    python -m tests.text.record_transformers
"""

import json
import tempfile
from itertools import product
from pathlib import Path

from tokenizers import Tokenizer

from tests.text.tiny_models import save_model

OUTPUTS = Path(__file__).with_name("transformers_outputs.json")
FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")
ACTIVATIONS = ("gelu", "gelu_new", "relu")
TEXT = "a b c z a"
PAIRS = [("a b", "c"), ("d e f " * 25, "g h")]


def save(folder, family, activation):
    if family == "distilbert":
        return save_model(folder, family, activation=activation)
    # This epsilon is large enough to affect the results.
    return save_model(folder, family, hidden_act=activation, layer_norm_eps=1e-3)


def outputs(folder, family):
    """Return the states of TEXT's last word in each layer, its mean final state, and the pairs' logits."""
    import torch
    from transformers import AutoModelForSequenceClassification

    model = AutoModelForSequenceClassification.from_pretrained(folder).double()
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")

    def run(*texts):
        pieces = tokenizer.encode(*texts)
        types = {"token_type_ids": torch.tensor([pieces.type_ids])} if family == "bert" else {}
        return model(torch.tensor([pieces.ids]), output_hidden_states=True, **types)

    layers = run(TEXT).hidden_states[1:]
    return {
        "states": [states[0, -2].round(decimals=7).tolist() for states in layers],
        "mean": layers[-1][0].mean(0).round(decimals=7).tolist(),
        "logits": [round(run(*pair).logits.item(), 7) for pair in PAIRS],
    }


def main():
    import transformers

    found = {"transformers": transformers.__version__}
    for family, activation in product(FAMILIES, ACTIVATIONS):
        with tempfile.TemporaryDirectory() as folder:
            found[f"{family} {activation}"] = outputs(save(Path(folder), family, activation), family)
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in found.items())
    OUTPUTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
