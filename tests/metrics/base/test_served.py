import logging
import socket
import sys
import threading
import traceback
from functools import partial

import pytest

from metrics import InputError
from metrics.base.served import Question, ServedConfig, Server
from metrics.base.store import Store
from tests.chat_server import KEY, completion, failure, serving

VARIABLE = "BENCH_TEST_KEY"


@pytest.fixture
def server():
    with serving(lambda request: request.text.upper()) as found:
        yield found


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr("time.sleep", (seconds := []).append)
    return seconds


@pytest.fixture
def ask(server, tmp_path, waits):
    def call(texts, progress=lambda done, total: None, **settings):
        config = ServedConfig(**{"url": server.url, "model": "m", "concurrency": 1, **settings})
        questions = [Question(text, partial(str, text)) for text in texts]
        return Server(config, VARIABLE).ask(questions, Store(tmp_path / "store"), progress)

    return call


def asked(server):
    return "".join(request.text for request in server.requests)


def test_requests_overlap_and_answers_keep_their_order(server, ask):
    together = threading.Barrier(3, timeout=20)
    server.reply = lambda request: (together.wait(), request.text.upper())[1]
    assert [each.text for each in ask("abcdef", concurrency=3, retries=0)] == list("ABCDEF")


def test_an_answer_is_asked_for_once_unless_a_setting_could_change_it(server, ask):
    ask("aba")
    assert [each.text for each in ask("bc", timeout=5, retries=0)] == ["B", "C"]
    assert asked(server) == "abc"
    for change in ({"model": "other"}, {"temperature": 1}, {"max_tokens": 0}):
        ask("a", **change)
    assert asked(server) == "abcaaa"
    assert "max_tokens" not in server.requests[-1].body
    assert ["seed" in each.body for each in server.requests[-3:]] == [False, True, False]


def test_an_interruption_loses_no_answer(server, ask):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    server.reply = lambda request: failure(400) if request.text > "b" else "kept"
    with pytest.raises(KeyboardInterrupt):
        ask("abcd", interrupt)
    server.reply = lambda request: "new"
    assert [each.text for each in ask("abcd")] == ["kept", "kept", "new", "new"]


def test_retries_back_off_and_wait_as_long_as_the_server_asks(server, ask, waits):
    replies = [failure(500), None, failure(429, Retry_After=37), failure(503, Retry_After=2), "ok"]
    server.reply = lambda request: replies.pop(0)
    assert ask("a")[0].text == "ok"
    assert 0 < waits[0] < waits[1] < 2
    assert waits[2:] == pytest.approx([37, 2], abs=0.5)


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (completion("The lungs are", "length"), "cut off"),
        (completion(None, "length"), "cut off"),
        (completion("The lungs", "content_filter"), "refusal"),
        (completion(None, refusal="No."), "refusal"),
        (failure(400, code="content_policy_violation"), "refusal"),
    ],
)
def test_a_refusal_or_a_cut_off_answer_is_marked_and_kept(server, ask, reply, fault):
    server.reply = lambda request: reply
    assert ask("a")[0].fault == ask("a")[0].fault == fault
    assert asked(server) == "a"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (failure(500, "out of\x1b\nmemory"), "status 500: out of memory"),
        (failure(400, "image too large"), "status 400: image too large"),
        ((502, b"Bad gateway", {}), "status 502: Bad gateway"),
        ((200, b"<html>Log in</html>", {}), "no chat completion"),
        ((200, b'{"choices": [{"message": {"content": "\xff"}}]}', {}), "no chat completion"),
        ((200, {"choices": []}, {}), "no chat completion"),
        ((200, {"error": {"message": "overloaded"}}, {}), "no chat completion"),
        (completion("The lungs", "abort"), "gave up"),
        (None, "disconnected"),
    ],
)
def test_a_failed_request_is_named_and_alone_is_asked_again(server, ask, reply, reason):
    server.reply = lambda request: reply if request.text == "b" else "fine"
    with pytest.raises(InputError, match=f"1 of 3 requests failed .*{reason}"):
        ask("abc", retries=0)
    assert [each.fault for each in ask("abc", retries=0, failures=1)] == [None, "failed", None]
    server.reply = lambda request: "mended"
    assert [each.text for each in ask("abc")] == ["fine", "mended", "fine"]
    assert asked(server) == "abcbb"


def test_a_silent_server_is_not_waited_for(server, ask):
    over = threading.Event()
    server.reply = lambda request: over.wait(20) and None
    with pytest.raises(InputError, match=r"no answer within timeout=0\.05"):
        ask("a", timeout=0.05, retries=0)
    over.set()


