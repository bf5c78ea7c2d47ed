"""Which finding each description of a sentence belongs to.

Commas and conjunctions cut a sentence into parts. A description belongs to the finding of its own
part, or failing that to a neighbouring part's. Findings that are listed together then share what
only one of them was given, as in "atelectasis or scarring at the left base".
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from metrics.clinical.findings.phrases import Description, Mention, Sentence
from metrics.clinical.findings.vocabulary import (
    COMPARISON,
    TERMS,
    ZONES,
    is_device,
    lineage,
    zone_lineage,
)
from metrics.clinical.labelers.meaning.tokens import DENIALS, GONE, VERBS, Kind, Role
from metrics.clinical.labels import NEGATIVE, POSITIVE, UNCERTAIN

Statement = tuple[int, int, tuple[Any, ...]]
"""The first word, the one after the last, and the fields of a `Finding` up to its span."""

_PRESENCE = {POSITIVE: "present", NEGATIVE: "absent", UNCERTAIN: "uncertain"}
_LISTING = {Kind.COMMA, Kind.AND, Kind.OR}
_EXPLAINING = {Kind.LINK, Kind.HINT}
_JOINTS = _LISTING | _EXPLAINING | {Kind.WITH, Kind.WITHOUT, Kind.NO, Kind.BREAK, Kind.COLON}
_AFTER_NOUN = VERBS | {Kind.AT, Kind.OF, Kind.SEEN}
_CUES = DENIALS | GONE | {Kind.MAYBE, Kind.HINT, Kind.DENIED, Kind.DOUBTED, Kind.ABSENT}
_CUES |= {Kind.EXCLUDED, Kind.EXCLUDE, Kind.SEEN}
_SIZES = {Kind.LARGE, Kind.NORMAL, Kind.GROWN, Kind.BORDERLINE}
_DENYING = {"no", "not", "without", "nor", "neither", "little"}
_CHANGES = (
    "resolved",
    "better",
    "worse",
    "new",
    "moved",
    "stable",
)  # the first that is said counts
_PLACES = ("side", "zone")


@dataclass(slots=True)
class _Part:
    start: int
    """Its first token after the `joints`."""
    joints: list[Kind] = field(default_factory=list)
    kinds: list[Kind] = field(default_factory=list)
    owners: list["_Owner"] = field(default_factory=list)
    said: list[Description] = field(default_factory=list)


@dataclass(slots=True)
class _Owner:
    mention: Mention
    part: _Part
    groups: list[list[Description]] = field(default_factory=list)
    """Its own descriptions, with one group from each part that gave any."""
    shared: list[Description] = field(default_factory=list)

    def has(self, *aspects: str) -> list[Description]:
        return [
            each
            for group in (*self.groups, self.shared)
            for each in group
            if each.aspect in aspects
        ]


def statements(sentence: Sentence) -> list[Statement]:
    if not (sentence.mentions or sentence.descriptions):
        return []
    parts = _parts(sentence)
    owners = [owner for part in parts for owner in part.owners]
    unowned: list[Description] = []
    if sentence.descriptions:
        for index, part in enumerate(parts):
            if part.owners:
                _share_out(sentence, part)
            elif part.said and (owner := _neighbour(sentence, parts, index)):
                owner.groups.append(part.said)
            else:
                unowned += part.said
        _share(sentence, owners)
    found = [
        statement
        for owner in owners
        if owner.mention.value is not None
        for statement in _statements(sentence, owner)
    ]
    if sentence.descriptions and (comparison := _comparison(sentence, unowned, found)):
        found = sorted([*found, comparison], key=lambda statement: statement[0])
    return found


def _parts(sentence: Sentence) -> list[_Part]:
    parts = [part := _Part(0)]
    starts = [0]
    named = {mention.at: mention for mention in sentence.mentions}
    for at, token in enumerate(sentence.tokens):
        kind = token.kind
        if kind in _JOINTS:
            if part.kinds:
                parts.append(part := _Part(at))
                starts.append(sentence.spans[at][0])
            part.joints.append(kind)
            part.start = at + 1
            continue
        part.kinds.append(kind)
        # A part of the chest that is no finding is only a place.
        if token.labels and (kind is Kind.FINDING or named[at].value is not None):
            part.owners.append(_Owner(named[at], part))
    for each in sentence.descriptions:
        parts[bisect_right(starts, each.start) - 1].said.append(each)
    return parts


def _share_out(sentence: Sentence, part: _Part) -> None:
    """Within a part, a description leads up to a finding or else follows one."""
    groups: list[list[Description]] = [[] for _ in part.owners]
    for each in part.said:
        index = sum(owner.mention.end <= each.start for owner in part.owners[:-1])
        if index and not _leads_up_to(sentence, each, part.owners[index].mention):
            index -= 1
        groups[index].append(each)
    for owner, group in zip(part.owners, groups, strict=True):
        owner.groups.append(group)


def _leads_up_to(sentence: Sentence, each: Description, mention: Mention) -> bool:
    at = mention.at - 1
    while at >= 0 and sentence.spans[at][0] >= each.end:
        if sentence.tokens[at].kind in _AFTER_NOUN or sentence.tokens[at].kind is Kind.MAYBE:
            return False
        at -= 1
    return True


def _neighbour(sentence: Sentence, parts: Sequence[_Part], index: int) -> _Owner | None:
    """Whose descriptions those of a part with no finding are."""
    part = parts[index]
    if _has_subject(sentence, part):
        return None
    before = next((each for each in reversed(parts[:index]) if each.owners), None)
    after = next((each for each in parts[index + 1 :] if each.owners), None)
    if after and after.joints[-1] in (Kind.NO, Kind.WITHOUT):
        after = None
    if not before:
        return after.owners[0] if after else None
    # "… and small left and large right effusions", unlike "… in the left and right bases".
    is_open = before.kinds[-1] in (Kind.FINDING, Kind.STRUCTURE) or Kind.BREAK in part.joints
    is_bare = _AFTER_NOUN.isdisjoint(part.kinds) or Kind.BREAK in part.joints
    if after and is_open and is_bare and len(parts[index + 1].joints) == 1:
        is_aside = part.joints == parts[index + 1].joints == [Kind.COMMA]
        if not is_aside and parts[index + 1].joints[0] in _LISTING:
            return after.owners[0]
    if Kind.NO in part.joints or Kind.WITHOUT in part.joints:
        part.said[:] = [each for each in part.said if each.aspect in ("change", "compared")]
    return before.owners[-1]


def _has_subject(sentence: Sentence, part: _Part) -> bool:
    """As "the right lung is clear" and "stable mediastinum" have, and "it is larger" has not."""
    if any(each.aspect == "tip" for each in part.said):
        return False
    if Kind.FINE in part.kinds or Kind.NORMAL in part.kinds:
        return Kind.THING in part.kinds or Kind.STRUCTURE in part.kinds
    for at, kind in enumerate(part.kinds):
        if kind is Kind.AT or sentence.tokens[part.start + at].role is Role.IT:
            break
        if kind in (Kind.THING, Kind.STRUCTURE):
            is_compared = any(each.aspect == "change" for each in part.said)
            return is_compared or not VERBS.isdisjoint(part.kinds[at:])
    return False


def _share(sentence: Sentence, owners: Sequence[_Owner]) -> None:
    pairs = list(zip(owners, owners[1:], strict=False))
    for first, second in pairs:
        _lend(sentence, first, second)
    for first, second in reversed(pairs):
        _lend(sentence, second, first)


def _lend(sentence: Sentence, giver: _Owner, taker: _Owner) -> None:
    """Give a finding what its neighbour's descriptions also say of it."""
    one, other = giver.mention, taker.mention
    if (one.value == NEGATIVE) != (other.value == NEGATIVE):
        return
    is_forward = one.at < other.at
    low, high = sorted((one.at, other.at))
    between = {token.kind for token in sentence.tokens[low + 1 : high]}
    is_listed = between <= _LISTING | {Kind.WORD, Kind.DETAIL, Kind.GRADE, Kind.THE, Kind.THING}

    def outer(said: list[Description]) -> list[Description]:
        return [each for each in said if (each.start < one.end) == is_forward]

    if is_listed and not taker.has("change", "implied"):
        said = outer(giver.has("change", "implied"))
        if is_forward or Kind.IS not in giver.part.kinds:
            taker.shared += said
    if is_device(one.name) or is_device(other.name):
        return
    if TERMS[one.name].regions[:1] != TERMS[other.name].regions[:1]:
        return
    is_explained = not between.isdisjoint({*_EXPLAINING, Kind.MAYBE, Kind.OR, Kind.UNEXCLUDED})
    is_explained = is_explained or "xxxx" in sentence.words[one.end : other.start]
    if is_forward and is_explained and Kind.AND not in taker.part.joints:
        lent = giver.has(*_PLACES)
    elif between <= {Kind.AND, Kind.OR, Kind.WORD, Kind.WITH, Kind.COMMA}:
        if between - {Kind.WORD} == {Kind.COMMA}:
            return
        lent = giver.has(*_PLACES) if Kind.OR in between else outer(giver.has(*_PLACES))
        lent += [each for each in giver.shared if each.aspect in _PLACES]
    else:
        return
    if not taker.has("side"):
        own = {each.aspect for each in taker.has("zone")}
        taker.shared += [each for each in lent if each.aspect not in own]


