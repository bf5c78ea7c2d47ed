import json
import re

import pytest

from metrics import InputError, Scorer
from metrics.base.served import Answer
from metrics.clinical.errors import KINDS
from metrics.core.signature import parts
from metrics.learned.judge import PROMPT, read_counts
from metrics.scorer import per_study
from tests.chat_server import KEY, completion, failure, serving

REFERENCES = ["The lungs are clear.", "There is a small left effusion.", "The heart is enlarged."]
PREDICTIONS = [f"There are {count} nodules." for count in (1, 2, 6)]


def counts(**given):
    return json.dumps(dict.fromkeys(KINDS, 0) | given)


def judged(request):
    nodules = int(re.search(r"<draft>\nThere are (\d+)", request.text)[1])
    return f"Here they are.\n```json\n{counts(false_finding=nodules, wrong_place=1)}\n```"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path))
    with serving(judged) as found:
        yield found


@pytest.fixture
def scorer(server):
    def make(options="", references=REFERENCES):
        return Scorer(references, metrics=f"judge:{server.url},model=m:7b,retries=0{options}")

    return make


def test_the_counts_are_averaged_and_asked_for_once(scorer, server, monkeypatch):
    monkeypatch.setenv("BENCH_JUDGE_KEY", KEY)
    for options in ("", ",concurrency=1"):
        scores = scorer(options).score(PREDICTIONS)
        names = ("errors", "false_finding", "wrong_place", "omitted_finding", "unread")
        assert [scores[f"judge_{name}"].value for name in names] == [4, 3, 1, 0, 0]
    assert scorer().shuffled(PREDICTIONS) == {}
    assert len(server.requests) == 3
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert scorer(",shuffles=1").shuffled(PREDICTIONS)["judge_errors"].value == 4
    assert len(server.requests) == 6


@pytest.mark.parametrize("reply", ["No errors.", completion(counts(), "length")])
def test_an_answer_that_cannot_be_read_is_missing_and_not_zero(scorer, server, caplog, reply):
    server.reply = lambda request: reply if "There are 1" in request.text else judged(request)
    scores = (own := scorer()).score(PREDICTIONS)
    assert scores["judge_errors"].value == 5
    assert scores["judge_unread"].value == pytest.approx(1 / 3)
    assert per_study(own, PREDICTIONS)["judge_errors"] == [None, 3, 7]
    assert "leave out 1 of 3 reports" in caplog.text
    assert scorer(references=REFERENCES[:1]).score(PREDICTIONS[:1])["judge_errors"].value is None


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"false_finding": 1}',
        *(counts(wrong_place=odd) for odd in (-1, 1.5, True, None, "one", [], 10**9)),
        counts()[:-1],
        f"<think>{counts()}</think>I cannot say.",
        f"<think>Perhaps {counts()}, or",
        f'The form is {counts()}. Mine: {{"false_finding": 2}}',
    ],
)
def test_only_six_whole_numbers_are_counts(text):
    assert read_counts(Answer(text)) is None
    assert read_counts(Answer(f"{text}</think>{counts(omitted_finding=2)}")) == [0, 2, 0, 0, 0, 0]


def test_a_failed_request_gives_no_score_and_is_asked_again(scorer, server):
    server.reply = lambda r: failure(500) if "There are 2" in r.text else judged(r)
    with pytest.raises(InputError, match=r"^judge: 1 of 3 requests failed, for '2'"):
        scorer().score(PREDICTIONS)
    server.reply = judged
    assert scorer().score(PREDICTIONS)["judge_errors"].value == 4
    assert len(server.requests) == 4


def test_a_constant_report_is_judged_only_on_request(scorer, server):
    references, constant = REFERENCES * 4, PREDICTIONS[:1] * 12
    assert "constants=true" in scorer("", references).score(constant)["judge_errors"].reason
    assert not server.requests
    assert scorer(",constants=true", references).score(constant)["judge_errors"].value == 2
    assert len(server.requests) == 3


def test_the_signature_names_the_model_and_the_prompt_and_no_address(scorer, server, tmp_path):
    def signature(options=""):
        return scorer(options).outputs["judge_errors"].signature

    (same := tmp_path / "same.txt").write_text(PROMPT + "\n", "utf-8-sig", newline="\r\n")
    (other := tmp_path / "other.txt").write_text("{reference} or {prediction}?")
    assert parts(signature())["model"] == "m:7b"
    first, server.url = signature(), "http://127.0.0.1:1/v1"
    assert signature(f",timeout=3,constants=true,prompt_file={same}") == first
    assert parts(signature(f",prompt_file={other}"))["prompt"] != parts(first)["prompt"]
    assert signature(",temperature=1") != first
    other.write_text("Is {prediction} right?")
    with pytest.raises(InputError, match="needs both"):
        signature(f",prompt_file={other}")


@pytest.mark.parametrize(
    ("spec", "message"),
    [("judge:model=m", "no default server"), ("judge:https://a.example/v1,model=m", "allow_host")],
)
def test_it_needs_an_address_and_consent(spec, message, monkeypatch):
    monkeypatch.setattr("metrics.base.served.Server._client", lambda self: pytest.fail("it asked"))
    with pytest.raises(InputError, match=message):
        Scorer(REFERENCES, metrics=spec)
