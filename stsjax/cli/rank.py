"""`stsjax rank`: the best candidates for each query."""

import argparse
from dataclasses import replace
from pathlib import Path

from stsjax.cli import flags, terminal
from stsjax.errors import InputError
from stsjax.io.model_file import check_replaceable

RUN_SUFFIXES = (".trec", ".run")


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = flags.command(
        subparsers,
        "rank",
        _rank,
        "find the best candidates for each query",
        '`prediction` is the probability that a candidate is the right one, and `review` says "no answer" '
        "where none is likely. Queries that name their right entry are learned from first. "
        "An output that ends in .trec or .run is a TREC run.",
    )
    parser.add_argument(
        "queries",
        metavar="QUERIES",
        help=f"{flags.FORMATS}, with a column `query`, and optionally `id` and `right entry`",
    )
    parser.add_argument(
        "candidates", metavar="CANDIDATES", help="a column `text` or `question`, and optionally `id`"
    )
    flags.add_output(parser)
    parser.add_argument(
        "--top", type=flags.count, default=10, metavar="K", help="candidates for each query (default: 10)"
    )
    flags.add_interval(parser)
    parser.add_argument("--model", metavar="MODEL", help="start from a model that --save wrote")
    parser.add_argument("--save", metavar="MODEL", help="keep what the labelled queries taught, for --model")
    flags.add_reading(parser)
    flags.add_learning(parser)


def _rank(args: argparse.Namespace) -> None:
    from stsjax.io.table import Table
    from stsjax.io.write import check_output, write_table
    from stsjax.sheets import trec
    from stsjax.sheets.files import read_table
    from stsjax.sheets.ranking import to_ranking

    files, is_run = [args.queries, args.candidates], Path(args.output).suffix.lower() in RUN_SUFFIXES
    inputs = [*files, args.model] if args.model else files
    _check_names(args)
    check_output(args.output, inputs, table=not is_run)
    if args.save:
        check_output(args.save, files, table=False)
        check_replaceable(args.save)
    asked, offered = (read_table(file, encoding=args.encoding, sheet=args.sheet) for file in files)
    scorer = flags.load_scorer(args.model, args) if args.model else flags.new_scorer(args)
    from stsjax.features.sets import MAX_CHARACTERS

    ranking = to_ranking(asked, offered, overrides=args.columns, max_characters=MAX_CHARACTERS)
    queries, candidates = ranking.frames()
    terminal.say(
        f"Read {queries.height:,} queries, {queries['label'].count():,} with a right entry, and "
        f"{candidates.height:,} candidates: {ranking}."
    )
    if is_run:
        trec.check_ids(ranking)
    if args.save:
        scorer.update(queries, candidates).save(args.save)
        queries = queries.drop("label")
    ranked = scorer.rank(queries, candidates, args.top, args.interval)
    if is_run:
        trec.write_run(ranked, Path(args.output).expanduser())
    else:
        dialect = replace(asked.dialect, quoted=True, titles=())
        table = Table(ranked, range(ranked.height), asked.source, dialect)
        write_table(table, args.output, inputs=inputs)


def _check_names(args: argparse.Namespace) -> None:
    if args.queries == args.candidates == "-":
        raise InputError("Standard input can hold the queries or the candidates, not both. Name a file.")
    if args.save and (args.save == "-" or Path(args.save).resolve() == Path(args.output).resolve()):
        raise InputError(f"The model cannot go to {args.save}. Give --save a file of its own.")
