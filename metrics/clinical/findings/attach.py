"""Which finding each description of a sentence belongs to.

Commas and conjunctions cut a sentence into parts. A description belongs to the finding of its own
part, or failing that to a neighbouring part's. Findings that are listed together then share what
only one of them was given, as in "atelectasis or scarring at the left base".
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from metrics.clinical.findings.phrases import SIZES, Description, Mention, Sentence
from metrics.clinical.findings.vocabulary import (
    COMPARISON,
    TERMS,
    ZONES,
    is_device,
    lineage,
    zone_lineage,
)
from metrics.clinical.labelers.meaning.tokens import DENIALS, GONE, PLAIN, VERBS, Kind, Role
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
_DENYING = {"no", "not", "without", "nor", "neither", "little"}
_CHANGES = (
    "resolved",
    "better",
    "worse",
    "new",
    "moved",
    "stable",
)  # the first that is said counts
_OTHER_THAN = {"than", "compared", "relative"}
_FROM_LANDMARK = {"above", "from", "below", "proximal", "superior", "cranial", "cephalad", "short"}
_ALSO_OF_NORMAL = {"increased", "decreased", "diminished", "reduced"}
_SIDES = ("left", "right")
_PLACES = ("side", "paired", "zone")
_TIMES = ("change", "implied")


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
    if len(part.owners) == 1:
        part.owners[0].groups.append(part.said)
        return
    groups: list[list[Description]] = [[] for _ in part.owners]
    described = {word for each in part.said for word in range(each.start, each.end)}
    for each in part.said:
        index = sum(owner.mention.end <= each.start for owner in part.owners[:-1])
        if index:
            last, following = part.owners[index - 1].mention, part.owners[index].mention
            is_adjoined = described.issuperset(range(last.end, each.start))
            is_apart = len(set(range(each.end, following.start)) - described) > 1
            index -= (is_adjoined and is_apart) or not _leads_up_to(sentence, each, following)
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
    # "In the mid and lower lung" goes on with a place.
    goes_on = index > 0 and all(
        any(each.aspect in _PLACES and edge in (each.start, each.end) for each in side.said)
        for side, edge in (
            (parts[index - 1], sentence.spans[part.start - 1][0]),
            (part, sentence.spans[part.start - 1][1]),
        )
    )
    if not goes_on and _has_subject(sentence, part):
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
    pairs = list(pairwise(owners))
    for first, second in pairs:
        _lend(sentence, first, second)
    for first, second in reversed(pairs):
        _lend(sentence, second, first)


def _lend(sentence: Sentence, giver: _Owner, taker: _Owner) -> None:
    """Give a finding what its neighbour's descriptions also say of it."""
    one, other = giver.mention, taker.mention
    said = giver.has(*_PLACES, "severity", *_TIMES)
    if not said or (one.value == NEGATIVE) != (other.value == NEGATIVE):
        return
    is_forward = one.at < other.at
    low, high = sorted((one.at, other.at))
    between = {token.kind for token in sentence.tokens[low + 1 : high]}
    joints = between & _JOINTS
    # What stands outside a list may be said of all of it, and what stands inside is not.
    outer = [each for each in said if (each.start < one.end) == is_forward]
    lent: list[Description] = []
    if joints <= _LISTING and between.isdisjoint(VERBS) and not taker.has(*_TIMES):
        # "Stable A and B", and "A and B are stable", but not "A, and B is stable".
        is_plural = Kind.IS not in giver.part.kinds and Kind.COMMA not in joints
        if (
            (is_forward and (other.value == NEGATIVE or _is_bare(taker)))
            or (not is_forward and (is_plural or giver.shared))
            or (not is_forward and Kind.ARE in giver.part.kinds)
        ):
            lent += [each for each in outer if each.aspect in _TIMES]
    if _are_alike(one.name, other.name) and not taker.has("side", "paired"):
        places = [each for each in said if each.aspect in _PLACES]
        first, second = (giver, taker) if is_forward else (taker, giver)
        if (is_forward or not taker.has("zone")) and _explains(sentence, first, second, between):
            lent += places
        elif Kind.OR in joints and joints <= _LISTING:
            lent += [each for each in outer if each.aspect not in _TIMES]
            lent += places if is_forward else []
        elif joints and joints <= {Kind.AND, Kind.WITH} and not TERMS[other.name].diffuse:
            if _is_bare(taker if is_forward else giver) and not taker.has("zone"):
                lent += [each for each in places if each in outer or Kind.WITH in joints]
    own = {each.aspect for each in taker.has("zone", "severity")}
    taker.shared += [each for each in lent if each.aspect not in own]


