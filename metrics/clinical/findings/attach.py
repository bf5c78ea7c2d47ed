"""Which finding each description of a sentence belongs to.

Commas and conjunctions cut a sentence into parts. A description belongs to the finding of its own
part, or failing that to a neighbouring part's. Findings that are listed together then share what
only one of them was given, as in "atelectasis or scarring at the left base".
"""

import re
from bisect import bisect_right, insort
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, pairwise
from operator import itemgetter
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from metrics.clinical.findings.phrases import SIZES, Description, Mention, Sentence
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

_Details = tuple[Any, tuple[str, ...], str | None, float | None, Any, bool]
Statement = tuple[int, int, tuple[str, Any, *_Details]]
"""The first word, the one after the last, and the fields of a `Finding` up to its span."""

_UNDESCRIBED: _Details = (None, (), None, None, None, False)
_PRESENCE: dict[float | None, str] = {
    POSITIVE: "present",
    NEGATIVE: "absent",
    UNCERTAIN: "uncertain",
}
_LISTING = {Kind.COMMA, Kind.AND, Kind.OR}
_EXPLAINING = {Kind.LINK, Kind.HINT}
_JOINTS = _LISTING | _EXPLAINING | {Kind.WITH, Kind.WITHOUT, Kind.NO, Kind.BREAK, Kind.COLON}
_AFTER_NOUN = VERBS | {Kind.AT, Kind.OF, Kind.SEEN}
_CUES = DENIALS | GONE | {Kind.MAYBE, Kind.HINT, Kind.DENIED, Kind.DOUBTED, Kind.ABSENT}
_CUES |= SIZES | {Kind.EXCLUDED, Kind.EXCLUDE, Kind.SEEN}
_DENYING = {"no", "not", "without", "nor", "neither", "little"}
# Of several changes, the first of these counts.
_CHANGES = ("resolved", "better", "worse", "new", "moved", "stable")
_CONTRASTS = {"than", "compared", "relative"}
_OTHER_THAN = re.compile(r"(?:than|(?:compared|relative) (?:to|with))(?: on)?(?: the)?$")
_FROM_LANDMARK = {"above", "from", "below", "proximal", "superior", "cranial", "cephalad", "short"}
_ALSO_OF_NORMAL = {"increased", "decreased", "diminished", "reduced"}
_PLACE_NOUNS = {"lung", "lobe", "zone", "field", "angle", "spine", "hemidiaphragm", "hemithorax"}
_AT_BOTH_BASES = {"atelectasis", "airspace disease"}  # if they are "basilar", with no side
_SIDES = ("left", "right")
_PLACES = ("side", "paired", "zone")
_TIMES = ("change", "implied")


class _Part(Struct):
    start: int
    """Its first token after the `joints`."""
    joints: list[Kind]
    kinds: list[Kind]
    owners: list["_Owner"]
    said: list[Description]


class _Owner(Struct):
    mention: Mention
    part: _Part
    groups: list[list[Description]]
    """Its own descriptions, with one group from each part that gave any."""
    said: list[Description]
    """Those, and then the ones that it shares with its neighbours."""

    def take(self, group: list[Description]) -> None:
        self.groups.append(group)
        self.said += group

    def has(self, *aspects: str) -> list[Description]:
        return [each for each in self.said if each.aspect in aspects]


def statements(sentence: Sentence, denials: bool) -> list[Statement]:
    """Without `denials`, a denial is left out unless its sentence tells of a change."""
    is_dated = sentence.is_dated
    unwanted = {None} if denials or is_dated else {None, NEGATIVE}
    if not is_dated and {each.value for each in sentence.mentions} <= unwanted:
        return []
    parts, owners = _parts(sentence)
    unowned: list[Description] = []
    if sentence.descriptions:
        for index, part in enumerate(parts):
            if not part.said:
                continue
            if part.owners:
                _share_out(sentence, part)
            elif owners and (owner := _neighbour(sentence, parts, index)):
                owner.take(part.said)
            else:
                unowned += part.said
    if len(owners) > 1 and sentence.descriptions:
        for giver, taker in chain(pairwise(owners), pairwise(reversed(owners))):
            if giver.said:
                _lend(sentence, giver, taker)
    found: list[Statement] = []
    for owner in owners:
        if owner.mention.value not in unwanted:
            found += _statements(sentence, owner)
    if is_dated and (comparison := _comparison(sentence, unowned, found)):
        insort(found, comparison, key=itemgetter(0))
    for part in parts:
        part.owners.clear()  # or else these cycles would keep the garbage collector busy
    return found


