"""Write rows for a person to label, and match the returned labels to their pairs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import CHECK, as_name
from stsjax.errors import InputError, notify
from stsjax.io import cells
from stsjax.io.table import Form, Table
from stsjax.sheets import names
from stsjax.sheets.chunk import Chunk, Slot
from stsjax.sheets.columns import Chooser, choose_grader
from stsjax.sheets.earlier import is_predicted
from stsjax.sheets.names import slug
from stsjax.sheets.results import OUR_PREFIX, Result, is_result, read_results
from stsjax.sheets.typed_grades import Grade, Grades, read_grades
from stsjax.tasks import TASKS

# The headers under which the key's columns are written, if the sheet itself lacks them.
_FROM_KEY = {"prompt": "question text", "text_a": "reference", "rubric": "rubric", "max_points": "max points"}
_SAID = {"true": True, "1": True, "false": False, "0": False, "": None}
_WIDE_ROLES = {"question": "question", "text_b": "answer", "label": "label"}


def to_label(
    chunk: Chunk, pairs: Sequence[int], is_check: Sequence[bool], scale: LabelRange | None = None
) -> Table:
    """Return a table of these pairs, with the key's columns, the column `CHECK` and an empty label.

    The table is a form, whose limits come from the labels' `scale` if that is known.
    """
    table, roles = _row_per_pair(chunk)
    table = replace(table.take(pairs), dialect=replace(table.dialect, quoted=True, titles=()))
    # An earlier prediction would sway the person, and a label that agreed with it would not count.
    columns = [c for c in table.cells.columns if c in roles.values() or not is_result(table, c)]
    table = replace(table, cells=table.cells.select(columns))
    if "references" in chunk.pairs.columns:
        told = chunk.pairs[list(pairs)].with_columns(
            prompt=pl.when(pl.col("prompt") != "", pl.col("prompt") != _question_name(chunk)).then("prompt"),
            text_a=pl.col("references").list.join(" | ").replace("", None),
        )
        lacking = {
            role: header for role, header in _FROM_KEY.items() if role not in roles and role in told.columns
        }
        added = [told[role].alias(header) for role, header in lacking.items() if header not in columns]
        added = [column for column in added if column.count()]
        at = columns.index(roles["text_b"])
        columns = [*columns[:at], *(column.name for column in added), *columns[at:]]
        table = replace(table, cells=table.cells.with_columns(added).select(columns))
    empty = pl.lit(None, pl.Float64).alias(label := roles.get("label", "label"))
    is_taken = CHECK in map(slug, columns) and read_checks(chunk.table) is None
    drawn = pl.Series(OUR_PREFIX + CHECK if is_taken else CHECK, is_check, pl.Boolean)
    found = table.cells.with_columns(empty)
    is_last = found.columns[-1] == label  # A label in the last column stays there.
    found = (
        found.with_columns(drawn).select(pl.exclude(label), label) if is_last else found.with_columns(drawn)
    )
    own = chunk.pairs[list(pairs)].select("task", "max_points").rows()
    limits = [
        (0.0, 1.0) if TASKS[task].ranked else scale and (scale.low, most or scale.high) for task, most in own
    ]
    return replace(
        table, cells=found, typed={**table.typed, label: {}, drawn.name: {}}, form=Form(label, limits)
    )


def read_checks(table: Table) -> pl.Series | None:
    """Return the column `CHECK` that `suggest` wrote, or None if the table has no such column."""
    for column in (OUR_PREFIX + CHECK, CHECK):
        if column in table.cells.columns:
            said = [cells.tidy(text).lower() for text in table.texts(column)]
            if set(said) <= set(_SAID):
                return pl.Series(CHECK, [_SAID[each] for each in said], pl.Boolean)
    return None


def with_checks(chunk: Chunk) -> Chunk:
    """Give the pairs the table's own column `CHECK`, as when the table is one that `suggest` wrote."""
    if chunk.wide or (found := read_checks(chunk.table)) is None:
        return chunk
    return replace(chunk, pairs=chunk.pairs.with_columns(found[chunk.rows]))


def _question_name(chunk: Chunk) -> pl.Expr:
    """Return the question's name in a wide sheet, so that an identical prompt is not written twice."""
    return pl.col("question") if chunk.wide else pl.lit("")


