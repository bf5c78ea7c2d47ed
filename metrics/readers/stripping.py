"""The rules for each kind of markup. They are slow to compile, so `markup` imports them late."""

import ast
import html
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from metrics.readers.missing import observes, speaks_of_a_chest
from metrics.readers.nested import is_aside

_ESCAPE = re.compile(r"(?:\\\\?r)?\\\\?n|\\\\?t(?!ext|imes)|<0x0[AD]>|<nl?>|_x000D_")
_NEEDLESS = re.compile(r"[\ufeff\u200b\xad]|\\(?=[<>*_#])")
_HYPHEN = re.compile(r"[\u2010\u2011]| @-@ ")
_CODE_POINT = re.compile(r"\\u(?![dD][89a-fA-F])([0-9a-fA-F]{4})")
_ENTITY = re.compile(r"(?i:<br ?/?>)|&(?:lt|gt|amp|quot|apos|nbsp|#\d{2,4}|#x[0-9a-fA-F]{2,4});")

# Byte-level BPE and SentencePiece mark where a word starts, and CLIP where it ends.
_WORD_MARK = re.compile(r"Ġ|▁(?![\w▁]*\uff5c>)|</w>")
_JOINT = re.compile(r"(?<=\w) ?##(?=\w)|@@ | ?￭ ?")  # WordPiece's, subword-nmt's and OpenNMT's
_BYTE_TOKENS = re.compile(r"(?:<0x[0-9A-F]{2}>)+")
_BYTE_RUN = re.compile(r"[Â-ô][¡-¿\u0122-\u0143]+")
_HIDDEN_BYTES = {0x122 + n: byte for n, byte in enumerate([*range(0x80, 0xA1), 0xAD])}

_VERBS = "describe|generate|write|provide|analy[sz]e|interpret|summari[sz]e|list|draft|produce"
INSTRUCTION = re.compile(
    rf"\s*(<image>\s*)?((please |can you |could you )?({_VERBS}) (the|an?|this|these|all|any|it)\b"
    r"(?![^.\n]*caution)|you are (an?|the) |what (is|are|do|does) (?=[^.\n]*\?))"
    r"[^\n]*?([.?:!](\s+|$)|\n|$)",
    re.I,
)
_SPECIAL = r"<[|\uff5c][^<>\s]{1,40}[|\uff5c]?>|<\w{1,20}\|>|\[\|\w{1,20}\|\]"
_ANSWER_STARTS = re.compile(
    rf"(?:{_SPECIAL}|<start_of_turn>)\s*(?:assistant|model)\b:?|\[/INST\]"
    r"|<[|\uff5c](?i:assistant|bot|chatbot_token)[|\uff5c]>:?|(?<!PHYSICIAN )\bASSISTANT:"
    r"|### ?(?:Response|Assistant|Answer):|^(?:assistant|model)\r?$|^(?:[Aa]ssistant|AI):"
    r"|(?<=[.?!])assistant\r?$|\[\|assistant\|\]",
    re.M,
)
_QUESTION_STARTS = re.compile(
    rf"(?:{_SPECIAL}|<start_of_turn>)\s*user\b|<[|\uff5c][Uu]ser[|\uff5c]>|\[INST\]|\bUSER:"
    r"|### ?(?:Human|Instruction):|(?<=\n)(?:User|Human):"
)
_INLINE_TURNS = re.compile(r"\s*(?:user|human|question):.*?\b(?:assistant|answer):", re.I | re.S)

