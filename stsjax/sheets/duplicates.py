"""Read the pairs of a list's entries that a person has labelled as duplicates or as distinct."""

import polars as pl

from stsjax.errors import InputError, notify
from stsjax.io.cells import parse_number, tidy
from stsjax.sheets import names
from stsjax.sheets.columns import Chooser
from stsjax.sheets.files import read_table
from stsjax.sheets.load import Source, as_table, is_path
from stsjax.sheets.ranking import Ranking

LABEL = names.slugs("same, duplicate, is duplicate")
WORDS = {"yes": 1.0, "y": 1.0, "no": 0.0, "n": 0.0}


def labelled_pairs(source: Source, listed: Ranking) -> pl.DataFrame:
    """Return `text_a`, `text_b` and `label` of the labelled rows.

    The table may give ids in place of texts.
    """
    table = read_table(source) if is_path(source) else as_table(source, "`labelled`")
    chooser = Chooser(table, {})
    if not (column := chooser.choose("label", {"label"}, LABEL, names.LABEL)):
        raise InputError(f"{table.source} has no column `label`. Add one, with 1 for the same and 0 for not.")
    labels = []
    for row, text in enumerate(map(tidy, table.texts(column))):
        labels.append(WORDS.get(text, parse_number(text)))
        if text and labels[-1] not in (0, 1):
            raise InputError(
                f"{table.where(row, column)}: write 1 for the same and 0 for not, not {text[:60]!r}."
            )
    sides = {"text_a": (names.FIRST, {"ida", "id1"}), "text_b": (names.SECOND, {"idb", "id2"})}
    texts = {side: _texts(chooser, side, *headers, listed) for side, headers in sides.items()}
    pairs = pl.DataFrame(texts).with_columns(label=pl.Series(labels, dtype=pl.Float64)).drop_nulls("label")
    if unknown := pairs.height - pairs.drop_nulls().height:
        notify(f"{table.source}: dropped {unknown:,} labelled pairs whose ids are not on the list.")
    return pairs.drop_nulls()


def _texts(chooser: Chooser, side: str, usual: frozenset[str], ids: set[str], listed: Ranking) -> pl.Series:
    if column := chooser.choose(side, {names.slug(side)}, usual):
        return pl.Series(chooser.table.texts(column), dtype=pl.String)
    if not (column := chooser.choose(side, ids)):
        raise InputError(f"{chooser.table.source} needs the columns text_a and text_b, or id_a and id_b.")
    known = {str(name): text for name, text in listed.candidates.reverse().iter_rows()}
    return pl.Series([known.get(name.strip()) for name in chooser.table.texts(column)], dtype=pl.String)