def _statements(sentence: Sentence, owner: _Owner) -> Iterator[Statement]:
    """One statement, or one for each side in "a small left and a large right effusion"."""
    mention = owner.mention
    said = [each for group in owner.groups for each in group]
    start, end = _span(sentence, owner, said)
    presence = _PRESENCE[mention.value or NEGATIVE]
    if not (said or owner.shared):
        yield start, end, (mention.name, presence, None, (), None, None, None, False)
        return
    said = sorted(said) + owner.shared
    sided = [group for group in owner.groups if any(each.aspect == "side" for each in group)]
    if len(sided) == 2 and not is_device(mention.name):
        first, second = (_fields(sentence, mention, group) for group in sided)
        if {first[0], second[0]} == {"left", "right"} and any(
            one and other and one != other for one, other in zip(first[1:], second[1:], strict=True)
        ):
            for own, other in (sided, sided[::-1]):
                aspects = {each.aspect for each in own}
                rest = [each for each in said if each.aspect not in aspects and each not in other]
                yield start, end, (mention.name, presence, *_fields(sentence, mention, own + rest))
            return
    yield start, end, (mention.name, presence, *_fields(sentence, mention, said))


def _span(sentence: Sentence, owner: _Owner, said: Sequence[Description]) -> tuple[int, int]:
    """The finding's name, its own descriptions, and the cues in its part."""
    mention, part = owner.mention, owner.part
    start, end = mention.start, mention.end
    cues = _SIZES if sentence.tokens[mention.at].kind is Kind.STRUCTURE else set()
    if mention.value != POSITIVE:
        cues = cues | _CUES
    if cues:
        for at in range(part.start - bool(part.joints), part.start + len(part.kinds)):
            if sentence.tokens[at].kind in cues:
                start, end = min(start, sentence.spans[at][0]), max(end, sentence.spans[at][1])
    for each in said:
        if each.aspect != "compared":
            start, end = min(start, each.start), max(end, each.end)
    return start, min(end, len(sentence.words))


