"""`stsjax duplicates`: the pairs within one list that mean the same."""

import argparse

from stsjax.cli import flags, output, terminal


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = flags.command(
        subparsers,
        "duplicates",
        _duplicates,
        "find the pairs within one list that mean the same",
        "`prediction` is the probability of that. To teach it, add a column `label` to its output, write "
        "1 or 0 beside some pairs, and pass that file back with --labels.",
    )
    parser.add_argument(
        "input",
        metavar="LIST",
        help=f"{flags.FORMATS}, with a column `text` or `question`, and optionally `id`",
    )
    flags.add_output(parser)
    parser.add_argument(
        "--labels",
        action="append",
        default=[],
        metavar="FILE",
        help="pairs, by their texts or their ids, with a `label` of 1 or 0; repeat it for several files",
    )
    parser.add_argument(
        "--threshold", type=float, metavar="P", help="the lowest prediction that is listed (default: 0.5)"
    )
    parser.add_argument("--model", help="score with this model of sentence similarity, on its own scale")
    flags.add_reading(parser)
    flags.add_learning(parser)


def _duplicates(args: argparse.Namespace) -> None:
    output.check(args)
    import polars as pl

    from stsjax.cli import lists
    from stsjax.scoring import retrieval
    from stsjax.scoring.duplicates import duplicates
    from stsjax.sheets.duplicates import labelled_pairs
    from stsjax.sheets.files import read_beside, read_table

    table = read_table(args.input, encoding=args.encoding, sheet=args.sheet)
    listed = retrieval.lists([], table, args.columns)
    files = [read_beside(path, encoding=args.encoding, sheet=args.sheet) for path in args.labels]
    labelled = pl.concat(labelled_pairs(file, listed) for file in files) if files else None
    terminal.say(f"Read {listed.candidates.height:,} texts from the column {listed.roles['text_b']!r}.")
    found = duplicates(lists.state(args), listed, labelled, args.threshold)
    lists.write(args, found, table)
    output.tell(args, f"Wrote {found.height:,} pairs to {output.name(args)}.")
