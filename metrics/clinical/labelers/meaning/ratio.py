"""A cardiothoracic ratio that is given as a number. Above one half, the heart is enlarged."""

import re

_LONGEST = 600  # characters in a statement, which keeps the time linear
_STATEMENT = re.compile(
    r"(?:[^.;\n]+|\.(?=\d|t\.|r\b| ratio)|(?<!\d)\.(?= \d)"  # 0.6, c.t.r., approx. 0.6
    r"|;(?= ?(?:it|now|today|(?:the )?(?:thoracic|chest) (?:width|diameter))\b))+"
)

_TENS = {"thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "seventy": 70, "eighty": 80}
_UNITS = ("", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_SPELLED = re.compile(rf"\b({'|'.join(_TENS)})(?:[ -]({'|'.join(_UNITS[1:])}))?\b")
_HALF = re.compile(r"\b(?:(?:one[ -]|a )?half|1[/:]2)\b")
_TWO_THIRDS = re.compile(r"\b(?:two[ -]thirds?|2/3)\b")
_LIMIT = re.compile(  # "normal < 0.5", which is no measurement
    r"\b(?:(?:upper )?limits? of normal|normal(?:ly)?|reference|uln|threshold|cut-?off)"
    r"(?:[ :=<≤]|\b(?:is|being|range|value|limit|of|up to|below|under|less than)\b)*"
    r"0?[.,]?(?:\d\d ?[-–] ?0?[.,]?)?50?\b%?"
)

_CHEST = r"(?:thora(?:x|cic)|chest)"
_WIDTH = r"(?: diameter| width)?"
_NAME = re.compile(
    r"\b(?:ctr|cti|c\.t\.r"
    rf"|ratio (?:of|between) (?:the )?(?:heart|cardiac)(?: \w+){{1,4}}? {_CHEST}"
    rf"|(?:c[/:.-]?t\.?|(?:cardio|cardiac|heart){_WIDTH}[ /:-]*(?:to[ -])?{_CHEST}{_WIDTH})"
    r" (?:ratio|index|quotient)s?)\b"
)
_LENGTH = r"\d{1,3}(?:[.,]\d+)?"
_VALUE = re.compile(
    rf"(?<![\w./])(?:(?P<heart>{_LENGTH}) ?(?:[cm]m)? ?"
    rf"(?:[/:]|(?:out )?of|over|to(?= \d+\S* ?[cm]m)) ?(?P<chest>{_LENGTH})"
    # R2Gen's cleaning deletes signs, and so writes 0.62 as 062, and 17/29 as 1729.
    r"|(?:0?[.,]|0)(?P<decimals>\d+)|(?P<fused>\d{4}|\d{6})"
    r"|(?P<percent>\d\d(?:[.,]\d+)?)(?! ?[cm]m\b|% \w*(?:pneumo|ptx)))"
    r"(?![./,]?\d|(?:th|st|nd|rd)\b| ?(?:year|month|day|hour|degree"
    r"|jan|feb|mar[c ]|apr|may|ju[nl]|aug|sep|oct|nov|dec[e ]))"
)
# Without the name: the heart's share of the chest, or the two widths.
_HEART = r"\b(?:heart|cardiac)\b(?:(?!\b(?:and|with|but)\b)[^\d,]){0,50}?"
_SHARE = re.compile(
    rf"{_HEART}(?:(\d\d) ?(?:%|percent)|0?\.(\d+))(?: \w+){{0,6}}? (?:trans)?{_CHEST}"
)
_WIDTHS = re.compile(
    rf"{_HEART}({_LENGTH}) ?[cm]m\b\D{{0,40}}?"
    rf"(?:{_CHEST}\D{{0,30}}|(?=\S+ ?[cm]m {_CHEST}))({_LENGTH}) ?[cm]m"
)

# What the words before or after a number say of it.
_OTHER_SUBJECT = re.compile(
    r"\b(?:(?<!compared )with|(?:and|but) (?:the|there|an?))\b(?! ratio| value)"
)
_DATE = re.compile(r"\b(?:from|since|on|dated) $")
_OLD = re.compile(
    r"\b(?:from|was|previous(?:ly)?|prior|formerly|versus|vs|compared)\b"
    r"(?!.*\b(?:to|now|today|current|is)\b)"
)
_THEN = re.compile(
    r"%?(?: [cm]m)? (?:before|previously|earlier|yesterday|last|in \d{4}"
    r"|on (?:the )?(?:prior|prev|last))(?! [\d.])"
)
_ABOVE = re.compile(
    r">|\b(?:above|over|beyond|exceed\w*|excess|(?:more|greater|larger|higher|wider) than)\b"
)
_NOT = re.compile(r"\b(?:no|not|never)\b|n't")
_JUDGED = re.compile(
    r"borderline|\b(?:within|is|still|considered) (?:\w+ )?normal|normal for|\bat the upper"
)


def take_ratios(text: str) -> tuple[str, list[bool]]:
    """Lower-case text without the name of each ratio that has a number, and whether each is high.

    The number then speaks in place of words such as "increased". The name stays where the report
    judges the number itself, as in "0.54, which is normal for an AP film".
    """
    if not _may_have_one(text):
        return text, []
    found: list[bool] = []

    def without_name(match: re.Match[str]) -> str:
        if len(match[0]) > _LONGEST or not _may_have_one(match[0]):
            return match[0]
        statement = _in_digits(_LIMIT.sub(" ", match[0]))
        if (is_high := _is_high(statement)) is None:
            return match[0]
        found.append(is_high)
        return statement if _JUDGED.search(statement) else _NAME.sub("it", statement)

    return _STATEMENT.sub(without_name, text), found


def _may_have_one(text: str) -> bool:
    """A quick test, since few reports do."""
    for name in ("ctr", "c.t.r", "cti ", " ratio", "index", "quotient"):
        if name in text:
            return True
    has_both = ("heart" in text or "cardiac" in text) and ("thora" in text or "chest" in text)
    measures = ("cm", "mm", "%", "percent", "half", "third", "0.")
    return has_both and any(map(text.__contains__, measures))


def _in_digits(text: str) -> str:
    text = _TWO_THIRDS.sub("67%", _HALF.sub("50%", text))
    return _SPELLED.sub(lambda found: str(_TENS[found[1]] + _UNITS.index(found[2] or "")), text)


def _is_high(statement: str) -> bool | None:
    """By the value of today, or failing that the last one given."""
    if name := _NAME.search(statement):
        values = _values(statement, name)
    elif share := _SHARE.search(statement):
        values = [(float(f"0.{share[1] or share[2]}"), share[0])]
    elif widths := _WIDTHS.search(statement):
        values = [(_divided(widths[1], widths[2]), "")]
    else:
        return None
    if not (values := [(ratio, before) for ratio, before in values if 0.25 <= ratio <= 0.9]):
        return None
    today = [each for each in values if not _OLD.search(each[1])] or values[-1:]
    ratio, before = min(today, key=lambda each: each[0] == 0.5)  # beside another, that is the limit
    if ratio == 0.5:
        return bool(_ABOVE.search(before)) and not _NOT.search(before)
    return ratio > 0.5


def _values(statement: str, name: re.Match[str]) -> list[tuple[float, str]]:
    """Each number that belongs to the name, as a ratio, with the words that lead up to it."""
    values, start = [], name.end()
    for match in _VALUE.finditer(statement):
        if match.end() <= name.start():
            if statement[match.end() : name.start()].strip(" %") in ("", "percent"):
                values.append((_ratio(match), ""))
            continue
        before, start = statement[start : match.start()], match.end()
        if _OTHER_SUBJECT.search(before):
            break
        if not ((match["heart"] or match["fused"]) and _DATE.search(before)):  # since 12/30
            values.append(
                (_ratio(match), "previously" if _THEN.match(statement, start) else before)
            )
    return values


def _ratio(match: re.Match[str]) -> float:
    if fused := match["fused"]:
        is_year = len(fused) == 4 and match.string.endswith("in ", 0, match.start())
        return 0 if is_year else _divided(fused[: len(fused) // 2], fused[len(fused) // 2 :])
    if match["decimals"]:
        return float(f"0.{match['decimals']}")
    return _divided(match["heart"] or match["percent"], match["chest"] or "100")


def _divided(part: str, whole: str) -> float:
    return float(part.replace(",", ".")) / (float(whole.replace(",", ".")) or 1)
