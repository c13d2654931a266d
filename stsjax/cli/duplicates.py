"""`stsjax duplicates`: the pairs within one list that mean the same."""

import argparse

from stsjax.cli import options, output, terminal


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = options.command(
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
        help=f"{options.FORMATS}, with a column `text` or `question`, and optionally `id`",
    )
    options.add_output(parser)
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
    options.add_reading(parser)
    options.add_learning(parser)


def _duplicates(args: argparse.Namespace) -> None:
    output.check(args)
    from stsjax.sheets.files import read_beside
    from stsjax.sheets.lists import read_list

    listed = read_list(None, args.input, columns=args.columns, sheet=args.sheet, encoding=args.encoding)
    labelled = [read_beside(path, encoding=args.encoding, sheet=args.sheet) for path in args.labels]
    terminal.say(f"Read {listed.candidates.height:,} texts from the column {listed.roles['text_b']!r}.")
    found = options.scorer(args, args.model).duplicates(listed, labelled, threshold=args.threshold)
    listed.write(found, args.output, force=args.force)
    output.tell(args, f"Wrote {found.height:,} pairs to {output.name(args)}.")