_THOUGHT = r"(?:\w+[:_])?(?:think|thought|reason|analysis|scratchpad|reflect|monologue)[a-z]*"
_THOUGHT_STARTS = re.compile(
    rf"[<◁][| ]?(?:(?:begin|start)_(?:of_)?)?{_THOUGHT}(?:_[a-z]+)?[| ]?[>▷]|<\|inner_prefix\|>"
    r"|\[(?:think|thinking|thought|reasoning)\]"
    r"|<unused94>|<\|channel\|?>(?:analysis|thought)"
    r"|<details[^<>]*>\s*<summary>\W*(?:think|thought|reason)|\A\s*Thinking\.\.\.\s*\n"
    r"|\A\s*(?-i:(?:assistant)?analysis(?=[A-Z]))",
    re.I,
)
_THOUGHT_ENDS = re.compile(
    rf"[<◁][| ]?(?:(?:/ ?|end_(?:of_)?){_THOUGHT}(?:_[a-z]+)?|{_THOUGHT}_end)[| ]?[>▷]"
    r"|<\|inner_suffix\|>"
    r"|\[/(?:think|thinking|thought|reasoning)\]"
    r"|<unused95>|<\|channel\|>final|<channel\|>|</details>"
    r"|\.\.\.done thinking\.|assistant ?final|\A\s*(?-i:final(?=[A-Z]))|\[BEGIN FINAL RESPONSE\]",
    re.I,
)
_ENCLOSED_THOUGHT = re.compile(
    r"```think\w*.*?```|<!--.*?-->|<(tool_call|tool_response)>.*?</\1>"
    rf"|\A\s*(?i:\({_THOUGHT}:[^()]*\)|\[{_THOUGHT}:[^\[\]]*\])"
    r"|\A[\s*_]*Thinking\.\.\.[\s*_]*\n(?:>[^\n]*\n)+"  # as chat sites show it
    r"|\A[\s*_]*(?:Thought|Reasoned) for (?:\d|a )[\w .]{0,20}[*_]*\r?\n",
    re.S,
)
# LLaVA-CoT's summary and caption are stages of its reasoning.
_STAGES = re.compile(r"<(SUMMARY|CAPTION)>.*?</\1>(?=.*<REASONING>)", re.S)


def _heading(words: str) -> str:
    """A pattern for these words on a line of their own, or before a colon."""
    return (
        rf"(?:^|(?<=[.!?] ))[ \t]*[#*_\[【 ]{{0,9}}(?:here (?:is|are) my )?(?:{words})"
        r"[*_\]】 ]{0,5}(?:[:\uff1a][*_]{0,3}|\r?$)"
    )


_REASONING = r"think(?:ing)?|thoughts?|(?:thought|thinking|reasoning) (?:process|steps)|rationale"
_REASONING += r"|(?:step.by.step )?reasoning|chain.of.thought|思考(?:过程)?|推理"
_REASONING += r"|(?:inner|internal) monologue|explanation"
_THOUGHT_HEADING = re.compile(_heading(_REASONING), re.I | re.M)
_ANALYSIS_HEADING = re.compile(_heading(r"(?:step.by.step )?analysis"), re.I | re.M)
_FINAL_HEADING = re.compile(
    _heading(r"final (?:answer|response|output)")
    + r"|\bthe final answer is:?|(?<=[.?]\n)#### (?=.*\.\s*\Z)",
    re.I | re.M,
)
_ANSWER_HEADING = re.compile(
    _heading(r"answer|response|output|solution|final report|回答|答案"), re.I | re.M
)
_REPORT_HEADING = re.compile(
    _heading(r"findings|impression|conclusion|(?:\w+ )?report"), re.I | re.M
)
_MUSING = re.compile(
    r"\s*(?:(?:okay|ok|alright|hmm+|so|first|got it),? )*(?:the user (?:wants|asks|is asking|has)"
    r"|(?:i|we) (?:need|have) to (?:analy|look|figure|write|describe|generate|produce|think)"
    r"|let(?: me|'s) (?:think|see|figure|tackle|reason|(?:work|go) through)|[#*_ ]*step 1\b)",
    re.I,
)

_COORDINATE = r" ?(?:\w+ ?[:=] ?)?-?(?:\d+(?:\.\d+)?|\.\d+) ?"
_BOX = rf"[\[{{]{_COORDINATE}(?:[, ]{_COORDINATE}){{3}}[\]}}]"
_NAMED_BOXES = rf"(?:\b(?:bbox|(?:bounding )?box)\w* ?[:=] ?)?\[?{_BOX}(?:[,;] ?{_BOX})*\]?"
_POINT = rf"\({_COORDINATE},{_COORDINATE}\)"
_BOXES = re.compile(
    r"<\|?(?:b?box|det|quad|points?|loc|coords?)(?:_start)?\|?>[\d\s.,;()\[\]]*<\D[^<>]*>"
    r"|\{?(?:<(?:[xy]_?|loc_?|seg_?|bin_|patch_index_)\d+>|(?:<\d+>){4}(?:\|<\d+>)?|<delim>)+\}?"
    rf"|\({_NAMED_BOXES}\)|{_NAMED_BOXES}"
    rf"|\[?{_POINT}, ?{_POINT}\]?|\[SEG\]"
    r"|(?<=[\w.] )\[\d{1,2}\]|【\d[^】]*】|\[cite[^\]]*\]"  # citations
    # Four small whole numbers in round brackets are ribs.
    rf"|\((?=[^)]{{0,40}}(?:\d\.\d|[2-9]\d|\d{{3}})){_COORDINATE}(?:,{_COORDINATE}){{3}}\)"
)
_GROUNDING_TAG = re.compile(
    r"<\|?/?(?:obj|object|object_ref|ref|phrase|grounding|b?box|points?|delimiter_of_multi_objects)"
    r"(?:_start|_end)?(?: [^<>]*)?/?\|?>"
)