def _fields(sentence: Sentence, mention: Mention, said: Sequence[Description]) -> tuple[Any, ...]:
    """The side, zones, severity, size, change and misplacement."""
    term, device = TERMS[mention.name], is_device(mention.name)
    values: dict[str, list[Any]] = {}
    for each in said:
        if each.aspect == "tip":
            values.pop("zone", None)  # what came before is the tube's course
        if (value := _value(sentence, mention, each)) is not None:
            values.setdefault(each.aspect, []).append(value)
    sides = values.get("side", [])[: 1 if device else None] if term.sided else []
    side = None if not sides else sides[0] if len(set(sides)) == 1 else "bilateral"
    named = [zone for zone in values.get("zone", ()) if ZONES[zone].region in term.regions]
    wider = {above for zone in named for above in zone_lineage(zone)[1:]}
    zones = tuple(zone for zone in dict.fromkeys(named) if zone not in wider)
    size = values["size"][0] if "size" in values else None
    changes = values.get("change") or values.get("implied", ())
    change = next((each for each in _CHANGES if each in changes), None)
    if mention.value == NEGATIVE:
        gone = change == "resolved" or (change == "better" and not device)
        return side, zones, None, None, "resolved" if gone else change and "stable", False
    if device:
        change = change if change in (None, "new", "stable") else "moved"
        return side, zones, None, size, change, _is_misplaced(mention.name, zones, size, values)
    severity = values["severity"][0] if "severity" in values else None
    return side, zones, severity, size, "better" if change == "resolved" else change, False


