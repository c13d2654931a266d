"""Files and public corpora in, one Polars table of pairs out."""
