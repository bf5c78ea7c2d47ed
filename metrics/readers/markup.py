"""What language models write around a report, found and removed. Nothing here reads a file."""

import re
from collections.abc import Callable, Sequence

_VERBS = "describe|generate|write|provide|analy[sz]e|interpret|summari[sz]e|list|draft|produce"
_INSTRUCTION = re.compile(
    rf"\s*(<image>\s*)?((please |can you |could you )?({_VERBS}) (the|an?|this|these|all|any|it)\b"
    r"|you are (an?|the) |what (is|are|do|does) )[^\n]*?([.?:!](\s+|$)|\n|$)",
    re.I,
)
_ANSWER_STARTS = re.compile(
    r"\[/INST\]|\bASSISTANT:|<\|im_start\|>\s*assistant\b|<start_of_turn>\s*model\b"
    r"|<\|start_header_id\|>assistant<\|end_header_id\|>|<[|\uff5c][Aa]ssistant[|\uff5c]>"
    r"|### ?(?:Response|Assistant|Answer):|^(?:assistant|model)\r?$|^[Aa]ssistant:",
    re.M,
)
_INLINE_TURNS = re.compile(r"\s*(?:user|human|question):.*?\b(?:assistant|answer):", re.I | re.S)
_THOUGHT = "think|thinking|thought|reasoning|analysis"
_THOUGHT_STARTS = re.compile(rf"<({_THOUGHT})>|\[THINK\]|<unused94>|<\|channel\|>analysis", re.I)
_THOUGHT_ENDS = re.compile(rf"</({_THOUGHT})>|\[/THINK\]|<unused95>|<\|channel\|>final", re.I)
_TOKENS = re.compile(
    r"<[|\uff5c][^<>\s]{1,40}[|\uff5c]>|\[(/?INST|CLS|SEP|PAD|BOS|EOS)\]|</?(s|pad|bos|eos|sos|start|end"
    r"|image|img|answer|report|findings|impression|(start|end)_of_(turn|image)|extra_id_\d+)>"
    r"|\x1b\[[\d;]*m"  # a terminal's colours
)
_PREAMBLE = re.compile(
    r"\s*((sure|certainly|of course|okay)[,.!] +)?here(['\u2019]s| is| are) [^\n:]{0,150}(:|\n)",
    re.I,
)
_BULLET = re.compile(r"\s*(?:[-*+•] +|•)")
_NUMBER = re.compile(r"\s*\d{1,2}[.)] +")
_HEADING = re.compile(r"\s*#{1,6} +")
_RULE = re.compile(r"\s*(```\w*|[-*=]{3,}|\|[-:| ]+\|)\s*$")
_TABLE_ROW = re.compile(r"\s*\|.*\|\s*$")
# Runs of underscores and "[**…**]" are left alone: they stand for names in de-identified reports.
_EMPHASIS = re.compile(
    r"(?<!\[)\*\*(?!\])|```|(?<![\w*])\*(?=\w)([^*\n]{1,200})\*(?![\w*])"
    r"|(?<!\w)__(?=[^\W_])([^_\n]{1,200})(?<=\S)__(?!\w)|`([^`\n]{1,200})`"
)
_TITLE = (
    r"(?:findings?(?: and impressions?)?|impressions?|conclusions?|(?:final |radiology )?report)"
)
_SECTION = re.compile(
    rf"(?:^|(?<=[.!?:]))[ \t]*{_TITLE}[ \t]*(?::|\r?$)|\b(?-i:FINDINGS|IMPRESSION|Impression) ?:",
    re.I | re.M,
)
# Most reports have none of these, and need no closer look.
_SIGNS = re.compile(r"[<\[*#`:\n•|_]")


def strip_markup(text: str, prompt: str | None = None, *, keep_headers: bool = False) -> str:
    """The report in a language model's output. Text without markup is returned unchanged.

    This removes an echoed prompt, reasoning blocks, chat tokens, an opening such as "Here is the
    report:", Markdown, and headers such as "Findings:". The text under a header stays, and each
    item of a list becomes a sentence. Reasoning that never ends leaves an empty report.

    Give the `prompt` if it is known, so that an echo is found without a chat template around it.
    `keep_headers` is for references that have such headers themselves.

    >>> strip_markup("<think>Hm.</think>**Findings:**\\n- No edema\\n- Small effusion</s>")
    'No edema. Small effusion.'
    """
    return _strip(text, prompt, keep_headers)[0]


