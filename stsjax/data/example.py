"""This module loads a small example table of all three tasks, for a first run that needs no download.

A language model wrote and labelled these texts. They show how the tool works, and are not a benchmark.
"""

from pathlib import Path

import polars as pl


def example() -> pl.DataFrame:
    """Load 312 model-written, model-labelled pairs: `task, domain, text_a, text_b, label, prompt, group`.

    STS has three domains of 40 pairs, and SAS two of 48, all from 0 to 5. ASR has two domains of 48.
    """
    content = Path(__file__).with_name("example.csv").read_bytes()
    return pl.read_csv(content, infer_schema=False).cast({"label": pl.Float64})