def label_column(file: Table, chunk: Chunk) -> str | None:
    """Find a file's column of labels, by the sheet's own header or else by a usual name."""
    chooser, own = Chooser(file, {}), chunk.roles.get("label")
    same = chooser.matching({slug(chunk.table.header(own))}) if own else []
    return same[0] if len(same) == 1 else chooser.choose("label", {"label"}, names.LABEL)


class Label(NamedTuple):
    value: float | None  # None for a row that has been left empty
    origin: str
    grader: str = ""
    typed: Grade | None = None
    result: Result | None = None  # where the file is an output of `stsjax grade`
    check: bool | None = None
    row: int = 0  # its row in its file


class ReturnedLabels:
    """The labels of some files, each matched to its pair in a sheet that may come in chunks.

    A file's column of graders comes with its labels, unless it is one of the user's `own` levels or features.
    """

    def __init__(
        self, files: Iterable[Table], chunks: Callable[[], Iterator[Chunk]], own: Collection[str]
    ) -> None:
        self._labels: dict[int, list[Label]] = defaultdict(list)
        self.last: list[tuple[int, Label]] = []  # the last file's rows, each with its pair
        for file in files:
            given = {
                pair for pair, found in self._labels.items() if any(each.value is not None for each in found)
            }
            self.last = list(_match(file, chunks, own, given))
            for pair, label in self.last:
                self._labels[pair].append(label)

    def merged(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Yield the chunks with the returned labels merged into their pairs."""
        start = 0
        for chunk in chunks:
            values, origins, predicted = chunk.pairs["label"].to_list(), {}, dict(chunk.predicted)
            graders, typed, vacant = {}, dict(chunk.typed), set(chunk.vacant)
            checks: dict[int, bool] = {}
            for pair in range(len(values)):
                for label in self._labels.get(start + pair, ()):
                    if label.check is not None:
                        checks[pair] = checks.get(pair, False) or label.check
                    if label.value is None:
                        continue
                    if label.result and is_predicted(chunk, pair, label.value, label.typed, label.result):
                        predicted.setdefault(pair, label.result)
                    elif (given := values[pair]) is None:
                        values[pair], origins[pair] = label.value, label.origin
                        if typed.pop(pair, None):
                            vacant.add(pair)
                        if label.typed:
                            typed[pair] = label.typed
                        if label.grader:
                            graders[pair] = label.grader
                    elif label.value != given:
                        raise _contradiction(label, Label(given, origins.get(pair) or chunk.where(pair)))
            start += len(values)
            pairs = chunk.pairs.with_columns(label=pl.Series(values, dtype=pl.Float64))
            yield replace(
                chunk,
                pairs=_with_returned_checks(_with_graders(pairs, graders), checks),
                origins=origins,
                typed=typed,
                vacant=frozenset(vacant),
                predicted=predicted,
            )


def _with_graders(pairs: pl.DataFrame, graders: Mapping[int, str]) -> pl.DataFrame:
    if not graders:
        return pairs
    named = as_name(pairs["grader"]) if "grader" in pairs else pl.repeat("", pairs.height, eager=True)
    return pairs.with_columns(grader=named.clone().scatter(list(graders), list(graders.values())))


def _with_returned_checks(pairs: pl.DataFrame, checks: Mapping[int, bool]) -> pl.DataFrame:
    if not checks:
        return pairs
    known = pairs[CHECK] if pairs.schema.get(CHECK) == pl.Boolean else [None] * pairs.height
    return pairs.with_columns(pl.Series(CHECK, [checks.get(*each) for each in enumerate(known)], pl.Boolean))


def _contradiction(label: Label, other: Label) -> InputError:
    return InputError(
        f"{label.origin}: {label.value:g} contradicts the {other.value:g} in {other.origin}. "
        "Make them agree, or empty one of the cells."
    )


def _row_per_pair(chunk: Chunk) -> tuple[Table, Mapping[str, str]]:
    """Return the sheet's cells with one row for each pair, and the roles of those columns."""
    if chunk.wide:
        stacked = _unpivoted(chunk.table, chunk.slots, chunk.about_row)
        listed = [
            row * len(chunk.slots) + slot for row, slot in zip(chunk.rows, chunk.slot_numbers, strict=True)
        ]
        return stacked.take(listed), {**chunk.roles, **_WIDE_ROLES}
    return chunk.table.take(chunk.rows) if chunk.label_columns else chunk.table, chunk.roles


def _unpivoted(table: Table, slots: Sequence[Slot], kept: Sequence[str] | None = None) -> Table:
    """Unpivot a wide table to one row per answer: the student's cells, the question, answer and label."""
    in_slots = {column for slot in slots for column in (slot.answer, slot.grade)}
    ours = names.LABEL | {slug(header) for header in (*_FROM_KEY.values(), *_WIDE_ROLES.values())}
    kept = table.cells.columns if kept is None else kept
    others = [column for column in kept if column not in in_slots and slug(column) not in ours]
    height = table.cells.height
    rows = [row for row in range(height) for _ in slots]

    def interleaved(columns: Iterable[str | None]) -> pl.Series:
        texts = [table.texts(column) if column else [""] * height for column in columns]
        return pl.Series([text or None for row in zip(*texts, strict=True) for text in row], dtype=pl.String)

    own = pl.DataFrame(
        {
            "question": [slot.questions[row] for row in range(height) for slot in slots],
            "answer": interleaved(slot.answer for slot in slots),
            "label": interleaved(slot.grade for slot in slots),
        }
    )
    long = table.take(rows)
    return replace(
        long,
        cells=pl.DataFrame([*(long.cells[column] for column in others), *own]),
        headers={column: table.header(column) for column in others},
        typed={column: values for column, values in table.typed.items() if column in others},
    )


class _Criterion(NamedTuple):
    """A criterion for matching a returned row to a row of the sheet: equal columns after normalising."""

    columns: Sequence[str]
    form: Callable[[str], str]

    def keys(self, table: Table, renamed: Mapping[str, str]) -> Iterator[tuple[str, ...]]:
        columns = (map(self.form, table.texts(renamed.get(column, column))) for column in self.columns)
        return zip(*columns, strict=True)


def _normalised(text: str) -> str:
    """Normalise a cell's spacing, case and numbers, which a spreadsheet may change when it saves."""
    text = " ".join(cells.tidy(text).split()).removeprefix("'")
    return text if (number := cells.parse_number(text)) is None else f"{number:.12g}"


def _match(
    file: Table, chunks: Callable[[], Iterator[Chunk]], own: Collection[str], given: Collection[int]
) -> Iterator[tuple[int, Label]]:
    """Yield each row's pair and label. Identical rows go in order, and those already `given` last."""
    first = next(chunks())
    table, roles = _row_per_pair(first)
    file, column, (values, typed), results = _read_label_file(file, first)
    if values.is_empty():
        return
    if not values.count():
        notify(f"{file.source} has no labels in its column {column!r}. Fill them in, and save the file.")

    by_slug = {slug(name): name for name in file.cells.columns}
    theirs = {c: c if c in file.cells.columns else by_slug.get(slug(c)) for c in table.cells.columns}
    checks = read_checks(file)
    if checks is None and CHECK in file.cells.columns and CHECK not in table.cells.columns:
        notify(f"{file.source} has no random checks, since its column {CHECK!r} is not all true or false.")
        checks = pl.repeat(False, len(values), eager=True)
    unshared = {column, *([] if checks is None or read_checks(table) is None else [CHECK])}
    shared = {ours: name for ours, name in theirs.items() if name and name not in unshared}
    graders = [""] * len(values)
    if "grader" not in own:
        # Whoever fills in a label may add their name, so the grader is not used to match rows.
        roles = dict(roles)
        signed = shared.get(roles.pop("grader", ""))
        others = [column, *shared.values()]
        if signed := signed or choose_grader(Chooser(file, {}), [*own, *others]):
            graders = file.texts(signed)
    content = _Criterion(
        [name for role, name in roles.items() if role not in ("id", "label", "rubric")], _normalised
    )
    criteria = _criteria(list(shared), roles)
    if not criteria:
        raise InputError(
            f"{file.source} shares no column with {table.source} that tells rows apart. "
            "Keep the columns that `stsjax suggest` wrote."
        )
    keys = [list(criterion.keys(file, shared)) for criterion in criteria]
    found = _search(chunks(), criteria, keys, content)

    taken: set[int] = set()
    uses, is_graded = Counter(keys[0]), pl.concat(each.pairs["label"] for each in chunks()).is_not_null()
    for row, value in enumerate(values):
        alike = next((pairs for index, key in enumerate(keys) if (pairs := found[index].get(key[row]))), {})
        # A file that has only some of a set of identical rows means those that are still ungraded.
        order = (
            sorted(alike, key=lambda pair: is_graded[pair] or pair in given)
            if uses[keys[0][row]] < len(alike)
            else alike
        )
        pair = next((pair for pair in order if pair not in taken), next(iter(alike), None))
        if pair is not None and len(set(alike.values())) == 1:
            taken.add(pair)
            origin, grader = file.where(row, column), graders[row].strip()
            check = None if checks is None else checks[row]
            yield pair, Label(value, origin, grader, typed.get(row), results.get(row), check, row)
        elif value is not None:
            raise InputError(
                f"{file.where(row, column)}: this row matches {'several rows' if alike else 'no row'} of "
                f"{table.source}. Restore its other cells as they are there, or delete it."
            )


def _read_label_file(file: Table, first: Chunk) -> tuple[Table, str, Grades, dict[int, Result]]:
    """Read a label file. Return its table with a row per answer, its label column, labels and results."""
    layout, present = first.layout, file.cells.columns
    slots = [slot for slot in first.slots if first.wide and slot.answer in present]
    if any(f"{slot.answer} prediction" in present for slot in slots):  # It is an output of `stsjax grade`.
        chunk = type(layout)(file, replace(layout.request, labels=())).read(file)
        by_slot = [read_results(file, chunk.prefix(slot), slot.grade) for slot in chunk.slots]
        places = enumerate(zip(chunk.rows, chunk.slot_numbers, strict=True))
        results = {pair: by_slot[slot][row] for pair, (row, slot) in places if row in by_slot[slot]}
        return _row_per_pair(chunk)[0], "label", Grades(chunk.pairs["label"], dict(chunk.typed)), results
    if slots and layout.title:
        raise InputError(
            f"{file.source} is laid out like {first.table.source}. Give the one that has the grades as "
            "the file itself, and keep --labels for the rows that `stsjax suggest` wrote."
        )
    if slots:
        height = file.cells.height
        file = _unpivoted(
            file,
            [
                Slot(answer, grade if grade in present else None, [q[0]] * height)
                for answer, grade, q in slots
            ],
        )
    if (column := label_column(file, first)) is None:
        raise InputError(f"{file.source} has no column of labels. Head that column 'label'.")
    return file, column, read_grades(file, column, layout.missing), read_results(file, "", column)


def _criteria(shared: Sequence[str], roles: Mapping[str, str]) -> list[_Criterion]:
    """Return the matching criteria, strictest first: all shared cells, the content alone, then the id."""
    kept = {role: column for role, column in roles.items() if column in shared}
    criteria = [_Criterion(shared, str), _Criterion(shared, _normalised)] if shared else []
    content = [column for role, column in kept.items() if role != "id"]
    if content and kept.get("text_b") == roles.get("text_b"):
        criteria.append(_Criterion(content, _normalised))
    if "id" in kept:
        criteria.append(
            _Criterion([c for role, c in kept.items() if role not in ("text_a", "text_b")], str.strip)
        )
    return criteria


def _search(
    chunks: Iterable[Chunk],
    criteria: Sequence[_Criterion],
    keys: Sequence[list[tuple[str, ...]]],
    content: _Criterion,
) -> list[dict[tuple[str, ...], dict[int, tuple[str, ...]]]]:
    """For each criterion, map each wanted key to the pairs that have it and to their content."""
    found: list[dict[tuple[str, ...], dict[int, tuple[str, ...]]]] = [defaultdict(dict) for _ in criteria]
    start, wanted = 0, [set(own) for own in keys]
    for table, _ in map(_row_per_pair, chunks):
        contents = list(content.keys(table, {}))
        for index, criterion in enumerate(criteria):
            for row, key in enumerate(criterion.keys(table, {})):
                if key in wanted[index]:
                    found[index][key][start + row] = contents[row]
        start += table.cells.height
    return found
