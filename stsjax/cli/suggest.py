"""`stsjax suggest`: the rows most worth labelling next."""

import argparse

from stsjax.cli import acceptance, flags, output
from stsjax.errors import InputError


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = flags.command(
        subparsers,
        "suggest",
        _suggest,
        "pick the rows most worth labelling next",
        "The best come first. Fill in their labels, in any order, and pass the file back with --labels.",
    )
    flags.add_pairs(parser, "PAIRS", "two texts a row, or a sheet of answers")
    flags.add_candidates(parser)
    flags.add_output(parser)
    parser.add_argument("-n", type=flags.count, default=20, help="how many rows (default: 20)")
    parser.add_argument("--model", help="also count the labels that this saved model holds")
    flags.add_step(parser, "the step between two grades, which the likelihood follows")
    acceptance.add_flags(parser, "say how many more labels `grade --accept RISK` is likely to need")
    flags.add_learning(parser)


def _suggest(args: argparse.Namespace) -> None:
    output.check(args)
    if args.candidates:
        from stsjax.cli import lists

        lists.suggest(args)
        return
    from stsjax.cli.source import read
    from stsjax.scoring.grading import Grading
    from stsjax.scoring.repeats import in_one_spelling
    from stsjax.sheets.labelling import to_label
    from stsjax.sheets.manner import Manner

    source = read(args, flags.load_scorer(args.model, args) if args.model else None)
    sheet, spent = (
        source.sheet,
        "No row is left to label: each has a label, is blank, or repeats one that has.",
    )
    if source.summary.labelled == source.summary.pairs:
        raise InputError(spent)
    if args.accept is not None:
        source.check_gradable()
        args.step = args.step or source.implied_step
    acceptance.check(args)
    scorer = source.learn(sheet.pairs)
    pool = in_one_spelling(sheet.pairs, scorer.levels_).with_row_index("(pair)")
    chosen = scorer.suggest(pool, args.n)["(pair)"].to_list()
    if not chosen:
        raise InputError(spent)
    output.write(args, to_label(sheet, chosen))
    if args.accept is not None:
        grading = Grading.of(
            scorer.result_, sheet.pairs, args.step, pass_or_fail=Manner(sheet).pass_or_fail()
        )
        output.tell(args, acceptance.forecast(acceptance.of(grading, args)))
    output.tell(
        args,
        f"Wrote {len(chosen):,} rows to {output.name(args)}. "
        "Fill in their labels, and pass the file back with --labels.",
    )