_MARKS = "s|pad|bos|eos|sos|eot|cls|sep|start|end|stop|image|img|answer|report|findings|impression"
_END = r"(?i:</s>|<(?:eos|end|stop)>|<\|(?:endoftext|end_of_text|im_end|eot_id)\|>|\bendseq\b)"
RUNS_ON = re.compile(rf"(?:<[\w|]+>)?[^<]+\.\s*(?:{_END}\s*)+(\w[^<]*)")
"""Words after a text's only end mark, which may be its next sentence or a failure to stop."""
_TOKENS = re.compile(
    rf"{_END}(?:\s*<unk>)+\s*\Z|\[end of text\]"
    rf"|{_SPECIAL}|(?i:</?(?:{_MARKS}|(?:start|end)_?(?:of_?)?[a-z]+|(?:extra_id_|unused)\d+)>)"
    r"|\[(?:/?INST|CLS|SEP|PAD|BOS|EOS|SOS|DEC|START|END|END FINAL RESPONSE)\]|<</?SYS>>"
    r"|(?i:\b(?:(?:start|end)_?(?:of_?)?(?:seq|token)|xx[be]os)\b|\A\s*[bs]os\b|\beos[ .]*\Z)"
    r"|\x1b\[[\d;]*m"  # a terminal's colours
)
# Any token at either end of a text is a model's own, unless it stands for a word.
_WORD = r"(?i:\w*(?:unk|name|date|time|num|redact|person|patient|doctor|xxxx))"
_TOKEN = rf"<(?!{_WORD})[A-Za-z][\w-]{{1,30}}>|\[(?!{_WORD})[A-Z][A-Z_-]{{1,12}}\]|_(?:START|END)_"
_OUTER_TOKENS = re.compile(
    rf"\A(?:\s*(?:{_TOKEN}))+|(?:(?:{_TOKEN})\s*){{1,9}}\Z|(?<=\.)(?: +pad)+\s*\Z"
    r"|(?is:\A\s*start (?=.*\. end\W*\Z)|(?<=\. )end[ .]*\Z)"
)
_INLINE_TAGS = rf"[abiup]|em|strong|span|div|h\d|{_MARKS}"
_CLOSING_TAG = re.compile(r"</([A-Za-z][\w:-]*)>")
_LATEX = re.compile(
    r"\$*\\(?:boxed|textbf|textit|emph|(?:sub)?section\*?)\{(?:\\text\{([^{}]*)\}|([^{}]*))\}\$*"
)

_FENCE = re.compile(r"""(?:```\w*|\A[^\n{}"]{1,150}:(?=\s*\{\s*"))\s*([\[{].*?)(?:```|\Z)""", re.S)
_LITERAL = re.compile(r"""\s*(?:json\s*)?((?:[\[{(]\s*)+["'].*|b?'.*'|".*")\s*\Z""", re.S)
# Of an object's fields, the first of these groups that it has is the report.
_FIELDS = (
    r"(final_|radiology_|generated_)?report(_text)?",
    r"findings?|impressions?|conclusion",
    r"(final_)?answer|response|output|prediction|(generated_)?text|content|caption|description"
    r"|sentence|phrase",
    r"label",
    r"(?!think|thought|reason|indication|comparison|technique|history|confidence).*",
)

