"""This module sends prompts to the judge's server, side by side, and caches each reply."""

import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from stsjax import progress
from stsjax.errors import InputError, notify
from stsjax.judge.prompts import PROBE, Prompt, Reply, prompts_of, read_reply
from stsjax.judge.settings import Judge
from stsjax.store import Store

MAX_TOKENS, RETRIES, TIMEOUT_SECONDS = 2048, 4, 300  # A reply may start with thoughts, so it needs room.
# Work stops if over this share of the replies is missing, counted on at least FEW.
MAX_MISSING, FEW = 0.2, 20
_LOGPROBS = {"logprobs": True, "top_logprobs": 10}
# Servers refuse different options. The first of these that a server takes is used.
DIALECTS: list[dict[str, Any]] = [
    _LOGPROBS | {"temperature": 0, "max_tokens": MAX_TOKENS},
    _LOGPROBS | {"reasoning_effort": "none", "max_completion_tokens": MAX_TOKENS},
    {"temperature": 0, "max_tokens": MAX_TOKENS},
    {},
]
REFUSED = (400, 403, 422)


def settled(judge: Judge) -> Judge:
    """Return the judge with `probabilities` decided, by what its server gives."""
    if judge.probabilities is not None:
        return judge
    return replace(judge, probabilities="logprobs" in _dialect(judge))


def verdicts(judge: Judge, pairs: pl.DataFrame) -> np.ndarray:
    """Return the verdict on each pair as a share of full marks, or NaN where a reply cannot be read."""
    asked = list(prompts_of(pairs))
    replies = _replies(judge, list(dict.fromkeys(prompt for own in asked for prompt, _ in own)))
    totals = [sum(share * replies[prompt] for prompt, share in own) for own in asked]
    return np.minimum(np.array(totals, float), 1.0)


def _replies(judge: Judge, prompts: Sequence[Prompt]) -> dict[Prompt, float]:
    if not prompts:
        return {}
    judge, options = settled(judge), _dialect(judge)
    if judge.probabilities and "logprobs" not in options:
        raise InputError(
            f"The model has learned from token probabilities, and {judge.host} gives none for "
            f"{judge.model!r}. Use a server that does, or fit again."
        )
    store, contents = _store(judge, json.dumps(options)), {prompt: json.dumps(prompt) for prompt in prompts}
    cached = store.read(contents.values())

    def value(reply: Reply) -> float:
        found = reply.expected if judge.probabilities else reply.plain
        return np.nan if found is None else found

    found = {each: value(Reply(*json.loads(cached[key]))) for each, key in contents.items() if key in cached}
    fault = "its replies are not a digit from 0 to 4" + " with probabilities" * bool(judge.probabilities)
    _check_missing(judge, found, len(prompts), fault)
    if new := [prompt for prompt in prompts if prompt not in found]:
        notify(f"Sending {len(new):,} texts to {judge.host}, for the judge {judge.model!r}.")
        with _client(judge) as client, progress.bar("Asking the judge", len(new), unit=" texts") as bar:

            def ask(prompt: Prompt) -> Reply:
                reply = _ask(client, judge, prompt, options)
                store.write({contents[prompt]: json.dumps(reply).encode()})
                return reply

            pool = ThreadPoolExecutor(judge.requests)
            try:
                for done in as_completed(futures := {pool.submit(ask, prompt): prompt for prompt in new}):
                    error = done.exception()
                    fault = _described(error) if error else fault
                    found[futures[done]] = np.nan if error else value(done.result())
                    bar.update()
                    if np.isnan(found[futures[done]]):
                        _check_missing(judge, found, len(prompts), fault)
            finally:
                pool.shutdown(cancel_futures=True)
    if missing := sum(map(np.isnan, found.values())):
        notify(
            f"The judge gave no verdict on {missing:,} of {len(prompts):,} texts: {fault}. Those go by the "
            "other features."
        )
    return found


def _check_missing(judge: Judge, found: dict[Prompt, float], total: int, fault: str) -> None:
    """Stop if too many of the replies so far are missing. The server is then probed afresh next time."""
    missing = sum(map(np.isnan, found.values()))
    is_hopeless = len(found) >= min(FEW, total) and 2 * missing > max(len(found), 2)
    if is_hopeless or missing > MAX_MISSING * max(total, FEW):
        _store(judge, "dialect").write({"": b"null"})
        raise InputError(
            f"The judge {judge.model!r} on {judge.host} gave no verdict on {missing:,} of {len(found):,} "
            f"texts: {fault}. Check the server, or use another model. The verdicts so far are cached."
        )


def _dialect(judge: Judge) -> dict[str, Any]:
    """Return the options that the server takes. A fixed question, with no user's text, finds them."""
    judge.check_address()
    store = _store(judge, "dialect")
    if (known := json.loads(store.read([""]).get("", b"null"))) is not None:
        return known
    with _client(judge) as client:
        for options in DIALECTS:
            try:
                choice = _choice(client, judge, PROBE, options)
            except Exception as error:
                if options and getattr(error, "status_code", None) in REFUSED:
                    continue
                raise InputError(
                    f"Cannot use the judge {judge.model!r} on {judge.host}: {_described(error)}. Check that "
                    "the server runs and has that model, that the address ends in /v1, and OPENAI_API_KEY."
                ) from None
            if "logprobs" not in options or any(token.get("top_logprobs") for token in _tokens(choice)):
                break
    store.write({"": json.dumps(options).encode()})
    return options


def _ask(client: Any, judge: Judge, prompt: Prompt, options: dict[str, Any]) -> Reply:
    choice = _choice(client, judge, prompt, options)
    return read_reply(choice["message"].get("content"), _tokens(choice))


def _choice(client: Any, judge: Judge, prompt: Prompt, options: dict[str, Any]) -> dict[str, Any]:
    reply = client.chat.completions.create(model=judge.model, messages=prompt.messages, **options)
    return reply.choices[0].model_dump(warnings=False)


def _tokens(choice: dict[str, Any]) -> list[dict[str, Any]]:
    return (choice.get("logprobs") or {}).get("content") or []


@contextmanager
def _client(judge: Judge) -> Iterator[Any]:
    """Open a client that follows no redirect, so that texts go only to the host that the user named."""
    try:
        import openai
    except ImportError:
        raise InputError("A judge needs the package openai. Run `pip install 'stsjax[judge]'`.") from None
    with openai.OpenAI(
        base_url=judge.url,
        api_key=os.environ.get("OPENAI_API_KEY") or "none",
        max_retries=RETRIES,
        timeout=TIMEOUT_SECONDS,
        http_client=openai.DefaultHttpxClient(follow_redirects=False),
    ) as client:
        yield client


def _described(error: BaseException) -> str:
    """Describe a failure without the server's own words, which may quote the key."""
    if status := getattr(error, "status_code", None):
        return f"the server answered with the status {status}"
    is_silent = type(error).__name__ in ("APIConnectionError", "APITimeoutError")
    return "the server did not answer" if is_silent else "the server's answer is not a chat completion"


def _store(judge: Judge, subject: str) -> Store:
    return Store("judge", {"url": (judge.url or "").rstrip("/"), "model": judge.model, "subject": subject})
