"""What models and tokenizers write around a report, found and removed. No file is read here."""

import re
from collections.abc import Collection, Sequence

LAYOUT = ("Markdown", "HTML", "section headers", "preambles", "sign-offs")
"""The kinds of markup that people write too."""

# Most reports have none of these signs, and need no closer look.
_PLAIN = bytes(code for code in range(128) if chr(code) not in "<>[{(*#`:\n|_\\&@=\x1b")
_FIRST_WORDS = re.compile(
    r"""\s*(?:[-+"']|b'|start|[bs]os|xx|a(?:ssistant|nalysis|bsolutely|lright)|final|here|below"""
    r"|based|sure|certainly|of course|ok|the (?:following|user)|please|can you|could you|you are"
    r"|what |describe|generate|write|provide|analy|interpret|summari|list|draft|produce|hmm|so\b"
    r"|first|got it|(?:i|we) (?:need|have)|let|think|thought|rationale|reasoning|step|chain)"
)
_LATER_WORDS = ("seq", "token", "eos", " pad", "assistant", "let me know", "i hope", "final answer")


def strip_markup(text: str, prompt: str | None = None, *, keep_headers: bool = False) -> str:
    """The report in a language model's output. Text without markup is returned unchanged.

    This removes tokenizers' marks, an echoed prompt, reasoning, boxes, chat tokens, JSON, an
    opening such as "Here is the report:", Markdown, and headers such as "Findings:". The text under
    a header stays, and each item of a list becomes a sentence. A block of reasoning that is never
    closed leaves an empty report.

    Give the `prompt` if it is known, so that an echo is found without a chat template around it.
    `keep_headers` is for references that have such headers themselves.

    >>> strip_markup("<think>Hm.</think>**Findings:**\\n- No edema\\n- Small effusion</s>")
    'No edema. Small effusion.'
    """
    return without_markup(text, prompt, ["section headers"] if keep_headers else [])[0]


def find_markup(text: str, prompt: str | None = None) -> list[str]:
    """The kinds of markup that `strip_markup` would remove, such as "chat tokens"."""
    return without_markup(text, prompt)[1]


def without_markup(
    text: str, prompt: str | None = None, keep: Collection[str] = ()
) -> tuple[str, list[str]]:
    """The text without any markup but the kinds in `keep`, and the kinds that were removed."""
    if not (prompt or may_be_marked(text)):
        return text, []
    from metrics.readers.stripping import STEPS, after_prompt

    kinds = []
    if prompt and (answer := after_prompt(text, prompt)) != text:
        text, kinds = answer, ["echoed prompts"]
    for kind, remove in STEPS if kinds or may_be_marked(text) else ():
        if kind not in keep and (shorter := remove(text)) != text:
            text = shorter
            kinds.append(kind)
    return (" ".join(text.split()) if kinds else text), list(dict.fromkeys(kinds))


def may_be_marked(text: str) -> bool:
    """A quick look. Where it is False, nothing is stripped and nothing is `left_over`."""
    if not text.isascii() or text.encode().translate(None, _PLAIN):
        return True
    lower = text.lower()
    return bool(_FIRST_WORDS.match(lower)) or any(map(lower.__contains__, _LATER_WORDS))


def left_over(text: str) -> str | None:
    """What a stripped text holds that is plainly no part of a report, if anything."""
    from metrics.readers.stripping import LEFT_OVER

    return next((kind for kind, pattern in LEFT_OVER.items() if pattern.match(text)), None)


def have_headers(reports: Sequence[str]) -> bool:
    """Whether most of these reports begin with a header such as "Findings:"."""
    from metrics.readers.stripping import SECTION

    return 2 * sum(bool(SECTION.match(report)) for report in reports) > len(reports)


def is_instruction(text: str) -> bool:
    """Whether `text` begins as a request to a model does, and as no report does."""
    from metrics.readers.stripping import INSTRUCTION

    return bool(INSTRUCTION.match(text)) or text.endswith("?")