_PREAMBLE = re.compile(
    r"\s*((sure|certainly|of course|okay|absolutely)[,.!]\s+"
    r"|(based on|i'm not|i am not) [^\n:.,]{0,80}, (but )?)?"
    r"((here(['\u2019]s| is| are)|below (is|are)|the following is)\b"
    r"(?=[^\n:.]*(report|finding|reading|analysis|descri|interpret|impression|summary|x-ray))"
    r"[^\n:.]{0,150}(:|\.\s|\n))|\s*(sure|certainly|of course|absolutely)[.!]\s"
    r"|\s*thank(s| you) for [^\n.!,]{0,60}[.!]\s",
    re.I,
)
_SIGN_OFF = re.compile(
    r"(?:^|(?<=[.!?] ))[#*_( ]*(?:(?:important )?disclaimer\b[*_]*:|(?:please )?let me know if"
    r"|i hope (?:this|that) helps|(?:would you like|do you want) (?:me|an?|more)\b|feel free to"
    r"|if you(?:['\u2019]d| would)? (?:like|want),"
    r"|confidence(?: score| level)?[*_]*:(?=[*_ ]*[\w.%]+\W*$)"
    r"|(?:note: )?this \w+ (?:is|was) (?:ai.|generated by (?:an )?ai)).*"
    r"|^[#*_ -]*end of (?:the )?report\W*\Z",
    re.I | re.M,
)
_SENTENCE = re.compile(r"[^.!?\n]+[.!?]*[*_]*")
_DISCLAIMER = re.compile(
    r"medical advice|\b(?:am|['\u2019]m|as) (?:an ai|not an? (?:doctor|radiologist|medical))\b"
    r"|\bconsult (?:with )?(?:an?|your) (?:\w+ )?"
    r"(?:doctor|physician|radiologist|professional|health)",
    re.I,
)
# What no rule could take apart, and what it is.
LEFT_OVER = {
    "reasoning with no mark where it ends": re.compile(
        rf"{_MUSING.pattern}|[>\s]*(?:{_REASONING})(?:[.:]|\s*\n)|thought (?-i:[A-Z])", re.I | re.M
    ),
    "a prompt with no mark where it ends": re.compile(r"\s*(?:user|human|system):", re.I),
    "data in place of prose": re.compile(
        r"""\s*(?:\[\s*["'{]|\{\s*[\\"'\w]|[\w.]+\((?:\w+=|b?["'])|content=["'])"""
    ),
    "a quotation that may be reasoning": re.compile(r"\s*> +[A-Za-z]"),
    "words joined by marks in place of spaces": re.compile(r"(?:[A-Za-z0-9.,-]+(?:[|_]|%20)){5}"),
    "unknown special tokens": re.compile(r".*?(?:<\||\|>|◁\S+▷|</\w+>|\[/\w+\]|【思考)", re.S),
}
_BULLET = re.compile(r"\s*(?:[-*+•] +|•)")
_NUMBER = re.compile(r"\s*\d{1,2}[.)] +")
_HEADING = re.compile(r"\s*#{1,6} +")
_BANNER = re.compile(
    r"^(?:\[\[ ##|={2,}|-{3,}) ?(\w[\w ]{0,30}?) ?(?:## \]\]|={2,}|-{3,})\r?$", re.M
)
_QUOTATION = re.compile(r"\s*(?:>(?: [^\n]*)?(?:\r?\n|\Z))+\s*")
_RULE = re.compile(r"\s*(```\w*|[-*=]{3,}|\|[-:| ]+\|)\s*$")
_TABLE_ROW = re.compile(r"\s*\|.*\|\s*$")
# Runs of underscores and "[**…**]" are left alone: they stand for names in de-identified reports.
_EMPHASIS = re.compile(
    r"(?<!\[)\*\*(?!\])|```|(?<![\w*])\*(?=\w)([^*\n]{1,200})\*(?![\w*])"
    r"|(?<!\w)__(?=[^\W_])([^_\n]{1,200})(?<=\S)__(?!\w)|`([^`\n]{1,200})`"
    r"|[\u2600-\u27bf\ufe0f\u200d\U0001f300-\U0001faff]"  # emoji
)
_TITLE = (
    r"(?:findings?(?: and impressions?)?|impressions?|conclusions?|answer|response"
    r"|(?:a )?(?:(?:final|radiology|generated|chest|x-ray) ){0,3}report|output|caption|prediction)"
)
SECTION = re.compile(
    rf"(?:^|(?<=[.!?:]))[ \t]*{_TITLE}[ \t]*(?::|\r?$)|\b(?-i:FINDINGS|IMPRESSION|Impression) ?:",
    re.I | re.M,
)


def after_prompt(text: str, prompt: str) -> str:
    asked = _TOKENS.sub("", prompt).strip()
    before, echo, after = text.partition(asked) if asked else ("", "", "")
    return after if echo and not _TOKENS.sub("", before).strip() else text


def _cut(pattern: re.Pattern[str], text: str) -> str:
    """Each match gives way to a space, but leaves none before the punctuation that follows it."""
    marked, count = pattern.subn("\0", text)
    if not count:
        return text
    return re.sub(r"(?<![ \0]) *\0[ \0]*(?<=\0)(?=[.,;:)])", "", marked).replace("\0", " ")