def _is_bare(owner: _Owner) -> bool:
    """Whether no place or severity of its own leads up to a finding."""
    said = owner.has(*_PLACES, "severity")
    return all(each.start >= owner.mention.end or each in owner.shared for each in said)


def _are_alike(one: str, other: str) -> bool:
    """Whether two findings can lie in one place."""
    regions = TERMS[one].regions[:1] == TERMS[other].regions[:1]
    return regions and not is_device(one) and not is_device(other)


def _explains(sentence: Sentence, first: _Owner, second: _Owner, between: set[Kind]) -> bool:
    """As the second finding does in "an opacity at the base, which may be pneumonia"."""
    if second.has("adjacent") or between.isdisjoint(_JOINTS) or between & _EXPLAINING:
        return True
    if Kind.AND in second.part.joints or TERMS[second.mention.name].diffuse:
        return False
    # The anonymiser of IU-Xray took "likely" for a name.
    is_hidden = "xxxx" in sentence.words[first.mention.end : second.mention.start]
    return is_hidden or second.mention.value == UNCERTAIN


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
    sided = [group for group in owner.groups if any(each.value in _SIDES for each in group)]
    if len(sided) == 2 and not is_device(mention.name):
        first, second = (_fields(sentence, mention, group) for group in sided)
        if {first[0], second[0]} == {"left", "right"} and any(
            one and other and one != other for one, other in zip(first[1:], second[1:], strict=True)
        ):
            for own, other in (sided, sided[::-1]):
                aspects = {each.aspect for each in own}
                common = [each for each in said if each not in other or each.start >= mention.end]
                if other[0].start >= mention.end:  # all that follows is of the other side
                    common = [each for each in said if each not in other]
                rest = [each for each in common if each.aspect not in aspects]
                one = replace(mention, value=_on_one_side(sentence, mention, own, other))
                presence = _PRESENCE[one.value or NEGATIVE]
                yield start, end, (one.name, presence, *_fields(sentence, one, own + rest))
            return
    yield start, end, (mention.name, presence, *_fields(sentence, mention, said))


def _on_one_side(
    sentence: Sentence, mention: Mention, own: Sequence[Description], other: Sequence[Description]
) -> float | None:
    """The labeler gives one value to "the right effusion is larger and the left has resolved"."""
    if _change(sentence, own) == "resolved" and PLAIN[Kind.PARTLY] not in sentence.tokens:
        return NEGATIVE
    return POSITIVE if _change(sentence, other) == "resolved" else mention.value


def _span(sentence: Sentence, owner: _Owner, said: Sequence[Description]) -> tuple[int, int]:
    """The finding's name, its own descriptions, and the cues in its part."""
    mention, part = owner.mention, owner.part
    start, end = mention.start, mention.end
    cues = SIZES if sentence.tokens[mention.at].kind is Kind.STRUCTURE else set()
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
        if each.aspect == "tip" and any(o.aspect == "zone" and o > each for o in said):
            values.pop("zone", None)  # what came before is the tube's course
        if _holds(sentence, mention, each):
            values.setdefault(each.aspect, []).append(each if each.aspect in _TIMES else each.value)
    sides = values.get("side", [])[:1] if device else values.get("side") or values.get("paired")
    side = (sides[0] if len(set(sides)) == 1 else "bilateral") if sides and term.sided else None
    named = [zone for zone in values.get("zone", ()) if ZONES[zone].region in term.regions]
    wider = {above for zone in named for above in zone_lineage(zone)[1:]}
    zones = tuple(zone for zone in dict.fromkeys(named) if zone not in wider)
    severity = values["severity"][0] if "severity" in values and not device else None
    size = values["size"][0] if "size" in values else None
    changes = values.get("change") or values.get("implied")
    change = _change(sentence, changes) if changes else None
    if mention.value == NEGATIVE:
        gone = change == "resolved" or (change == "better" and not device)
        return side, zones, severity, None, "resolved" if gone else change and "stable", False
    if device:
        change = change if change in (None, "new", "stable") else "moved"
        return side, zones, None, size, change, _is_misplaced(mention.name, zones, size, values)
    return side, zones, severity, size, "better" if change == "resolved" else change, False