def find_markup(text: str, prompt: str | None = None) -> list[str]:
    """The kinds of markup that `strip_markup` would remove, such as "chat tokens"."""
    return _strip(text, prompt)[1]


def have_headers(reports: Sequence[str]) -> bool:
    """Whether most of these reports begin with a header such as "Findings:"."""
    return 2 * sum(bool(_SECTION.match(report)) for report in reports) > len(reports)


def is_instruction(text: str) -> bool:
    """Whether `text` begins as a request to a model does, and as no report does."""
    return bool(_INSTRUCTION.match(text)) or text.endswith("?")


def _strip(text: str, prompt: str | None, keep_headers: bool = False) -> tuple[str, list[str]]:
    kinds = []
    if prompt and prompt.strip():
        asked = _TOKENS.sub("", prompt).strip()
        before, echo, after = text.partition(asked) if asked else ("", "", "")
        if echo and not _TOKENS.sub("", before).strip():
            text, kinds = after, ["echoed prompts"]
    if kinds or _SIGNS.search(text) or _INSTRUCTION.match(text) or _BULLET.match(text):
        for kind, remove in _STEPS:
            if keep_headers and remove is _without_sections:
                continue
            if (shorter := remove(text)) != text:
                text = shorter
                kinds.append(kind)
    return (" ".join(text.split()) if kinds else text), list(dict.fromkeys(kinds))


def _without_turns(text: str) -> str:
    # The last turn is the answer, since earlier ones are examples; unless it was left empty.
    marks = list(_ANSWER_STARTS.finditer(text))
    if len(marks) > 1 and not _TOKENS.sub("", text[marks[-1].end() :]).strip():
        text = text[: marks.pop().start()]
    found = marks[-1] if marks else _INLINE_TURNS.match(text)
    return text[found.end() :] if found else text


def _without_instructions(text: str) -> str:
    start = 0
    while found := _INSTRUCTION.match(text, start):
        start = found.end()
    return text[start:]


def _without_reasoning(text: str) -> str:
    kept, start = [], 0
    for end in _THOUGHT_ENDS.finditer(text):
        # With no opening tag, the chat template opened the block in the prompt.
        if opening := _THOUGHT_STARTS.search(text, start, end.start()):
            kept.append(text[start : opening.start()])
        start = end.end()
    opening = _THOUGHT_STARTS.search(text, start)
    return " ".join([*kept, text[start : opening.start() if opening else None]])


def _without_preamble(text: str) -> str:
    return text[found.end() :] if (found := _PREAMBLE.match(text)) else text


def _without_markdown(text: str) -> str:
    lines = text.splitlines()
    marks = (_BULLET, _HEADING, _RULE, _TABLE_ROW)
    if not (_EMPHASIS.search(text) or any(mark.match(line) for line in lines for mark in marks)):
        return text
    blocks, is_open = [""], False
    for line in lines:
        if not line.strip() or _RULE.match(line):
            is_open = False
            continue
        marker = _BULLET.match(line) or _NUMBER.match(line) or _HEADING.match(line)
        words = line[marker.end() :] if marker else line
        words = _EMPHASIS.sub(lambda found: found[1] or found[2] or found[3] or "", words).strip()
        if _TABLE_ROW.match(line):
            words = ": ".join(cell.strip() for cell in words.strip("|").split("|"))
        # A line that begins in lower case, with no marker, goes on with a wrapped sentence.
        if is_open and not marker and line.lstrip()[0].islower():
            blocks[-1] += f" {words}"
        else:
            blocks.append(words)
        is_open = not _HEADING.match(line)
    return "\n".join(
        block if re.fullmatch(_TITLE, block, re.I) else _sentence(block) for block in blocks[1:]
    )


def _without_sections(text: str) -> str:
    *earlier, last = _SECTION.split(text)
    return " ".join([*map(_sentence, earlier), last])


def _sentence(text: str) -> str:
    text = text.rstrip().rstrip(",;")
    return text if not text or text[-1] in ".!?:" else f"{text}."


_STEPS: list[tuple[str, Callable[[str], str]]] = [
    ("echoed prompts", _without_turns),
    ("reasoning blocks", _without_reasoning),
    ("chat tokens", lambda text: _TOKENS.sub(" ", text)),
    ("echoed prompts", _without_instructions),
    ("preambles", _without_preamble),
    ("Markdown", _without_markdown),
    ("section headers", _without_sections),
]