def _without_escapes(text: str) -> str:
    text = _HYPHEN.sub("-", _NEEDLESS.sub("", text))
    return _CODE_POINT.sub(lambda found: chr(int(found[1], 16)), _ESCAPE.sub("\n", text))


def _without_entities(text: str) -> str:
    return _ENTITY.sub(lambda found: "\n" if "<" in found[0] else html.unescape(found[0]), text)


def _without_pieces(text: str) -> str:
    if re.match(r"""\[["'][^ ]+, """, text):  # a list of tokens, which is first joined
        return text
    marks = len(_WORD_MARK.findall(text))
    # Where words are marked throughout, a space only divides the pieces of one.
    if marks and (_WORD_MARK.match(text) or 3 * marks >= text.count(" ")):
        text = _BYTE_RUN.sub(_from_bytes, text.replace(" ", ""))
    text = _BYTE_TOKENS.sub(_from_byte_tokens, text)
    return _JOINT.sub("", _WORD_MARK.sub(" ", text).replace("Ċ", "\n"))


def _from_bytes(found: re.Match[str]) -> str:
    return found[0].translate(_HIDDEN_BYTES).encode("latin-1").decode(errors="ignore")


def _from_byte_tokens(found: re.Match[str]) -> str:
    return bytes.fromhex(re.sub("<0x|>", "", found[0])).decode(errors="ignore")


def _without_turns(text: str) -> str:
    # The last turn is the answer, since earlier ones are examples; unless it was left empty.
    marks = list(_ANSWER_STARTS.finditer(text))
    if len(marks) > 1 and not _TOKENS.sub("", text[marks[-1].end() :]).strip():
        text = text[: marks.pop().start()]
    found = marks[-1] if marks else _INLINE_TURNS.match(text)
    # A model that fails to stop goes on to write the user's next turn.
    return _QUESTION_STARTS.split(text[found.end() :] if found else text)[0]


def _without_instructions(text: str) -> str:
    start = 0
    while found := INSTRUCTION.match(text, start):
        start = found.end()
    return text[start:]


def _without_reasoning(text: str) -> str:
    text = _ENCLOSED_THOUGHT.sub(" ", _STAGES.sub(" ", text))
    kept, start = [], 0
    for end in _THOUGHT_ENDS.finditer(text):
        # With no opening tag, the chat template opened the block in the prompt.
        if opening := _THOUGHT_STARTS.search(text, start, end.start()):
            kept.append(text[start : opening.start()])
        start = end.end()
    opening = _THOUGHT_STARTS.search(text, start)
    text = " ".join([*kept, text[start : opening.start() if opening else None]])
    before, tag, answer = text.partition("<answer>")
    return tag + answer if tag and _TOKENS.sub("", before).strip() else text


def _without_headed_reasoning(text: str) -> str:
    if finals := list(_FINAL_HEADING.finditer(text)):
        text = text[finals[-1].end() :]
    thought = _THOUGHT_HEADING.search(text)
    if (
        thought
        and text[: thought.start()].strip()
        and not _ANSWER_HEADING.search(text, thought.end())
    ):
        if _THOUGHT_HEADING.search(text, thought.end()):  # each finding has its own
            return text
        # Reasoning after the answer lasts until the next section of the report.
        section = _REPORT_HEADING.search(text, thought.end())
        text = text[: thought.start()] + (text[section.start() :] if section else "")
    elif opening := thought or _ANALYSIS_HEADING.match(text) or _MUSING.match(text):
        if answers := list(_ANSWER_HEADING.finditer(text, opening.end())):
            return text[answers[-1].end() :]
        # An analysis that is followed by no answer is the report itself.
        section = _REPORT_HEADING.search(text, opening.end())
        if section and opening.re is not _ANALYSIS_HEADING:
            return text[section.start() :]
    return text


def _without_grounding(text: str) -> str:
    if not re.search(r"[<\[{]|\( ?\.?\d", text):
        return text
    return _cut(_GROUNDING_TAG, _cut(_BOXES, text))


