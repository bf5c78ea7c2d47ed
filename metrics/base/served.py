"""Questions to a model behind an OpenAI-compatible server, for the method `chat` and the judge."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from ipaddress import ip_address
from multiprocessing.pool import ThreadPool
from threading import Lock
from typing import Any

import msgspec

from metrics.base.errors import InputError, first_few, one_line
from metrics.base.settings import Config, setting
from metrics.base.storage import digest
from metrics.base.store import Store

_log = logging.getLogger(__name__)

FAILED, REFUSAL, CUT_OFF = "failed", "refusal", "cut off"
# Narrow, so that no library can read another host in it, and so that it holds no password.
_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?(/[\w./~%-]*)?", re.ASCII)
_FILTERED = ("content_filter", "content_policy_violation")
_FAILURES_IN_A_ROW = 5
_CONNECT_SECONDS = 10
_SHORTEST_SECRET = 8  # a stand-in such as "none" may be a word of a report


@dataclass(frozen=True)
class ServedConfig(Config):
    url: str = setting(
        "", "the server, as in http://127.0.0.1:8080/v1", private=True, incidental=True
    )
    allow_host: str = setting(
        "", "your consent to send data to this other machine", private=True, incidental=True
    )
    model: str = setting("", "the name by which the server knows the model")
    max_tokens: int = setting(1024, "the most tokens in an answer; 0 leaves it to the server", 0)
    temperature: float = setting(0.0, "0 is greedy", 0, 2)
    concurrency: int = setting(4, "requests at once", 1, 100, incidental=True)
    retries: int = setting(4, "further attempts at a request that fails", 0, 100, incidental=True)
    timeout: float = setting(300.0, "seconds to wait for an answer", 0.01, 86400, incidental=True)
    failures: int = setting(
        0, "failed requests to accept as missing", 0, private=True, incidental=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        found = _URL.fullmatch(self.url)
        if self.url and not (found and int(found[2] or 0) < 1 << 16):
            raise InputError(  # without the address, which may hold a secret
                "url must look like http://127.0.0.1:8080/v1, with no user, password or query; "
                "a key goes in the environment"
            )
        if not re.fullmatch(r"[\w.:\[\]-]*", self.allow_host):
            raise InputError("allow_host takes the name of the host alone, as in api.example.org")


@dataclass(frozen=True)
class Question:
    key: object
    """JSON values that determine the content."""
    content: Callable[[], Any]
    """Makes the user's message, when it is about to be sent."""


@dataclass(frozen=True)
class Answer:
    text: str
    """For a failed request, what went wrong."""
    fault: str | None = None
    """`FAILED`, `REFUSAL` or `CUT_OFF`."""
    model: str | None = None
    """As the server names it."""
    input_tokens: int | None = None
    output_tokens: int | None = None


class RequestsFailed(InputError):
    """More requests failed than the user accepts. The others' answers are kept."""

    def __init__(self, reasons: dict[int, str], total: int, names: Sequence[str] = ()) -> None:
        self.reasons, self.total = reasons, total
        which = f", for {first_few([names[row] for row in reasons])}" if names else ""
        super().__init__(
            f"{len(reasons):,} of {total:,} requests failed{which} ({reasons[min(reasons)]}); "
            f"repeat the command to try them again, or accept the gaps with failures={len(reasons)}"
        )


# The part of a chat completion that is read. The client library does not check what it is sent.
class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: tuple[_Choice]
    model: str | None = None
    usage: _Usage | None = None


class _Hopeless(Exception):
    """A failure that every other request would meet too."""


