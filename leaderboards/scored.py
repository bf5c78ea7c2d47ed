"""The part of a record that scoring fills, and adding to it later."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from leaderboards.pretraining import corpus_of
from leaderboards.record import Record, pack
from metrics.base.errors import InputError
from metrics.base.storage import digest
from metrics.core.folds import BY_FOLD
from metrics.core.prose import as_prose
from metrics.core.scores import Score, Scores, Slice
from metrics.core.signature import fingerprint, matches
from metrics.core.statistic import Floats
from metrics.groupings import BUILT_IN
from metrics.scorer import Scorer


def predictions_digest(ids: list[str], reports: list[str]) -> str:
    return digest(sorted(zip(ids, reports, strict=True)))[:16]


def scored_fields(
    scorer: Scorer, reports: list[str], scores: Scores, probabilities: Floats | None = None
) -> dict[str, Any]:
    """Arguments for `Record`; `scores` are the scorer's of `reports`."""
    return {
        "corpus": corpus_of(scorer.ids),
        "split_fingerprint": fingerprint(scorer.ids),
        "predictions_digest": predictions_digest(scorer.ids, reports),
        "prose_restored": as_prose(reports) != reports,
        "signature": scores.signature,
        "samples": scores.samples,
        "distinct_reports": scores.distinct_reports,
        "metrics": scores.metrics,
        "shuffled": scorer.shuffled(reports),
        "outputs": scores.outputs,
        "per_label": scores.per_label,
        "roc": scorer.roc(reports, probabilities) if scores.per_label else {},
        "slices": _stored_slices(scorer, reports, scores),
        "replicates": {
            name: pack(values)
            for name, values in scores.replicates.items()
            if scores.outputs[name].headline
        },
    }


def _stored_slices(scorer: Scorer, reports: list[str], scores: Scores) -> list[Slice]:
    """The built-in slices alone: a user's column may name patients or dates."""
    divided = []
    for by in BUILT_IN:
        if scores.per_label or by not in ("normal", "finding"):  # nothing is labelled just for this
            with suppress(InputError):
                divided += scorer.groupings(by)
    if scorer.folds:
        divided += scorer.groupings(BY_FOLD)
    names = [name for name, column in scores.outputs.items() if column.headline]

    def short(found: dict[str, Score]) -> dict[str, Score]:
        return {
            name: replace(score, low=round(score.low, 6), high=round(score.high, 6))
            if score.low is not None and score.high is not None
            else score
            for name, score in found.items()
        }

    return [
        replace(
            each,
            metrics=short(each.metrics),
            gaps={k: short(v) for k, v in each.gaps.items() if each.by not in ("finding", BY_FOLD)},
        )
        for each in scorer.slices(reports, divided, names)
    ]


def lacking(record: Record, scorer: Scorer) -> list[str]:
    """The scorer's outputs that scoring again would add to a record, or change in it."""
    hopeless = scorer.unavailable()

    def is_lacking(name: str) -> bool:
        if name not in record.metrics:
            return True
        if name in hopeless:
            return False
        if not matches(record.columns[name].signature, scorer.outputs[name].signature):
            return True
        if record.columns[name].source != scorer.outputs[name].source:
            return True
        # An undefined score stays so, but a missing program or model may have arrived since.
        reason = record.metrics[name].reason or ""
        return record.value(name) is None and not reason.startswith("undefined")

    return list(filter(is_lacking, scorer.outputs))


def with_scores_of(record: Record, other: Record) -> Record:
    """`record`, with the scores that only `other` has. Both scored the same predictions."""

    def is_taken(name: str) -> bool:
        return name not in record.metrics or (
            record.value(name) is None and other.value(name) is not None
        )

    taken = list(filter(is_taken, other.metrics))

    def joined(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
        both = ours | {name: theirs[name] for name in taken if name in theirs}
        return {name: both[name] for name in theirs | ours if name in both}

    slices = {(each.by, each.name): each for each in record.slices}
    for theirs in other.slices:
        if (ours := slices.get((theirs.by, theirs.name))) is None:
            slices[theirs.by, theirs.name] = theirs
        elif ours.samples == theirs.samples:
            gaps = {key: joined(gap, theirs.gaps.get(key, {})) for key, gap in ours.gaps.items()}
            metrics = joined(ours.metrics, theirs.metrics)
            slices[ours.by, ours.name] = replace(ours, metrics=metrics, gaps=gaps)

    return replace(
        record,
        slices=list(slices.values()),
        metrics=joined(record.metrics, other.metrics),
        shuffled=joined(record.shuffled, other.shuffled),
        outputs=joined(record.columns, other.columns),
        replicates=joined(record.replicates, other.replicates),
        per_label=record.per_label or other.per_label,
        roc=record.roc or other.roc,
    )
