"""What a report claims: each finding once, however often and in however many ways it is said."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from metrics.clinical.errors.kinds import Span
from metrics.clinical.errors.kinship import kin
from metrics.clinical.findings import Finding, extract_findings, vocabulary

BOTH = frozenset({"left", "right"})
# Even the wear of age weighs a little, since a reader who counts errors would count it.
_WEIGHTS = {1.0: 1.0, 0.5: 0.6, 0.25: 0.3, 0.0: 0.1}
_DOUBTFUL = 0.5
_MOST_MENTIONS = (
    20  # of one finding; a model that loops writes thousands, which are compared in pairs
)
_SENTENCE_END = re.compile(r"[.;](?!\d)|\n\s*\n")
_BESIDES = re.compile(r"\b(?:and|but|(?:al)?though|superimposed)\b", re.IGNORECASE)
_EXPLAINS = re.compile(
    r"\b(?:suggest|consistent|compatible|keeping|represent|reflect|concern|suspici|worrisome"
    r"|indicat|due to|secondary|related|likely|probabl|favor)",
    re.IGNORECASE,
)


class Claim(Struct, frozen=True, gc=False, cache_hash=True):
    name: str
    kin: tuple[str, ...]
    mentions: tuple[Finding, ...]
    """Its own, and then those of the signs that it explains."""
    names: frozenset[str]
    """The findings that those stand for."""
    sides: frozenset[str]
    zones: tuple[str, ...]
    weight: float
    """By its urgency, and halved if neither it nor any sign of it is certain."""
    is_hedged: bool

    @property
    def span(self) -> Span:
        return span(self.mentions[0])


class Claims(Struct, frozen=True, gc=False, cache_hash=True):
    findings: tuple[Claim, ...]
    gone: tuple[Finding, ...]
    """What has resolved or been removed."""
    comparisons: tuple[Finding, ...]
    """Every mention that implies a prior study."""
    remarks: tuple[Finding, ...]
    """Those of them that are about no finding, such as "no interval change"."""
    is_abnormal: bool
    """Whether any finding is worth noting."""


def span(mention: Finding) -> Span:
    return mention.start, mention.end


def may_coincide(one: Claim, other: Claim) -> bool:
    """Whether nothing that is said of their places keeps them apart."""
    is_opposite = one.sides and other.sides and not one.sides & other.sides
    return not is_opposite and vocabulary.zones_agree(one.zones, other.zones)


@lru_cache(maxsize=1 << 16)
def read_claims(report: str) -> Claims:
    named: dict[str, list[Finding]] = {}
    gone, comparisons, remarks = {}, [], []
    for mention in extract_findings(report, denials=False):
        is_remark = mention.name == vocabulary.COMPARISON
        if is_remark or mention.change:
            comparisons.append(mention)
        if not is_remark and mention.presence != "absent":
            own = named.setdefault(kin(mention.name)[0], [])
            if len(own) < _MOST_MENTIONS:
                own.append(mention)
        elif not is_remark and mention.change == "resolved":
            gone[kin(mention.name)[0]] = mention
        elif is_remark or mention.change:
            remarks.append(mention)
    claims = _with_signs([claim_of(mentions) for mentions in named.values()], report)
    is_abnormal = any(claim.mentions[0].urgency for claim in claims)
    return Claims(
        tuple(claims), tuple(gone.values()), tuple(comparisons), tuple(remarks), is_abnormal
    )


def claim_of(own: Sequence[Finding], signs: Sequence[Finding] = ()) -> Claim:
    """A sign lends its place to a diagnosis that is given none."""
    mentions, name = (*own, *signs), own[0].name
    stated = {each.side for each in own if each.side} or {each.side for each in signs if each.side}
    zones = [zone for each in own for zone in each.zones] or [z for s in signs for z in s.zones]
    weight = _WEIGHTS[max([each.urgency for each in own])]
    is_hedged = "present" not in [each.presence for each in own]
    if is_hedged and "present" not in [each.presence for each in signs]:
        weight *= _DOUBTFUL
    return Claim(
        name,
        kin(name),
        mentions,
        frozenset([kin(each.name)[0] for each in mentions]),
        BOTH if "bilateral" in stated else frozenset(stated),
        tuple(dict.fromkeys(zones)),
        weight,
        is_hedged,
    )


def _with_signs(claims: list[Claim], report: str) -> list[Claim]:
    """An opacity that is "likely atelectasis" is one claim, not two."""
    if len(claims) < 2:
        return claims
    signs: dict[str, list[Finding]] = {claim.kin[0]: [] for claim in claims}
    unexplained: dict[str, list[Finding]] = {}
    for mention in (mention for claim in claims for mention in claim.mentions):
        causes = [claim for claim in claims if _explains(claim, mention, report)]
        for cause in causes:
            signs[cause.kin[0]].append(mention)
        if not causes:
            unexplained.setdefault(kin(mention.name)[0], []).append(mention)
    if not any(signs.values()):
        return claims
    return [claim_of(own, signs[name]) for name, own in unexplained.items()]


def _explains(cause: Claim, mention: Finding, report: str) -> bool:
    above, own = cause.kin, kin(mention.name)
    if above[0] in own or (above[-1] != own[-1] and own != ("opacity",)):
        return False
    if not may_coincide(cause, sign := claim_of([mention])):
        return False
    is_vaguer = own[0] in above
    for later in (each for each in cause.mentions if each.start >= mention.start):
        link = report[mention.end : later.end]
        if _SENTENCE_END.search(link):
            continue
        if _EXPLAINS.search(link) and (is_vaguer or not _BESIDES.search(link)):
            return True
        if is_vaguer and later.presence == "uncertain":
            return True
    if "nodule" in above and sign.zones and not cause.zones:
        return False  # it is too small to account for an opacity that is described elsewhere
    return is_vaguer and (bool(cause.sides and sign.sides) or cause.weight >= sign.weight)
