"""What models and tokenizers write around a report, found and removed. No file is read here."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from metrics.readers.missing import speaks_of_a_chest

LAYOUT = ("Markdown", "HTML", "section headers", "preambles", "sign-offs")
"""The kinds of markup that people write too."""

# Most reports have none of these signs, and need no closer look.
_PLAIN = bytes(code for code in range(128) if chr(code) not in "<>[{(*#`:\n\t|_\\&@=%\x1b")
_FIRST_WORDS = re.compile(
    r"""\s*(?:[-+"']|b'|start|[bs]os|xx|a(?:ssistant|nalysis|bsolutely|lright)|final|here|below"""
    r"|based|sure|certainly|of course|ok|the (?:following|user)|please|can you|could you|you are"
    r"|what |describe|generate|write|provide|analy|interpret|summari|list|draft|produce|hmm|so\b"
    r"|first|got it|(?:i|we) (?:need|have)|let|think|thought|rationale|reasoning|step|chain"
    r"|thank|inner|internal|explanation)"
)
_LATER_WORDS = (
    *("seq", "token", "eos", " pad", "assistant", "final answer", "let me know", "i hope"),
    *("you", "feel free", "advice", "consult", "an ai", "m not a"),
)
_OF_AN_EXAM = re.compile(
    r"(?i)chest|view|exam|comparison|indication|history|technique|impression|report\W*$|\.$"
)
_MARK = re.compile(r"[\[{#_|\\]|<(?![ =]*\d)|(?<=\d)\t")
_STANDS_FOR_A_WORD = re.compile(r"<\w+>|\[\w+\]|\[\*\*.*?\*\*\]|\w*__\w*|\b_\b")


def strip_markup(text: str, *, keep_headers: bool = False) -> str:
    """The report in a language model's output. Text without markup is returned unchanged.

    This removes tokenizers' marks, an echoed prompt, reasoning, boxes, chat tokens, JSON, an
    opening such as "Here is the report:", Markdown, and headers such as "Findings:". The text under
    a header stays, and each item of a list becomes a sentence. A block of reasoning that is never
    closed leaves an empty report.

    `keep_headers` is for references that have such headers themselves.

    >>> strip_markup("<think>Hm.</think>**Findings:**\\n- No edema\\n- Small effusion</s>")
    'No edema. Small effusion.'
    """
    return without_markup(text, keep=["section headers"] if keep_headers else [])[0]


def find_markup(text: str) -> list[str]:
    """The kinds of markup that `strip_markup` would remove, such as "chat tokens"."""
    return without_markup(text)[1]


def without_markup(
    text: str, prompt: str = "", keep: Collection[str] = ()
) -> tuple[str, list[str]]:
    """The text without any markup but the kinds in `keep`, and the kinds that were removed.

    Give the `prompt` if it is known, so that an echo is found without a chat template around it.
    """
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


def left_over(text: str, raw: str = "") -> str | None:
    """What a `text`, stripped from `raw`, holds that is plainly no part of a report, if any."""
    from metrics.readers.stripping import LEFT_OVER, RUNS_ON

    if (found := RUNS_ON.fullmatch(raw)) and text.endswith(" " + " ".join(found[1].split())):
        return "words after the mark that ends them"
    return next((kind for kind, pattern in LEFT_OVER.items() if pattern.match(text)), None)


def wrappings(raw: Sequence[str], texts: Sequence[str], references: Sequence[str]) -> list[str]:
    """Each use of what no rule knows, but most `texts` still hold and the references do not: a mark
    that is not of prose, or a first or last line of the `raw` answer that is not of a report."""
    uses = defaultdict(list)
    for before, text in zip(raw, texts, strict=True):
        if not may_be_marked(before):
            continue
        for mark, word in _marks(text).items():
            uses[mark].append(word)
        first, *rest = map(str.strip, before.strip().splitlines() or [""])
        for line in {first, rest[-1]} if rest else ():
            if line in text and not (speaks_of_a_chest(line) or _OF_AN_EXAM.search(line)):
                uses[re.sub(r"\d+", "0", line)].append(line)
    for shared, found in uses.items():
        is_usual = len(found) > max(2, len(raw) / 2)
        if is_usual and 10 * sum(shared in each for each in references) < len(found):
            return found
    return []


def _marks(text: str) -> dict[str, str]:
    """Each with the text from there on."""
    words = _STANDS_FOR_A_WORD.sub(" ", text)
    return {found[0]: words[found.start() :] for found in _MARK.finditer(words)}


def have_headers(reports: Sequence[str]) -> bool:
    """Whether most of these reports begin with a header such as "Findings:"."""
    from metrics.readers.stripping import SECTION

    return 2 * sum(bool(SECTION.match(report)) for report in reports) > len(reports)


def is_instruction(text: str) -> bool:
    """Whether `text` begins as a request to a model does, and as no report does."""
    from metrics.readers.stripping import INSTRUCTION

    return bool(INSTRUCTION.match(text)) or text.endswith("?")
