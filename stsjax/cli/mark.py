"""`stsjax mark`: grade on a local page, which learns from each mark."""

import argparse
import logging
import secrets
import socket
import webbrowser
from functools import partial
from threading import Thread

from stsjax.cli import grade, inputs, options, terminal
from stsjax.errors import InputError
from stsjax.tasks import SAS

USUAL_RISK = 0.05


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = options.command(
        subparsers,
        "mark",
        _mark,
        "grade on a local page, which learns from each mark",
        "Each mark is saved at once in the last file of --labels, which is created if it is absent. "
        f"The page says when you can stop, at the risk of --accept (default: {USUAL_RISK}).",
    )
    grade.add_options(parser, needs_output=False)
    parser.add_argument(
        "--port", type=options.port, default=0, help="the page's port (default: any free one)"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def _mark(args: argparse.Namespace) -> None:
    from werkzeug.serving import make_server

    from stsjax.files import expand_home
    from stsjax.io.write import check_output, digest_of

    if not args.labels or "-" in (args.input, args.key, args.output, args.totals, *args.labels):
        raise InputError(
            "The page needs files, and one to save your marks in. Name that with --labels marks.csv."
        )
    *earlier, own = args.labels
    check_output(own, [each for each in (args.input, args.key, args.model, *earlier) if each])
    grade.check_outputs(args)
    scorer, path = options.scorer(args, args.model), expand_home(own)
    first = argparse.Namespace(**vars(args) | {"labels": args.labels if digest_of(path) else earlier})
    sheet = inputs.read_sheet(first, scorer, default_task=SAS.name)
    sheet.check_gradable()
    step = args.step or scorer.step or sheet.pairs.step
    args.accept = args.accept or (USUAL_RISK if step else None)
    options.check_accept(args, step)

    from stsjax.marking.server import Outputs, create_app
    from stsjax.marking.session import Session

    try:
        listener = socket.create_server(("127.0.0.1", args.port))
    except OSError as error:
        raise InputError(f"Cannot use the port {args.port}: {error.strerror}. Leave --port out.") from None
    grading = {
        "interval": args.interval,
        "accept": args.accept,
        "tolerance": args.tolerance or 0.0,
        "step": args.step,
    }
    read = partial(inputs.read_pairs, args, scorer, default_task=SAS.name)
    session, token = Session(scorer, read, sheet, path, **grading), secrets.token_urlsafe(16)
    app = create_app(session, token, Outputs(args.output, args.totals, args.attempts, args.force))
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # Its log of requests would repeat the token.
    port = listener.getsockname()[1]
    server = make_server("127.0.0.1", port, app, threaded=True, fd=listener.fileno())
    print(address := f"http://127.0.0.1:{port}/{token}/", flush=True)
    terminal.say(f"Your marks are saved in {own} as you go. Press Ctrl+C to stop.")
    if not args.no_browser:
        Thread(target=webbrowser.open, args=[address], daemon=True).start()
    try:
        server.serve_forever()
    finally:
        session.close()
        listener.close()