def _parts(sentence: Sentence) -> tuple[list[_Part], list[_Owner]]:
    kinds, spans = sentence.kinds, sentence.spans
    parts, starts, first, body = [], [], 0, 0
    for at, kind in enumerate(kinds):
        if kind in _JOINTS:
            if at > body:
                parts.append(_Part(body, kinds[first:body], kinds[body:at], [], []))
                starts.append(spans[at][0])
                first = at
            body = at + 1
    parts.append(_Part(body, kinds[first:body], kinds[body:], [], []))
    owners = []
    for mention in sentence.mentions:
        # A part of the chest that is no finding is only a place.
        if mention.value is not None or mention.kind is Kind.FINDING:
            part = parts[bisect_right(starts, spans[mention.at][0])]
            owners.append(_Owner(mention, part, [], []))
            part.owners.append(owners[-1])
    for each in sentence.descriptions:
        parts[bisect_right(starts, each.start)].said.append(each)
    return parts, owners


def _share_out(sentence: Sentence, part: _Part) -> None:
    """Within a part, a description leads up to a finding or else follows one."""
    if len(part.owners) == 1:
        part.owners[0].take(part.said)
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
        owner.take(group)


def _leads_up_to(sentence: Sentence, each: Description, mention: Mention) -> bool:
    at = mention.at - 1
    while at >= 0 and sentence.spans[at][0] >= each.end:
        if sentence.kinds[at] in _AFTER_NOUN or sentence.kinds[at] is Kind.MAYBE:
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
    # "…, apical irregularity compatible with scarring" has a sign that is no known finding.
    has_noun = part.said[-1].end < sentence.spans[part.start + len(part.kinds) - 1][1]
    is_sign = has_noun and part.joints == [Kind.COMMA] and _AFTER_NOUN.isdisjoint(part.kinds)
    if is_sign and after and after is parts[index + 1] and after.joints[0] in _EXPLAINING:
        return after.owners[0]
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
        return part.kinds[0] is Kind.THE or not {Kind.THING, Kind.STRUCTURE}.isdisjoint(part.kinds)
    for at, kind in enumerate(part.kinds):
        if kind is Kind.AT or sentence.tokens[part.start + at].role is Role.IT:
            break
        if kind in (Kind.THING, Kind.STRUCTURE):
            is_compared = any(each.aspect == "change" for each in part.said)
            return is_compared or not VERBS.isdisjoint(part.kinds[at:])
    return False


def _lend(sentence: Sentence, giver: _Owner, taker: _Owner) -> None:
    """Give a finding what its neighbour's descriptions also say of it."""
    one, other = giver.mention, taker.mention
    if (one.value == NEGATIVE) != (other.value == NEGATIVE):
        return
    is_forward = one.at < other.at
    first, second = (giver, taker) if is_forward else (taker, giver)
    between = set(sentence.kinds[first.mention.at + 1 : second.mention.at])
    joints = between & _JOINTS
    own = {each.aspect for each in taker.said}
    # What stands outside a list may be said of all of it, and what stands inside is not.
    outer = [each for each in giver.said if (each.start < one.end) == is_forward]
    if joints <= _LISTING and between.isdisjoint(VERBS) and own.isdisjoint(_TIMES):
        # "Stable A and B", and "A and B are stable", but not "A, and B is stable".
        if is_forward:
            is_shared = other.value == NEGATIVE or _is_bare(taker)
        else:
            is_pair = Kind.COMMA not in joints or not giver.groups
            is_shared = Kind.ARE in giver.part.kinds or (
                is_pair and Kind.IS not in giver.part.kinds
            )
        taker.said += [each for each in outer if each.aspect in _TIMES and is_shared]
    are_alternatives = Kind.OR in joints and joints <= _LISTING
    if are_alternatives and is_forward and "severity" not in own and other.value != NEGATIVE:
        taker.said += [each for each in outer if each.aspect == "severity"]
    if "side" in own or "paired" in own or not _are_alike(one.name, other.name):
        return
    places = giver.has(*_PLACES)
    if (is_forward or "zone" not in own) and _explains(sentence, first, second, between):
        lent = places
    elif are_alternatives:
        lent = [each for each in places if is_forward or each in outer]
    elif joints <= {Kind.AND, Kind.WITH} and not TERMS[other.name].diffuse:
        is_bare = "severity" not in own if is_forward else _is_bare(giver) and "zone" not in own
        lent = [each for each in places if is_bare and (each in outer or Kind.WITH in joints)]
    elif is_forward and joints <= _LISTING and not (own or TERMS[other.name].diffuse):
        is_item = between <= _LISTING | {Kind.WORD} and VERBS.isdisjoint(taker.part.kinds)
        is_item = is_item and "lung" in TERMS[other.name].regions  # "left A, B and C"
        lent = [each for each in places if is_item and each in outer]
    else:
        return
    taker.said += [each for each in lent if each.aspect not in own]