def _holds(sentence: Sentence, mention: Mention, each: Description) -> bool:
    """Whether a description says of this finding what it usually does."""
    words = sentence.words
    if each.aspect == "severity":
        return _is_severity(sentence, mention, each)
    if each.aspect == "change":
        return _is_change(sentence, mention, each)
    if each.aspect == "side":  # higher than the left
        return _OTHER_THAN.isdisjoint(words[max(each.start - 3, 0) : each.start])
    if each.aspect == "paired":  # the lungs show a nodule
        is_subject = words[each.start] == "lung" and each.start < mention.start
        return not is_subject or TERMS[mention.name].diffuse
    if each.aspect == "size" and is_device(mention.name):
        return not _FROM_LANDMARK.isdisjoint(words[each.end : each.end + 1])
    if each.aspect == "position":
        return not _is_denied(sentence, each)
    return each.aspect != "implied" or mention.value != NEGATIVE


def _is_change(sentence: Sentence, mention: Mention, each: Description) -> bool:
    """Not in "increased markings" or "decreased volumes", which compare with the normal."""
    word = sentence.words[each.start]
    if word not in _ALSO_OF_NORMAL or any(o.aspect == "compared" for o in sentence.descriptions):
        return True
    if word == "increased" and each.start < mention.start:
        if "opacity" in lineage(mention.name) and sentence.words[each.end] != "in":
            return False
    is_structure = sentence.tokens[mention.at].kind is Kind.STRUCTURE
    is_structure |= mention.name == "interstitial markings" and word == "increased"
    is_growth = sentence.words[each.end : each.end + 1] == ["in"] or mention.name == "cardiomegaly"
    return not (mention.start <= each.start < mention.end or (is_structure and not is_growth))


def _is_severity(sentence: Sentence, mention: Mention, each: Description) -> bool:
    """Not in "previously severe", "slightly larger" or "the heart is large"."""
    word = sentence.words[each.start]
    if each.start and sentence.words[each.start - 1] in ("previously", "from", "was"):
        return False
    if word == "large":
        return sentence.tokens[mention.at].kind is not Kind.STRUCTURE
    for other in sentence.descriptions:
        if other.aspect == "change" and 0 <= other.start - each.end <= (word == "significant"):
            is_noun = sentence.tokens[mention.at].kind is Kind.FINDING and not (
                other.value in ("new", "stable") or sentence.words[other.start].endswith("ed")
            )
            if word.endswith("ly") or (is_noun and word not in ("small", "moderate")):
                return not _is_change(sentence, mention, other)
    return True


def _change(sentence: Sentence, said: Sequence[Description]) -> str | None:
    """A change that is denied is none."""
    changes = [each for each in said if each.aspect in _TIMES]
    told = {"stable" if _is_denied(sentence, each) else each.value for each in changes}
    return next((change for change in _CHANGES if change in told), None)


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
    if any(each.aspect == "unseen" for each in sentence.descriptions):
        return None
    dates = [each for each in sentence.descriptions if each.aspect == "compared"]
    changes = [
        each
        for each in unowned
        if each.aspect == "change"
        and (dates or sentence.words[each.start] not in {*_ALSO_OF_NORMAL, "similar", "increase"})
    ]
    if not changes and (not dates or any(fields[6] for *_, fields in found)):
        return None
    said = changes or dates
    start, end = (said[0].start, said[-1].end) if found else (0, len(sentence.words))
    fields = (COMPARISON, "present", None, (), None, None, _change(sentence, changes), False)
    return start, min(end, len(sentence.words)), fields
