"""Where two claims of one finding differ: in place, in severity, or in the change since before."""

from collections.abc import Iterator
from typing import NamedTuple

from metrics.clinical.errors.claims import BOTH, Claim, claim_of, may_coincide
from metrics.clinical.errors.kinship import are_grades, kin
from metrics.clinical.findings import Finding, vocabulary

Remarks = tuple[tuple[Finding, ...], tuple[Finding, ...]]
"""Those of the prediction, and those of the reference."""

_SEVERE = vocabulary.GRADES["severe"]
_DIRECTIONS = {"new": 1, "worse": 1, "better": -1, "resolved": -1, "stable": 0, "moved": 2}


class Fault(NamedTuple):
    kind: str
    share: float
    """How much of the finding's weight it takes."""
    reason: str
    once: bool = False
    """Whether it counts once in a report, as one "stable" often covers a list of findings."""


def faults(said: Claim, true: Claim, remarks: Remarks) -> Iterator[Fault]:
    """At most one of each kind. Detail that the reference lacks is no fault."""
    found = _place(said, true), _severity(said, true), _change(said, true, remarks)
    return filter(None, found)


def _fault(kind: str, share: float, said: str, true: str) -> Fault:
    return Fault(kind, share, f"{said}, where the reference has {true}")


def _place(said: Claim, true: Claim) -> Fault | None:
    misplaced = [any(each.misplaced for each in claim.mentions) for claim in (said, true)]
    if misplaced[0] != misplaced[1]:
        words = ("a wrong position" if each else "no wrong position" for each in misplaced)
        return _fault("wrong_place", 0.8, *words)
    if further := _further_site(said, true):
        return further
    if said.sides and true.sides and said.sides != true.sides:
        share = 0.35 if said.sides & true.sides else 0.6
        return _fault("wrong_place", share, _side(said), _side(true))
    if _is_mirrored(said, true):
        return Fault("wrong_place", 0.6, "left and right are exchanged")
    if not vocabulary.zones_agree(said.zones, true.zones):
        return _fault("wrong_place", 0.35, " and ".join(said.zones), " and ".join(true.zones))
    if vocabulary.is_device(true.name):
        # The tip moves about 2 cm with the neck, and a device's side is seldom worth stating.
        a, b = _largest(said), _largest(true)
        if a and b and abs(a - b) > 20:
            return _fault("wrong_place", 0.35, f"its tip at {a:g} mm", f"{b:g} mm")
    elif not said.sides and len(true.sides) == 1:
        return _fault("wrong_place", 0.15, "no side", _side(true))
    return None


def _further_site(said: Claim, true: Claim) -> Fault | None:
    """One report describes the finding in two places, and the other in only one of them."""
    if len(said.mentions) == len(true.mentions) == 1 or vocabulary.is_device(true.name):
        return None
    ours, theirs = _sites(said), _sites(true)
    false = [a for a in ours if not any(may_coincide(a, b) for b in theirs)]
    omitted = [b for b in theirs if not any(may_coincide(a, b) for a in ours)]
    if false and not omitted and theirs:
        return Fault("false_finding", 0.5, "also in a place where the reference has none")
    if omitted and not false and ours:
        return Fault("omitted_finding", 0.5, "the reference has it in another place too")
    return None


def _sites(claim: Claim) -> list[Claim]:
    return [claim_of([each]) for each in claim.mentions if each.side]


def _side(claim: Claim) -> str:
    return "both sides" if claim.sides == BOTH else f"the {min(claim.sides)}"


def _is_mirrored(said: Claim, true: Claim) -> bool:
    """Both name both sides, but what one says of the left, the other says of the right."""
    if not said.sides == true.sides == BOTH:
        return False
    a, b = (
        [
            {(m.zones, m.severity, m.change) for m in claim.mentions if m.side == side}
            for side in BOTH
        ]
        for claim in (said, true)
    )
    return a != b and a == b[::-1]


def _severity(said: Claim, true: Claim) -> Fault | None:
    if vocabulary.is_device(true.name) or _is_mirrored(said, true):
        return None
    a, b = _largest(said), _largest(true)
    # Two readers' measurements differ by a few millimetres, or by a fifth of something large.
    if a and b and abs(a - b) > max(2 if b < 6 else 4, b / 5):
        share = 0.5 if max(a, b) >= 2 * min(a, b) else 0.3
        return _fault("wrong_severity", share, f"{a:g} mm", f"{b:g} mm")
    if are_grades(said.kin, true.kin) and not (a and b):
        return _fault("wrong_severity", 0.3, said.name, true.name)
    for side in sorted(said.sides & true.sides) or [""]:
        ours, theirs = _grade(said, side), _grade(true, side)
        if ours and theirs:
            gap = abs(vocabulary.GRADES[ours] - vocabulary.GRADES[theirs])
            if gap >= 1:
                return _fault("wrong_severity", 0.5 if gap > 1.5 else 0.3, ours, theirs)
        elif theirs and vocabulary.GRADES[theirs] >= _SEVERE and not a:
            return _fault("wrong_severity", 0.15, "no severity", theirs)
    return None


def _largest(claim: Claim) -> float:
    return max(mention.size_mm or 0 for mention in claim.mentions)


def _grade(claim: Claim, side: str) -> str | None:
    """The worst on that side. A sign's grade counts only where the finding has none of its own."""
    there = [m for m in claim.mentions if not side or m.side in (side, "bilateral", None)]
    graded = [m for m in there if m.severity]
    own = [m for m in graded if kin(m.name) == claim.kin] or graded
    return max((m.severity or "" for m in own), key=vocabulary.GRADES.__getitem__, default=None)


def _change(said: Claim, true: Claim, remarks: Remarks) -> Fault | None:
    ours, theirs = _changes(said), _changes(true)
    if ours and theirs:
        if {_DIRECTIONS[each] for each in ours} & {_DIRECTIONS[each] for each in theirs}:
            return None
        return _fault("invented_comparison", 0.5, f'"{ours[0]}"', f'"{theirs[0]}"')
    if ours and not _is_implied(ours[0], remarks[1]):
        reason, is_stable = f'"{ours[0]}", which the reference does not say', ours[0] == "stable"
        return Fault("invented_comparison", 0.35 if is_stable else 0.5, reason, is_stable)
    if theirs and not _is_implied(theirs[0], remarks[0]):
        reason, is_stable = f'only the reference says "{theirs[0]}"', theirs[0] == "stable"
        return Fault("omitted_comparison", 0.2 if is_stable else 0.4, reason, is_stable)
    return None


def _changes(claim: Claim) -> list[str]:
    """Those with a direction come first."""
    found = [mention.change for mention in claim.mentions if mention.change]
    return sorted(found, key=lambda change: change == "stable")


def _is_implied(change: str, remarks: tuple[Finding, ...]) -> bool:
    """A remark such as "no interval change" says of each finding that it is stable, and so does
    a report that compares with a prior study and tells of no change in the finding."""
    general = (each for each in remarks if each.name == vocabulary.COMPARISON)
    return any(change == (each.change or "stable") for each in general)