def _is_bare(owner: _Owner) -> bool:
    """Whether no place or severity of its own leads up to a finding."""
    return not any(
        each.start < owner.mention.end and (each.aspect in _PLACES or each.aspect == "severity")
        for each in chain.from_iterable(owner.groups)
    )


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


def _statements(sentence: Sentence, owner: _Owner) -> list[Statement]:
    mention = owner.mention
    start, end = _span(sentence, owner)
    if len(owner.groups) > 1 and (sides := _by_side(sentence, owner)):
        return [
            (start, end, (each.name, _PRESENCE[each.value], *_fields(sentence, each, said)))
            for each, said in sides
        ]
    details = _fields(sentence, mention, owner.said) if owner.said else _UNDESCRIBED
    return [(start, end, (mention.name, _PRESENCE[mention.value], *details))]


def _by_side(sentence: Sentence, owner: _Owner) -> list[tuple[Mention, list[Description]]]:
    """The two findings of "a small left and a large right effusion", if the sides differ so."""
    mention = owner.mention
    sided = [group for group in owner.groups if any(each.value in _SIDES for each in group)]
    if len(sided) != 2 or is_device(mention.name):
        return []
    first, second = (_fields(sentence, mention, group) for group in sided)
    differ = any(a and b and a != b for a, b in zip(first[1:], second[1:], strict=True))
    if not differ or {first[0], second[0]} != set(_SIDES):
        return []
    found = []
    for own, other in (sided, sided[::-1]):
        aspects = {each.aspect for each in own}
        # What follows the noun is said of both, unless the other side follows it too.
        is_common = other[0].start < mention.start
        rest = [
            each
            for each in owner.said
            if each.aspect not in aspects
            and (each not in other or (is_common and each.start >= mention.end))
        ]
        value = _on_one_side(sentence, mention, own, other)
        found.append((replace(mention, value=value), own + rest))
    return found


def _on_one_side(
    sentence: Sentence, mention: Mention, own: Sequence[Description], other: Sequence[Description]
) -> float | None:
    """The labeler gives one value to "the right effusion is larger and the left has resolved"."""
    if _change(sentence, own) == "resolved" and Kind.PARTLY not in sentence.kinds:
        return NEGATIVE
    return POSITIVE if _change(sentence, other) == "resolved" else mention.value


def _span(sentence: Sentence, owner: _Owner) -> tuple[int, int]:
    """The finding's name, its own descriptions, and the cues in its part."""
    mention, part, kinds = owner.mention, owner.part, sentence.kinds
    start, end = mention.start, mention.end
    if mention.value != POSITIVE or mention.kind is Kind.STRUCTURE:
        for at in range(part.start - bool(part.joints), part.start + len(part.kinds)):
            if kinds[at] in _CUES:
                start, end = min(start, sentence.spans[at][0]), max(end, sentence.spans[at][1])
    for group in owner.groups:
        if said := [each for each in group if each.aspect != "compared"]:
            start, end = min(start, said[0].start), max(end, said[-1].end)
    while end < len(sentence.words) and sentence.words[end] in _PLACE_NOUNS:
        end += 1
    return start, min(end, len(sentence.words))


