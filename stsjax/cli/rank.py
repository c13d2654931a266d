"""`stsjax rank`: the best candidates for each query."""

import argparse
from pathlib import Path

from stsjax.cli import inputs, options, output
from stsjax.errors import InputError
from stsjax.io.model_file import check_replaceable


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = options.command(
        subparsers,
        "rank",
        _rank,
        "find the best candidates for each query",
        '`prediction` is the probability that a candidate is the right one, and `review` says "no answer" '
        "where none is likely. Queries that name their right entry are learned from first. "
        "An output that ends in .trec or .run is a TREC run.",
    )
    parser.add_argument(
        "input",
        metavar="QUERIES",
        help=f"{options.FORMATS}, with a column `query`, and optionally `id` and `right entry` (or `none`)",
    )
    parser.add_argument(
        "candidates",
        metavar="CANDIDATES",
        help="a column `text` or `question`, and optionally `id` and `answer`",
    )
    options.add_output(parser)
    parser.add_argument(
        "--top", type=options.count, default=10, metavar="K", help="candidates for each query (default: 10)"
    )
    parser.add_argument(
        "--precision",
        type=options.share,
        metavar="SHARE",
        help="add `accepted`, by the threshold from which this share of the first candidates is right",
    )
    parser.add_argument("--no-answer", action="store_true", help="add `no_answer`, the probability of that")
    parser.add_argument(
        "--keep",
        type=options.names,
        default=[],
        metavar="A,B",
        help="columns of the candidates to pass through",
    )
    parser.add_argument(
        "--labels",
        action="append",
        default=[],
        metavar="FILE",
        help="queries from `stsjax suggest` with their right entries filled in; repeat it for several files",
    )
    options.add_interval(parser)
    parser.add_argument("--model", metavar="MODEL", help="start from a model that --save wrote")
    parser.add_argument("--save", metavar="MODEL", help="keep what the labelled queries taught, for --model")
    options.add_reading(parser)
    options.add_learning(parser)


def _rank(args: argparse.Namespace) -> None:
    from stsjax.io.write import check_output
    from stsjax.sheets import trec

    is_run = trec.is_run(args.output)
    if is_run and (args.keep or args.precision or args.no_answer):
        raise InputError("A TREC run has no place for more columns. Write another format, such as .csv.")
    output.check(args, table=not is_run)
    output.check_unchanged(args)
    if args.save:
        if args.save == "-" or Path(args.save).resolve() == Path(args.output).resolve():
            raise InputError(f"The model cannot go to {args.save}. Give --save a file of its own.")
        check_output(args.save, [args.input, args.candidates, *args.labels], table=False)
        check_replaceable(args.save)
    scorer, ranking = options.scorer(args, args.model), inputs.read_list(args)
    ranking.check_output(args.output)
    ranking.kept(args.keep, taken=())  # This refuses a wrong name before the fit.
    scorer = scorer.update(ranking) if args.save else scorer.with_queries(ranking)
    if args.save:
        scorer.save(args.save)
    more = {"keep": args.keep, "precision": args.precision, "no_answer": args.no_answer}
    ranked = scorer.rank(ranking.unlabelled(), None, args.top, args.interval, **more)
    ranking.write(ranked, args.output, force=args.force)
    if args.precision:
        subject = "With each label left out, it" if scorer.result_.queries else "It"
        output.tell(
            args,
            f"For a precision of {args.precision:g}, the threshold on `prediction` is "
            f"{scorer.threshold(args.precision):.3f}. {subject} accepts an entry for "
            f"{scorer.count_accepted(ranking, ranked, args.precision):,} of "
            f"{ranked['query_id'].n_unique():,} queries.",
        )
