"""`stsjax data`: download and list the public data sets."""

import argparse
import textwrap

from stsjax.data.sources import SOURCES, find
from stsjax.errors import InputError
from stsjax.files import data_folder


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "data",
        help="download or list the public data sets",
        description="Download or list the public data sets. STSJAX_DATA names their folder.",
    )
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    fetch = actions.add_parser("fetch", help="download data sets, and show their terms")
    fetch.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"any of {', '.join(SOURCES)} (default: all whose licence needs no acceptance)",
    )
    fetch.add_argument(
        "--accept-licence", action="store_true", help="state that you accept the named sets' licences"
    )
    fetch.set_defaults(handler=_fetch)

    actions.add_parser("list", help="show which data sets are present").set_defaults(handler=_list)


def _fetch(args: argparse.Namespace) -> None:
    from stsjax.data.fetch import fetch

    sources = [find(name) for name in args.names] or [s for s in SOURCES.values() if not s.opt_in]
    for source in sources:
        if source.opt_in and not args.accept_licence:
            raise InputError(
                f"{source.name}: {source.terms} "
                f"If you accept, run `stsjax data fetch {source.name} --accept-licence`."
            )
    for source in sources:
        print(f"{source.name}: {source.title}")
        for line in (f"Terms: {source.terms}", f"Cite: {source.citation}."):
            print(textwrap.fill(line, width=100, initial_indent="  ", subsequent_indent="    "), flush=True)
        fetch([source.name])
    print(f"The files are in {data_folder()}, and their checksums are right.")


def _list(args: argparse.Namespace) -> None:
    print(f"Data folder: {data_folder()}")
    for source in SOURCES.values():
        absent = len(source.absent)
        state = "present" if absent == 0 else "absent" if absent == len(source.files) else "incomplete"
        megabytes = sum(file.size for file in source.files) / 1e6
        note = "; needs --accept-licence" if source.opt_in else ""
        print(f"{source.name:<11} {state:<10} {megabytes:4.1f} MB  {source.title}{note}")
