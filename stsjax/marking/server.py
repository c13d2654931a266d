"""This module serves the page on loopback, to the one who has its address."""

import secrets
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, NamedTuple

from flask import Flask, Response, abort, request
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from stsjax.api.scorer import Scorer
from stsjax.errors import InputError
from stsjax.grading.grades import Grades
from stsjax.marking import view
from stsjax.marking.feedback import write_feedback
from stsjax.marking.labels import Mark
from stsjax.marking.session import Session
from stsjax.report.page import render_page
from stsjax.sheets.students import find_students

MAX_COMMENT, MAX_REQUEST_BYTES = 5000, 2**22
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Action(BaseModel):
    """An action is a request of the page's. It says what to change, and what the page wants to see next."""

    rows: list[int] = []
    points: FiniteFloat | None = None
    check: bool = False
    comment: Annotated[str, Field(max_length=MAX_COMMENT)] = ""
    found: tuple[int, ...] | None = None
    question: int = 0
    pinned: bool = False
    skipped: list[int] = []
    names: bool = False


class Outputs(NamedTuple):
    """These are the options of `stsjax grade` about its files. A file that is named is written at the end."""

    output: str | None = None
    totals: str | None = None
    attempts: str | None = None
    force: bool = False


def create_app(session: Session, token: str, outputs: Outputs = Outputs()) -> Flask:  # noqa: B008
    """Return the application, all of whose addresses start with the token."""
    app = Flask(__name__, static_url_path=f"/{token}/static")
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    downloads = _downloads(session, outputs)

    @app.before_request
    def refuse_strangers() -> None:
        port = request.environ["SERVER_PORT"]
        host, origin = request.headers.get("Host"), request.headers.get("Origin")
        has_token = secrets.compare_digest(request.path.split("/")[1].encode(), token.encode())
        if (
            not has_token
            or host not in (f"127.0.0.1:{port}", f"localhost:{port}")
            or origin not in (None, f"http://{host}")
        ):
            abort(403, "Open the whole address that `stsjax mark` printed. It changes with each start.")

    @app.after_request
    def guard(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(InputError)
    def explain(error: InputError) -> tuple[view.Data, int]:
        return {"refused": str(error)}, 409

    @app.errorhandler(ValidationError)
    def explain_form(error: ValidationError) -> tuple[view.Data, int]:
        first = error.errors()[0]
        return {"refused": f"{' '.join(map(str, first['loc']))}: {first['msg']}."}, 400

    @app.get(f"/{token}/")
    def page() -> bytes:
        return render_page(
            "mark.html", title=Path(session.sheet.first.table.source).name, labels=session.file.path.name
        )

    @app.get(f"/{token}/meter")
    def meter() -> view.Data:
        with session.lock:
            return view.meter(session)

    @app.post(f"/{token}/<any(next, mark, take_back, undo):kind>")
    def act(kind: str) -> view.Data:
        action = Action.model_validate(request.get_json())
        with session.lock:
            if kind == "mark":
                if action.points is None:
                    raise InputError("Type a number as the mark.")
                session.mark(
                    action.rows, Mark(action.points, action.check, action.comment.strip(), action.found)
                )
            elif kind == "take_back":
                session.take_back(action.rows)
            elif kind == "undo":
                session.undo()
            return view.state(session, action.question, action.pinned, action.skipped, action.names)

    @app.post(f"/{token}/finish")
    def finish() -> view.Data:
        grades, notes, offered = session.finished(), [], list(downloads)
        try:
            find_students(grades.sheet.whole, outputs.attempts)
        except InputError as error:
            notes, offered = [f"There are no totals and no feedback. {error}"], [offered[0], offered[-1]]
        for path, name in zip((outputs.output, outputs.totals), downloads, strict=False):
            try:
                if path and name in offered:
                    downloads[name][1](grades, Path(path), outputs.force)
                    notes.append(f"Wrote {path}.")
            except InputError as error:
                notes.append(str(error))
        with session.lock:
            left = sum(session.rounds().left)
        files = [{"name": name, "title": downloads[name][0]} for name in offered]
        return {"left": left, "summary": str(grades).splitlines()[:-1], "notes": notes, "files": files}

    @app.get(f"/{token}/download/<name>")
    def download(name: str) -> Response:
        if name not in downloads:
            abort(404)
        with TemporaryDirectory() as folder:
            downloads[name][1](session.finished(), path := Path(folder, name), False)
            headers = {"Content-Disposition": f"attachment; filename={name}"}
            return Response(path.read_bytes(), mimetype="application/octet-stream", headers=headers)

    return app


def _downloads(
    session: Session, outputs: Outputs
) -> dict[str, tuple[str, Callable[[Grades, Path, bool], Any]]]:
    """Return each file of the finished job by name, with its title and the function that writes it."""
    graded, totals = (Path(outputs.output or "a.xlsx").suffix, Path(outputs.totals or "a.csv").suffix)
    attempts = outputs.attempts
    return {
        f"graded{graded}": ("The graded sheet", lambda grades, path, force: grades.write(path, force=force)),
        f"totals{totals}": (
            "The totals, for the gradebook",
            lambda grades, path, force: grades.write_totals(path, attempts, force=force),
        ),
        "feedback.zip": (
            "A page of feedback for each student",
            lambda grades, path, _: write_feedback(grades, session.file.marks, attempts, path),
        ),
        "course.model": (
            "The model, for next term",
            lambda grades, path, _: Scorer.of(grades.marks.fit).save(path),
        ),
    }