def _without_tokens(text: str) -> str:
    text = _LATEX.sub(lambda found: found[1] or found[2] or "", text).replace("<li>", "\n- ")
    # A tag that is closed is markup whatever its name, while <unk> and <DATE> stand for words.
    for name in dict.fromkeys(_CLOSING_TAG.findall(text)):
        # Before untagged text, an unknown block may as well be reasoning, so `left_over` names it.
        is_block = re.match(rf"(?s)\s*<{name}>(?:(?!</{name}>).)*</{name}>\s*\w", text)
        if is_block and not re.fullmatch(_INLINE_TAGS, name, re.I):
            return _cut(_TOKENS, text)
        text = _cut(re.compile(rf"</?{name}(?: [^<>]*)?>"), text)
    text = _cut(_TOKENS, text)
    return text if "[/" in text else _cut(_OUTER_TOKENS, text)


def _without_json(text: str) -> str:
    fenced = _FENCE.search(text)
    if not (found := _LITERAL.match(fenced[1] if fenced else text)):
        return text
    literal = found[1].strip()
    if literal.startswith("["):  # NumPy prints no commas
        literal = re.sub(r"""(?<=\.['"])\s+(?=['"])""", ", ", literal)
    # An answer that met the limit on length lacks its end.
    for end in ("", "}", '"}', '"]', '"]}', '"}}', '"}]', '"}]}'):
        for parse in (json.JSONDecoder(strict=False).decode, ast.literal_eval):
            with (
                suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
                warnings.catch_warnings(action="ignore"),
            ):
                parts = _prose(parse(literal + end))
                are_tokens = len(parts) == 1 or "." in parts
                prose = (
                    _without_pieces(" ".join(parts))
                    if are_tokens
                    else "\n".join(map(_sentence, parts))
                )
                return prose.encode(errors="ignore").decode()
    return text


def _prose(value: Any) -> list[str]:
    """The texts in a parsed answer. Raises ValueError for classes, numbers or an error."""
    if isinstance(value, str | bytes):
        return [value if isinstance(value, str) else value.decode()]
    if isinstance(value, list | tuple):
        return [text for item in value for text in _prose(item)]
    if value is None:
        return []
    if not isinstance(value, dict) or value.get("error"):
        raise ValueError(value)
    if is_aside(value) or value.get("role") in ("system", "user"):
        return []
    fields = {re.sub(r"\W+", "_", str(key).lower()): item for key, item in value.items()}
    for group in _FIELDS:
        if keys := [key for key in fields if re.fullmatch(group, key)]:
            # In {"pneumothorax": "None"}, the key is part of what is said.
            return [
                f"{key.replace('_', ' ')}: {text}"
                if group is _FIELDS[-1] and len(text.split()) < 3
                else text
                for key in keys
                for text in _prose(fields[key])
            ]
    return []


def _without_preamble(text: str) -> str:
    return text[found.end() :] if (found := _PREAMBLE.match(text)) else text


def _without_sign_offs(text: str) -> str:
    def kept(sentence: re.Match[str]) -> str:
        is_caveat = _DISCLAIMER.search(sentence[0]) and not speaks_of_a_chest(sentence[0])
        return "" if is_caveat else sentence[0]

    text = _SIGN_OFF.sub("", text)
    # A refusal stays whole, so that it is known for one.
    has_caveats = _DISCLAIMER.search(text) and observes(text.lower())
    return _SENTENCE.sub(kept, text) if has_caveats else text


def _without_frames(text: str) -> str:
    """A banner such as "=== Report ===" becomes a heading, and a text quoted whole is unquoted."""
    if _QUOTATION.fullmatch(text):
        text = re.sub(r"(?m)^\s*> ?", "", text)
    return _BANNER.sub(lambda found: "" if found[1] == "completed" else f"{found[1]}:", text)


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
    *earlier, last = SECTION.split(text)
    return " ".join([*map(_sentence, earlier), last])


def _sentence(text: str) -> str:
    text = text.rstrip().rstrip(",;")
    return text if not text or text[-1] in ".!?:" else f"{text}."


STEPS: list[tuple[str, Callable[[str], str]]] = [
    ("escapes", _without_escapes),
    ("HTML", _without_entities),
    ("tokenizer marks", _without_pieces),
    ("echoed prompts", _without_turns),
    ("reasoning blocks", _without_reasoning),
    ("JSON", _without_json),
    ("grounding", _without_grounding),
    ("chat tokens", _without_tokens),
    ("echoed prompts", _without_instructions),
    ("Markdown", _without_frames),
    ("reasoning blocks", _without_headed_reasoning),
    ("preambles", _without_preamble),
    ("JSON", _without_json),  # which any of the above may have stood around
    ("sign-offs", _without_sign_offs),
    ("Markdown", _without_markdown),
    ("section headers", _without_sections),
]
