"""A report becomes lower-case sentences, whatever its Markdown, lists, headers and line breaks."""

import re
from difflib import SequenceMatcher
from itertools import accumulate

from metrics.clinical.labelers.meaning.ratio import take_ratios

# Patterns that open with one set of characters are searched for several times as fast.
_MARKUP = re.compile(r"[*_`\"{}\[\]<](?:(?<=<)/?\w{1,12}>|(?<!<)[*_`\"{}\[\]]*)")
_BULLET = re.compile(r"\s*(?:[-+*•·▪●◦‣–—]+\s|[-•·▪●◦‣]|\(?\d{1,2}[.)](?!\d)|\(?[a-h]\)\s)\s*")
# A line that ends in one of these was wrapped in the middle of a sentence.
_UNFINISHED = re.compile(
    r"(?:[,/-]|\b(?:no|not|or|nor|and|of|the|an?|is|are|has|have|be|been|with|without|for|to|in|on"
    r"|any|may|cannot|pleural|pulmonary|focal|large|small|left|right|acute|definite|evidence))$"
)
_ANSWER = re.compile(r"(?:none|no|absent|negative|not (?:seen|present|identified))\.?")
_WRAPPED_WIDTH = 55
_LEAD_IN = re.compile(r"\b(?:no|not|negatives?|absent|without|ruled out|differential|possible)\b")
_REQUEST = re.compile(
    r"\b(?:history|hx|indications?|reason(?: for \w+(?: \w+)?)?|recommendations?|symptoms"
    r"|clinical (?:information|info|question|details|data|context)"
    r"|(?P<brief>comparisons?|technique)) ?:"
)
_SECTION_END = re.compile(r"\n\n|(?:^|(?<=[.\n]))[ a-z/]{2,30}:|\b(?:findings?|impression) ?:")
_SENTENCE_END = re.compile(r"[;!\n.](?!(?<=\.)\d)")
_STATEMENT_END = re.compile(r"\.(?!\d)|\n|$")
_ANSWERED = re.compile(
    r"\?\s*(?:(?:answer|a) ?: ?)?(?=(?:yes|no|none|absent|present)\b ?(?:[.,\n]|$))"
)
_SHORTENED = ("vs", "poss", "prob", "approx", "e.g", "i.e", "dr")
_SHORTHAND = re.compile(
    rf"\b(?:[rhe]/o|w/o|c/w|s/p|d/c|w/)|\b(?:{'|'.join(map(re.escape, _SHORTENED))}) ?\."
)
_NEXT_FIELD = re.compile(r"(:[^:,.\n]{1,40}),(?=[ a-z/]{2,30}:)")
_ASKED = re.compile(r"(?:^|(?<=[.\n:])) ?(?:is|are|does|do|can|any|what|has|did)\b[^.?\n]{0,200}\?")
_SIGNS = {
    **dict.fromkeys(",()", " #comma "),
    **dict.fromkeys(":=|", " #colon "),
    **dict.fromkeys("-\u2010\u2011#~<>\\%+", " "),
    **dict.fromkeys("'\u2019", ""),
    "/": " or ",
    "&": " and ",
}
_SIGN = re.compile(f"[{re.escape(''.join(_SIGNS))}]")
_DASH = re.compile(r" -+ |[–—]")
_WORD = re.compile(r"([a-z0-9]+(?:'[a-z]+|\.\d\w*)*|[,():=|/&–—])")
_AS_WRITTEN = {sign: word.strip() for sign, word in _SIGNS.items()} | dict.fromkeys("–—", "#comma")


def sentences(report: str) -> tuple[list[str], list[bool]]:
    """The sentences, and whether each cardiothoracic ratio that they give as a number is high.

    Words are separated by spaces, and commas and colons are the words `#comma` and `#colon`.
    """
    if "\n" in report or "\r" in report:
        report = _unwrapped(report)
    text = _MARKUP.sub(" ", report.lower())
    if ":" in text or "?" in text:
        text = _without_requests(re.sub(r"[^\S\n]+", " ", text))
    if "?" in text:
        text = _without_questions(text)
    text, ratios = take_ratios(text)
    if ":" in text:
        text = _NEXT_FIELD.sub(r"\1.", re.sub(r"(?<=\d):(?=\d)", "", text))
    text = text.replace("(-)", " no ").replace("(+)", " positive for ")
    if "/" in text or any(map(text.__contains__, _SHORTENED)):
        text = _SHORTHAND.sub(lambda found: re.sub("[/. ]", "", found[0]) + " ", text)
    if " -" in text or not text.isascii():
        text = _DASH.sub(",", text)
    text = _SIGN.sub(lambda found: _SIGNS[found[0]], text)
    return _SENTENCE_END.split(text), ratios