@pytest.mark.parametrize(
    ("reply", "message", "count"),
    [
        (failure(401), f"the key in {VARIABLE} is not set", 1),
        (failure(404, "no model m"), "check model, and url.*no model m", 1),
        (failure(429, "quota", Retry_After=3600), "limiting requests.*quota", 1),
        (failure(400, "no images"), "5 requests in a row failed.*no images", 5),
    ],
)
def test_a_hopeless_server_is_left_early(server, ask, reply, message, count):
    server.reply = lambda request: reply
    with pytest.raises(InputError, match=message):
        ask(map(str, range(100)))
    assert len(server.requests) == count


def test_a_dead_server_is_left_after_one_question(ask, waits):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"^cannot connect to 127\.0\.0\.1"):
            ask("abc", url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1", retries=2)
    assert len(waits) == 2


def test_answers_from_two_models_are_pointed_out(server, ask, caplog):
    server.reply = lambda request: completion("ok", model=f"/models/{request.text}")
    ask("ab")
    assert "more than one model: 'a', 'b'" in caplog.text


@pytest.mark.parametrize("status", [200, 400, 401, 403, 404, 429, 500])
def test_a_key_that_the_server_repeats_goes_no_further(
    server, ask, status, monkeypatch, caplog, tmp_path
):
    monkeypatch.setenv(VARIABLE, f"{KEY}\n")
    caplog.set_level(logging.DEBUG)
    said = f"{'x' * 185} {KEY}"  # where a message is cut
    server.reply = lambda request: said if status == 200 else failure(status, said)
    try:
        shown = str(ask("a", retries=0))
    except InputError:
        shown = traceback.format_exc()
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    files = "".join(file.read_text("latin-1") for file in tmp_path.iterdir())
    assert KEY[:10] not in shown + caplog.text + files


def test_a_key_that_cannot_be_sent_is_not_quoted(ask, monkeypatch):
    monkeypatch.setenv(VARIABLE, f"{KEY}\nmore")
    with pytest.raises(InputError, match=f"^{VARIABLE} holds a space or a character that no key"):
        ask("a")


def test_neither_the_environment_nor_a_redirect_sends_data_elsewhere(server, ask, monkeypatch):
    with serving(lambda request: "elsewhere") as other:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, other.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        assert ask("a")[0].text == "A"
        assert KEY not in str(server.requests[0].headers)
        with pytest.raises(InputError, match="no default server"):
            ask("b", url="")
        server.reply = lambda request: failure(307, Location=f"{other.url}/chat/completions")
        with pytest.raises(InputError, match="redirects, which is never followed"):
            ask("c")
    assert not other.requests


@pytest.fixture
def sent_to(monkeypatch):
    """The hosts of the requests, which stop short of the network."""
    httpx2, hosts = pytest.importorskip("httpx2"), []

    def handle(transport, request):
        hosts.append(request.url.host)
        return httpx2.Response(200, json=completion("ok")[1])

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", handle)
    for name in ("getaddrinfo", "create_connection"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("it used the network"))
    return hosts


@pytest.mark.parametrize(
    "host",
    ["models.example", "192.0.2.7", "[2001:db8::1]", "127.0.0.1.example", "localhost.example"],
)
def test_another_host_needs_consent_by_its_own_name(ask, sent_to, host):
    for consent in ("", "true", "example", "other.example"):
        with pytest.raises(InputError, match="is not this machine"):
            ask("a", url=f"https://{host}/v1", allow_host=consent)
    assert not sent_to
    ask("a", url=f"https://{host}/v1", allow_host=host.upper())
    assert sent_to == [host.strip("[]")]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]"])
def test_this_machine_needs_none(ask, sent_to, host):
    ask("a", url=f"http://{host}:8080/v1/")
    assert sent_to == [host.strip("[]")]


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "http://me:secret@127.0.0.1/v1"},
        {"url": "http://127.0.0.1:80@secret.example/v1"},
        {"url": "http://127.0.0.1/v1?key=secret"},
        {"url": "http://127.0.0.1:99999/secret"},
        {"url": "127.0.0.1/secret"},
        {"allow_host": "https://me:secret@models.example"},
    ],
)
def test_an_odd_address_is_refused_without_being_repeated(settings):
    with pytest.raises(InputError, match=r"^(url|allow_host) ") as raised:
        ServedConfig.parse(settings)
    assert "secret" not in str(raised.value)


def test_an_exit_in_a_request_ends_the_asking(server, tmp_path):
    config = ServedConfig(url=server.url, model="m")
    with pytest.raises(SystemExit):
        Server(config, VARIABLE).ask([Question("a", sys.exit)], Store(tmp_path / "store"), max)