def _value(sentence: Sentence, mention: Mention, each: Description) -> Any:
    """What a description says of this finding, if anything."""
    word = sentence.words[each.start]
    is_structure = sentence.tokens[mention.at].kind is Kind.STRUCTURE
    if each.aspect == "change":
        if _is_denied(sentence, each):
            return "stable"
        # "Increased markings" and "decreased volumes" compare with the normal.
        is_naming = is_structure or mention.start <= each.start < mention.end
        is_naming = is_naming or (each.start < mention.start and "opacity" in lineage(mention.name))
        if word in ("increased", "decreased", "diminished", "reduced") and is_naming:
            is_dated = any(other.aspect == "compared" for other in sentence.descriptions)
            if not is_dated and (word == "increased" or each.start >= mention.start):
                return None
    elif each.aspect == "severity":
        if is_structure and word == "large":
            return None
        for other in sentence.descriptions:  # "slightly larger" grades the change
            if other.start == each.end and other.aspect == "change" and word != "small":
                is_adverb = word.endswith("ly") or sentence.words[other.end - 1][-2:] != "ed"
                if is_adverb and other.value != "stable" and _value(sentence, mention, other):
                    return None
    elif (each.aspect == "implied" and mention.value == NEGATIVE) or (
        each.aspect == "position" and _is_denied(sentence, each)
    ):
        return None
    return each.value


def _is_denied(sentence: Sentence, each: Description) -> bool:
    for word in reversed(sentence.words[max(each.start - 4, 0) : each.start]):
        if word in _DENYING:
            return True
        if word in ("#comma", "and", "but", "with"):
            break
    return False


def _is_misplaced(
    name: str, zones: Sequence[str], distance: float | None, values: dict[str, list[Any]]
) -> bool:
    """By the report's own verdict, or failing that by where the tip is."""
    if verdicts := values.get("position"):
        return "wrong" in verdicts
    term = TERMS[name]
    if term.tip_mm and distance is not None:
        return not term.tip_mm[0] <= distance <= term.tip_mm[1]
    return any(zone in term.misplaced_in for zone in zones)


def _comparison(
    sentence: Sentence, unowned: Sequence[Description], found: Sequence[Statement]
) -> Statement | None:
    """A comparison with a prior study that none of the sentence's findings carries."""
    said = [each for each in sentence.descriptions if each.aspect == "compared"]
    if any(each.value == "unavailable" for each in said):
        return None
    changes = [
        each
        for each in unowned
        if each.aspect == "change"
        and (said or each.value == "stable" or _is_denied(sentence, each))
    ]
    if not changes and (not said or any(fields[6] for *_, fields in found)):
        return None
    told = ["stable" if _is_denied(sentence, each) else each.value for each in changes]
    start, end = (
        min(each.start for each in changes or said),
        max(each.end for each in changes or said),
    )
    if not found:
        start, end = 0, len(sentence.words)
    change = next((each for each in _CHANGES if each in told), None)
    return start, end, (COMPARISON, "present", None, (), None, None, change, False)