def _fields(sentence: Sentence, mention: Mention, said: Sequence[Description]) -> _Details:
    """The side, zones, severity, size, change and misplacement."""
    term, device = TERMS[mention.name], is_device(mention.name)
    values: dict[str, list[Any]] = {}
    for each in said:
        if each.aspect == "tip" and any(o.aspect == "zone" and o > each for o in said):
            values.pop("zone", None)  # what came before is the tube's course
        if each.aspect == "zone" or _holds(sentence, mention, each):
            values.setdefault(each.aspect, []).append(each if each.aspect in _TIMES else each.value)
    sides = values.get("side", [])[:1] if device else values.get("side") or values.get("paired")
    side = (sides[0] if len(set(sides)) == 1 else "bilateral") if sides and term.sided else None
    zones = _narrowest(term.regions, *values["zone"]) if "zone" in values else ()
    if not side and zones == ("base",) and mention.name in _AT_BOTH_BASES:
        side = "bilateral" if "basilar" in sentence.words else None
    severity = values["severity"][0] if "severity" in values and not device else None
    size = values["size"][0] if "size" in values else None
    changes = values.get("change") or values.get("implied")
    if changes and mention.value != NEGATIVE:  # it had cleared, and is back
        changes = [each for each in changes if each.value != "resolved"] or changes
    change = _change(sentence, changes) if changes else None
    if mention.value == NEGATIVE:
        gone = change == "resolved" or (change == "better" and not device)
        return side, zones, severity, None, "resolved" if gone else change and "stable", False
    if device:
        change = change if change in (None, "new", "stable") else "moved"
        return side, zones, None, size, change, _is_misplaced(mention.name, zones, size, values)
    return side, zones, severity, size, "better" if change == "resolved" else change, False


@lru_cache(maxsize=1 << 12)
def _narrowest(regions: tuple[str, ...], *zones: str) -> tuple[str, ...]:
    """The zones in these regions, less any that holds another of them."""
    named = [zone for zone in zones if ZONES[zone].region in regions]
    wider = {above for zone in named for above in zone_lineage(zone)[1:]}
    return tuple(zone for zone in dict.fromkeys(named) if zone not in wider)


def _holds(sentence: Sentence, mention: Mention, each: Description) -> bool:
    """Whether a description says of this finding what it usually does."""
    words = sentence.words
    if each.aspect == "severity":
        return _is_severity(sentence, mention, each)
    if each.aspect == "change":
        return _is_change(sentence, mention, each)
    if each.aspect == "side" and not _CONTRASTS.isdisjoint(words):  # higher than the left
        return not _OTHER_THAN.search(" ".join(words[max(each.start - 3, 0) : each.start]))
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
    if word not in _ALSO_OF_NORMAL or "compared" in sentence.aspects:
        return True
    if word == "increased" and each.start < mention.start and "opacity" in lineage(mention.name):
        return sentence.words[each.end] == "in"
    is_structure = mention.kind is Kind.STRUCTURE
    is_structure |= mention.name == "interstitial markings" and word == "increased"
    is_growth = sentence.words[each.end : each.end + 1] == ["in"] or mention.name == "cardiomegaly"
    return not (mention.start <= each.start < mention.end or (is_structure and not is_growth))


def _is_severity(sentence: Sentence, mention: Mention, each: Description) -> bool:
    """Not in "previously severe", "slightly larger" or "the heart is large"."""
    word = sentence.words[each.start]
    if each.start and sentence.words[each.start - 1] in ("previously", "from", "was"):
        return False
    if word == "large":
        return mention.kind is not Kind.STRUCTURE
    gap = word == "significant" or sentence.words[each.end : each.end + 1] == ["interval"]
    for other in sentence.descriptions:
        if other.aspect == "change" and 0 <= other.start - each.end <= gap:
            is_noun = mention.kind is Kind.FINDING and not (
                other.value in ("new", "stable") or sentence.words[other.start].endswith("ed")
            )
            if word.endswith("ly") or (is_noun and word not in ("small", "moderate")):
                return not _is_change(sentence, mention, other)
    return True


def _change(sentence: Sentence, said: Sequence[Description]) -> str | None:
    """A change that is denied is none."""
    told = {"stable" if _is_denied(sentence, e) else e.value for e in said if e.aspect in _TIMES}
    return next(filter(told.__contains__, _CHANGES), None)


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
    if "unseen" in sentence.aspects or not (unowned or "compared" in sentence.aspects):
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