def offsets(report: str, words: list[str]) -> list[int]:
    """Where in a report each of its `sentences`' words is: word `i` spans items `2i` to `2i + 1`.

    A word that the layout has added or respelled takes the place of what stood there, if anything.
    """
    parts = _WORD.split(report.replace("İ", "I").lower())  # the one letter that `lower` lengthens
    edges = list(accumulate(map(len, parts)))
    if (written := parts[1::2]) == words:
        return edges
    written = list(map(_AS_WRITTEN.get, written, written))
    if len(written) == len(words) and "".join(written).replace("'", "") == "".join(words):
        return edges
    found: list[int] = []
    # From the end, since a finding that is also named in the history comes after it.
    matcher = SequenceMatcher(None, written[::-1], words[::-1])
    for how, first, last, start, end in reversed(matcher.get_opcodes()):
        low, high = 2 * (len(written) - last), 2 * (len(written) - first)
        if how == "equal":
            found += edges[low:high]
        else:
            found += [edges[low], edges[max(high - 1, low)]] * (end - start)
    return found


def _unwrapped(report: str) -> str:
    """One statement to a line: wrapped lines are joined, and so are a heading and its value."""
    parts: list[str] = []
    last = lead_in = ""
    for raw in report.splitlines():
        bullet = _BULLET.match(raw)
        line = _MARKUP.sub(" ", raw[bullet.end() :] if bullet else raw).strip(" \t|#")
        if not line:
            parts.append("\n" if not last.endswith(":") else "")
            last = last if last.endswith(":") else ""
            continue
        if _is_heading(raw.strip(), line):
            line += ":"
        elif 0 < len(last.split()) <= 3 and last[-1].isalpha() and _ANSWER.fullmatch(line.lower()):
            parts.append(":")
            last += ":"
        if last.endswith(":") and _LEAD_IN.search(last) and bullet:
            lead_in = last
        elif not bullet:
            lead_in = ""
        if lead_in and not last.endswith(":"):
            parts.append(f"\n{lead_in} ")
        else:
            parts.append(" " if _continues(last, line, bool(bullet)) else "\n")
        parts.append(line)
        last = line.lower()
    return "".join(parts)


def _is_heading(raw: str, line: str) -> bool:
    if ":" in line or line.endswith(".") or len(line.split()) > 4:
        return False
    return raw.startswith("#") or line.lower() in (
        "findings",
        "impression",
        "history",
        "indication",
    )


def _continues(last: str, line: str, bullet: bool) -> bool:
    if ":" in line[:30]:
        return False
    if last.endswith(":"):
        return True
    if bullet or last.endswith(".") or re.search(r"[:|] *no$", last[-20:]):
        return False
    capitalised = line[0].isupper() and not line[:2].isupper()
    return bool(_UNFINISHED.search(last[-20:])) or (len(last) >= _WRAPPED_WIDTH and not capitalised)


def _without_requests(text: str) -> str:
    """Drops the sections that say why the study was made, and not what it shows."""
    kept, start = [], 0
    while header := _REQUEST.search(text, start):
        kept.append(text[start : header.start()])
        end = (
            None if header["brief"] else _SECTION_END.search(text, header.end(), header.end() + 600)
        )
        end = end or _STATEMENT_END.search(text, header.end())
        start = end.start() if end else len(text)
    return "\n".join([*kept, text[start:]])


def _without_questions(text: str) -> str:
    """An answered question becomes a field, an open one is dropped, and "?edema" is a doubt."""
    text = re.sub(r"\b(?:question|q) ?:", "\n", text)
    text = re.sub(r"\b(?:is|are) there\b(?=[^.?\n]{0,80}\0)", "", _ANSWERED.sub("\0", text))
    text = _ASKED.sub("\n", text.replace("\0", ":"))
    return re.sub(r"(?<=\w)\?", " if any.", text).replace("?", " possible ")
