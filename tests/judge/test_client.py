"""The client against each way in which servers are known to behave."""

import json
from collections import Counter
from dataclasses import replace
from threading import Barrier

import numpy as np
import polars as pl
import pytest

from stsjax import InputError, Judge, Notice
from stsjax.judge.client import settled, verdicts
from stsjax.judge.prompts import read_reply
from tests.judge.conftest import completion, token

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.Notice")
UNSURE = [token("4", {"4": 0.5, " 4": 0.1, "2": 0.2, "Sure": 0.2, "0": 0})]  # Its mean is 0.875.


def pairs(count=1):
    answers = [f"answer {number}" for number in range(count)]
    return pl.DataFrame({"task": "sas", "prompt": "Why?", "text_a": "Because", "text_b": answers})


def with_probabilities(body, _):
    return completion("4", UNSURE if body.get("logprobs") else None)


def reasoning(status, gives_probabilities):
    def reply(body, texts):
        is_allowed = gives_probabilities and body.get("reasoning_effort") == "none"
        is_refused = (
            "max_tokens" in body or "temperature" in body or (body.get("logprobs") and not is_allowed)
        )
        return status if is_refused else with_probabilities(body, texts)

    return reply


THOUGHTS = [token("<think>"), token("4", {"4": 0.1, "0": 0.9}), token("</think>")]
SERVERS = {
    "probabilities": (with_probabilities, 0.875),
    "probabilities only without reasoning": (reasoning(400, True), 0.875),
    "a reasoning model that refuses with 403": (reasoning(403, False), 1.0),
    "thoughts in the text and the tokens": (
        lambda *_: completion("<think>4</think>4", THOUGHTS + UNSURE),
        0.875,
    ),
    "thoughts in the tokens alone": (lambda *_: completion("4", THOUGHTS + UNSURE), 0.875),
    "no max_completion_tokens": (
        lambda body, texts: (
            400 if {"n", "max_completion_tokens"} & set(body) else with_probabilities(body, texts)
        ),
        0.875,
    ),
    "probabilities silently absent": (lambda *_: "4", 1.0),
    "unknown fields give 422": (lambda body, _: 422 if "reasoning_effort" in body else "4", 1.0),
}


@pytest.mark.parametrize("name", SERVERS)
def test_each_kind_of_server_gives_its_verdict(server, name):
    server.reply, expected = SERVERS[name]
    assert settled(server.judge).probabilities == (expected < 1)
    assert verdicts(server.judge, pairs(2)) == pytest.approx([expected] * 2)


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_a_busy_server_is_asked_again(server, status):
    seen = Counter()

    def reply(_, texts):
        seen[texts["answer"]] += 1
        return status if seen[texts["answer"]] == 1 else "2"

    server.reply = reply
    assert verdicts(server.judge, pairs(3)).tolist() == [0.5] * 3


def test_requests_go_side_by_side(server):
    judge, together = settled(replace(server.judge, requests=4)), Barrier(4, timeout=30)
    server.reply = lambda *_: str(together.wait())
    assert sorted(verdicts(judge, pairs(4))) == [0, 0.25, 0.5, 0.75]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        *[
            ("3", 0.75),
            (" **2**\n", 0.5),
            ("Mark: 4/4", 1.0),
            ("0. It is wrong.", 0.0),
            ('{"mark": 1}', 0.25),
        ],
        *[
            (each, None)
            for each in ("", "7", "40", "3.5", "2 of the points are made", "I cannot help", "<think>4")
        ],
        *[(each, None) for each in (None, "3 or 4", "3-4", "2/10")],
    ],
)
def test_a_reply_that_cannot_be_read_is_no_grade(text, verdict):
    assert read_reply(text, None).plain == verdict


def test_a_few_missing_verdicts_are_counted_and_many_stop_the_work(server):
    server.reply = lambda _, texts: "No idea" if texts["answer"] == "answer 3" else "4"
    with pytest.warns(Notice, match="no verdict on 1 of 30"):
        assert np.flatnonzero(np.isnan(verdicts(server.judge, pairs(30)))).tolist() == [3]
    server.reply = lambda *_: "No idea"
    with pytest.raises(InputError, match="gave no verdict on"):
        verdicts(server.judge, pairs(2000))
    assert len(server.requests) < 1000


def test_an_interrupted_run_resumes_and_a_repeat_costs_nothing(server):
    server.reply = lambda _, texts: 401 if len(texts["answer"]) > len("answer 9") else "4"
    with pytest.raises(InputError, match="status 401") as refusal:
        verdicts(server.judge, pairs(40))
    assert "secret-key" not in str(refusal.value)
    server.reply = lambda *_: "4"
    with pytest.warns(Notice, match=f"Sending 30 texts to 127.0.0.1:{server.server_port}"):
        verdicts(server.judge, pairs(40))
    server.requests.clear()
    assert verdicts(server.judge, pairs(40)).tolist() == [1.0] * 40
    assert not server.requests


def test_plain_verdicts_and_expected_ones_are_never_mixed(server):
    server.reply = lambda body, texts: (
        "4" if texts["answer"] == "answer 1" else with_probabilities(body, texts)
    )
    assert verdicts(server.judge, pairs(3)) == pytest.approx([0.875, np.nan, 0.875], nan_ok=True)
    assert verdicts(replace(server.judge, probabilities=False), pairs(3)).tolist() == [1.0] * 3
    server.reply = lambda *_: "4"
    with pytest.raises(InputError, match="has learned from token probabilities"):
        verdicts(replace(server.judge, model="other", probabilities=True), pairs())


def test_a_redirect_is_not_followed(server):
    server.reply = lambda *_: (307, {"Location": f"{server.url}/elsewhere"})
    with pytest.raises(InputError, match="status 307"):
        verdicts(server.judge, pairs())
    assert len(server.requests) == 1 and "answer 0" not in json.dumps(server.requests)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        (None, "needs its server's address"),
        ("localhost/v1", "must start with"),
        ("http://a:b@127.0.0.1", "no password"),
    ],
)
def test_there_is_no_default_address_and_none_holds_a_key(url, message):
    with pytest.raises(InputError, match=message):
        Judge("mock", url).check_address()
