"""One pair's errors: each claim is matched with at most one of the other report's."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from metrics.clinical.errors.attributes import Remarks, faults
from metrics.clinical.errors.claims import (
    Claim,
    Claims,
    may_coincide,
    span,
)
from metrics.clinical.errors.kinds import FindingError
from metrics.clinical.errors.kinship import are_grades, kin
from metrics.clinical.findings import Finding, vocabulary

Some = tuple[Claim, ...]

_RESOLVED, _REMARK = 0.3, 0.15  # the weights of comparisons that no claim carries
_VAGUER, _AKIN = 0.6, 0.4
_KEPT = 1 << 12  # results for claims, which the search for a constant report meets again and again


class Verdict(NamedTuple):
    found: float
    """The weight of the reference's findings that the prediction got right."""
    errors: list[FindingError]


def judge(prediction: Claims, reference: Claims) -> Verdict:
    found, errors = 0.0, []
    told, remarks = frozenset[str](), (prediction.remarks, reference.remarks)
    matches = _matches(prediction.findings, reference.findings)
    for said, true, closeness in matches:
        credit, own, told = _compare(said, true, closeness, told, remarks)
        found += credit
        errors += own
    # "The tubes and lines are unchanged" leaves open which there are.
    has_any_device = ("device",) in [claim.kin for claim in reference.findings]
    errors += _false(prediction.findings, tuple([match[0] for match in matches]), has_any_device)
    errors += _omitted(reference.findings, tuple([match[1] for match in matches]))
    if prediction.comparisons or reference.comparisons:
        errors += _resolutions(prediction, reference)
        if not any(error.kind.endswith("comparison") for error in errors):
            errors += _remarks(prediction, reference)
    return Verdict(found, errors)


@lru_cache(_KEPT)
def _false(claims: Some, matched: Some, has_any_device: bool) -> list[FindingError]:
    return [
        FindingError("false_finding", c.span, None, f"{c.name}: not in the reference", c.weight)
        for c in _unmatched(claims, matched)
        if not (has_any_device and c.kin[-1] == "device")
    ]


@lru_cache(_KEPT)
def _omitted(claims: Some, matched: Some) -> list[FindingError]:
    return [
        FindingError("omitted_finding", None, c.span, f"{c.name}: not in the prediction", c.weight)
        for c in _unmatched(claims, matched)
    ]


def _matches(ours: Sequence[Claim], theirs: Sequence[Claim]) -> list[tuple[Claim, Claim, float]]:
    """The closest pairs are taken first: those of one name, and then the weightiest."""
    pairs = [(a, b, closeness) for a in ours for b in theirs if (closeness := _closeness(a, b))]
    if len(pairs) < 2:
        return pairs
    pairs.sort(key=lambda p: (-p[2], p[0].kin != p[1].kin, -p[1].weight, p[0].name, p[1].name))
    matches: list[tuple[Claim, Claim, float]] = []
    for said, true, closeness in pairs:
        if not any(said is a or true is b for a, b, _ in matches):
            matches.append((said, true, closeness))
    return matches


def _closeness(said: Claim, true: Claim) -> float:
    """1 for the same finding, less for a vaguer or a kindred one, and 0 for another."""
    ours, theirs = said.kin, true.kin
    if ours[-1] != theirs[-1] and said.names.isdisjoint(true.names):
        return 0.0
    if ours == theirs or are_grades(ours, theirs):
        return 1.0
    if not may_coincide(said, true):
        return 0.0
    if theirs[0] in ours or theirs[0] in said.names:
        is_as_urgent = 0.5 <= said.weight / true.weight <= 2 or said.is_hedged
        return 1.0 if is_as_urgent or theirs[0] in said.names else _AKIN
    if ours[0] in theirs or ours[0] in true.names:
        return _VAGUER
    if vocabulary.is_device(true.name):
        return _AKIN if ours[1:] == theirs[1:] == kin("central line") else 0.0
    is_placed = (said.sides or said.zones) and (true.sides or true.zones)
    return _AKIN if is_placed else 0.0


@lru_cache(_KEPT)
def _compare(
    said: Claim, true: Claim, closeness: float, told: frozenset[str], remarks: Remarks
) -> tuple[float, list[FindingError], frozenset[str]]:
    """The credit, the errors, and the kinds of fault that count once and have now been `told`.

    Each fault takes its share of what is left, so a flawed finding beats a missed one.
    """
    wrong = [f for f in faults(said, true, remarks) if f.kind not in told or not f.once]
    errors, right = [], closeness

    def add(kind: str, reason: str, weight: float) -> None:
        errors.append(FindingError(kind, said.span, true.span, reason, weight))

    if closeness < 1:
        reason = f"{said.name}, where the reference has {true.name}"
        add("omitted_finding", reason, (1 - closeness) * true.weight)
        if closeness == _AKIN:
            add("false_finding", reason, (1 - closeness) * said.weight)
    for fault in wrong:
        # To call a small effusion large matters as much as the reverse.
        weight = max(said.weight, true.weight)
        add(fault.kind, f"{true.name}: {fault.reason}", weight * right * fault.share)
        right *= 1 - fault.share
    # Doubt or a mild word makes a false finding cheaper, so it must make a true one earn less.
    credit = min(said.weight, true.weight) * right
    return credit, errors, told | {fault.kind for fault in wrong if fault.once}


def _unmatched(claims: Some, matched: Some) -> Iterator[Claim]:
    """Of several guesses at one sign, as in "atelectasis or pneumonia", only one counts."""
    counted = list(matched)
    for claim in sorted(claims, key=lambda each: -each.weight):
        is_guess = claim.is_hedged and any(_are_alternatives(claim, each) for each in counted)
        if not is_guess and claim not in counted:
            counted.append(claim)
            yield claim


def _are_alternatives(claim: Claim, other: Claim) -> bool:
    return claim.kin[-1] == other.kin[-1] and not set(claim.mentions).isdisjoint(other.mentions)


def _resolutions(prediction: Claims, reference: Claims) -> Iterator[FindingError]:
    for gone in _unanswered(prediction.gone, reference):
        reason = f"{gone.name}: said to have gone, which the reference does not say"
        yield FindingError("invented_comparison", span(gone), None, reason, _RESOLVED)
    for gone in _unanswered(reference.gone, prediction):
        reason = f"{gone.name}: the reference says that it has gone"
        yield FindingError("omitted_comparison", None, span(gone), reason, _RESOLVED)


def _unanswered(gone: Sequence[Finding], other: Claims) -> list[Finding]:
    """If the other report still has the finding, that is counted as false or omitted already."""
    known = [kin(each.name) for each in other.gone] + [each.kin for each in other.findings]
    return [
        each
        for each in gone
        if not any(line[0] in kin(each.name) or kin(each.name)[0] in line for line in known)
    ]


def _remarks(prediction: Claims, reference: Claims) -> Iterator[FindingError]:
    """One error for a prior study that only one of the reports knows of."""
    if not reference.comparisons:
        first = (prediction.remarks or prediction.comparisons)[0]
        reason = "a comparison with a prior study, where the reference makes none"
        yield FindingError("invented_comparison", span(first), None, reason, _REMARK)
    elif reference.remarks and not prediction.comparisons:
        reason = "no comparison with a prior study, where the reference makes one"
        yield FindingError("omitted_comparison", None, span(reference.remarks[0]), reason, _REMARK)