class Server:
    """It is an error to make one without all that asking needs, consent included.

    key_variable: the environment variable that may hold its key.
    """

    def __init__(self, config: ServedConfig, key_variable: str) -> None:
        if not (found := _URL.fullmatch(config.url)):
            raise InputError("there is no default server; give one, as in url=http://HOST:PORT/v1")
        if not config.model:
            raise InputError("name the model as the server knows it, with model=NAME")
        host = found[1].strip("[]").lower()
        if not _is_this_machine(host) and config.allow_host.strip("[]").lower() != host:
            raise InputError(
                f"{host} is not this machine, and the terms of data such as MIMIC-CXR restrict "
                f"where it may be sent; if yours may go there, add allow_host={host}"
            )
        if find_spec("openai") is None:
            raise InputError("a served model needs the chat extra: pip install openai")
        self.config, self._host, self._variable = config, host, key_variable
        self._key = os.environ.get(key_variable, "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):  # the HTTP library's error would quote it
            raise InputError(f"{key_variable} holds a space or a character that no key has")

    def ask(
        self,
        questions: Sequence[Question],
        store: Store,
        progress: Callable[[int, int], None],
        seed: int = 0,
    ) -> list[Answer]:
        """An answer for each question. Each is put in the `store` as it arrives, unless its request
        failed, and none that the store has is asked for."""
        config = self.config
        options: dict[str, Any] = {"model": config.model, "temperature": config.temperature}
        if config.max_tokens:
            options["max_tokens"] = config.max_tokens
        if config.temperature:
            options["seed"] = seed
        keys = [digest(options, question.key) for question in questions]
        known = {k: msgspec.json.decode(v, type=Answer) for k, v in store.read(keys).items()}
        if new := {k: each for k, each in zip(keys, questions, strict=True) if k not in known}:
            if known:
                _log.info(f"  {len(known):,} answers are kept, so asking for {len(new):,}")
            known |= self._ask_all(new, options, store, progress)
        answers = [known[key] for key in keys]
        failed = {row: each.text for row, each in enumerate(answers) if each.fault == FAILED}
        if len(failed) > config.failures:
            raise RequestsFailed(failed, len(answers))
        if len(models := sorted({each.model for each in answers if each.model})) > 1:
            _log.warning(f"the answers come from more than one model: {first_few(models)}")
        return answers

    def _ask_all(
        self,
        questions: dict[str, Question],
        options: dict[str, Any],
        store: Store,
        progress: Callable[[int, int], None],
    ) -> dict[str, Answer]:
        answers: dict[str, Answer] = {}
        causes: list[str] = []  # for which the other questions are not asked

        def ask(key: str) -> BaseException | None:
            if causes:
                return None
            try:
                answer = self._request(client, questions[key].content(), options)
            except _Hopeless as error:
                causes.append(str(error))
                return None
            except BaseException as error:  # such as SystemExit, for which a pool waits for ever
                return error
            with lock:
                answers[key] = answer
                if answer.fault != FAILED:
                    store.put(key, msgspec.json.encode(answer))
                elif _ends_in_failures(answers, most := _FAILURES_IN_A_ROW + self.config.failures):
                    causes.append(
                        f"{most} requests in a row failed ({answer.text}); "
                        "if only those studies are at fault, accept the gaps with failures=N"
                    )
            return None

        lock = Lock()
        progress(0, len(questions))
        # Unlike an executor's, this pool's threads do not hold up Ctrl-C.
        with self._client() as client, ThreadPool(self.config.concurrency) as pool:
            for error in pool.imap_unordered(ask, questions):
                if error:
                    raise error
                progress(len(answers), len(questions))
        if len(answers) < len(questions):
            raise InputError(causes[0])
        return answers

    def _client(self) -> Any:
        """It backs off between attempts, and honours Retry-After. It reaches the given address
        alone: not a proxy, the target of a redirect, or what OPENAI_BASE_URL names."""
        import httpx2
        import openai

        transport = httpx2.HTTPTransport()  # which reads SSL_CERT_FILE, and no proxy variable
        return openai.OpenAI(
            base_url=self.config.url,
            api_key=self._key or "none",  # or it would send OPENAI_API_KEY to any server
            max_retries=self.config.retries,
            timeout=httpx2.Timeout(self.config.timeout, connect=_CONNECT_SECONDS),
            http_client=httpx2.Client(transport=transport, trust_env=False, follow_redirects=False),
        )

    def _request(self, client: Any, content: Any, options: dict[str, Any]) -> Answer:
        import httpx2
        import openai

        try:
            response = client.chat.completions.with_raw_response.create(
                messages=[{"role": "user", "content": content}], **options
            )
            return self._answer(msgspec.json.decode(response.content, type=_Completion))
        except openai.APIStatusError as error:
            return self._rejection(error)
        except openai.APIConnectionError as error:
            reason = self._quoted(error.__cause__ or error)
            if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
                raise _Hopeless(f"cannot connect to {self._host}: {reason}") from None
            if isinstance(error, openai.APITimeoutError):
                reason = f"no answer within timeout={self.config.timeout:g}"
            return Answer(reason, FAILED)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            return Answer(f"the reply is no chat completion: {self._quoted(error)}", FAILED)

    def _answer(self, completion: _Completion) -> Answer:
        (choice,), usage = completion.choices, completion.usage or _Usage()
        text, fault = choice.message.refusal or choice.message.content or "", None
        if choice.finish_reason in ("error", "abort"):
            return Answer("the server gave up on its answer", FAILED)
        if choice.message.refusal or choice.finish_reason in _FILTERED:
            fault = REFUSAL
        elif choice.finish_reason in ("length", "model_length"):
            fault = CUT_OFF
        if len(self._key) >= _SHORTEST_SECRET:
            text = text.replace(self._key, "[key]")
        model = completion.model and completion.model.rpartition("/")[2]  # it may be a path
        return Answer(text, fault, model, usage.prompt_tokens, usage.completion_tokens)

    def _rejection(self, error: Any) -> Answer:
        status, body = error.status_code, error.body
        said = body.get("message", body) if isinstance(body, dict) else body
        reason = f"status {status}: {self._quoted(said)}"
        if error.code in _FILTERED:
            return Answer(reason, REFUSAL)
        if status in (401, 403):  # not quoted, since services repeat a part of the key
            state = "was refused" if self._key else "is not set"
            reason = f"status {status} from {self._host}: the key in {self._variable} {state}"
            if status == 401:
                raise _Hopeless(reason) from None
        if status < 400:
            raise _Hopeless(f"{self._host} redirects, which is never followed; check url") from None
        if status == 404:
            raise _Hopeless(f"check model, and url, which often ends in /v1 ({reason})") from None
        if status == 429:  # another request would be sent sooner than the server has asked
            remedy = "repeat the command later, or with a lower concurrency"
            raise _Hopeless(f"{self._host} is limiting requests ({reason}); {remedy}") from None
        return Answer(reason, FAILED)

    def _quoted(self, said: object) -> str:
        """A server's or a library's words, without the key and without control characters."""
        text = str(said).replace(self._key, "[key]") if self._key else str(said)
        return one_line(Exception("".join(c if c.isprintable() else " " for c in text)))


def _ends_in_failures(answers: dict[str, Answer], count: int) -> bool:
    return [each.fault for each in answers.values()][-count:] == [FAILED] * count


def _is_this_machine(host: str) -> bool:
    """By its spelling alone, since what a name resolves to can change."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
