"""Whether a trained model uses its parts, measured on the validation split."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.datasets import load_dataset
from bench.datasets.dataset import Dataset
from bench.datasets.image_cache import in_memory, originals_of_pixels
from bench.datasets.inputs import given
from bench.runs import machine
from bench.runs.folds import divided
from bench.runs.model import open_model
from bench.runs.predict import predict
from leaderboards.render import formats
from leaderboards.tables.table import MISSING, Cell, Table, interval_text
from methods.interface import Context, Method, Studies
from methods.neural.method import NeuralMethod
from methods.neural.probing import Behaviour, Prober
from metrics.base.errors import InputError
from metrics.clinical.labels import LABELS, NEGATIVE, Labeler, present
from metrics.core import resampling
from metrics.core.estimate import Estimate
from metrics.core.metric import Floats, ratio
from metrics.core.scores import Score, scores_as_json
from metrics.core.signature import fingerprint
from metrics.text.protocols import frequent_words

RESAMPLES = 1000
_TITLES = {
    "reports_changed": "Reports changed",
    "log_likelihood": "Log-likelihood",
    "cider": "CIDEr",
    "finding_auc": "Finding AUC",
}
_MEAN_SIDE = 512  # originals differ in size, and their mean has no fine detail
_CANDIDATES = 3000


@dataclass(frozen=True)
class Probe:
    """What a probe found. It prints as a table."""

    samples: int
    signature: str
    unchanged: dict[str, Score]
    """The model as it is: `log_likelihood`, `cider` and `finding_auc`."""
    components: dict[str, dict[str, dict[str, Score]]]
    """For each component, under `swap` and `mean`: `reports_changed`, and the change in those."""

    def as_json(self) -> dict[str, Any]:
        components = {
            name: {"reports_changed": ways["swap"]["reports_changed"].value}
            | {way: scores_as_json(scores) for way, scores in ways.items()}
            for name, ways in self.components.items()
        }
        return vars(self) | {"unchanged": scores_as_json(self.unchanged), "components": components}

    def __str__(self) -> str:
        rows = [_cells("As trained", self.unchanged, "")]
        for name, ways in self.components.items():
            rows.append(_cells(f"{name}, swapped", ways["swap"], "+"))
            rows.append(_cells(f"{name}, averaged", ways["mean"], "+"))
        notes = [
            f"On {self.samples:,} validation reports, with paired 95% intervals. Rows after the "
            "first give the share of reports that changed, and the change in each score.",
            "A model does not use a component if nothing changes when it gets another study's.",
        ]
        return formats.plain(Table("Probe", ["Component", *_TITLES.values()], rows, notes))


def _cells(title: str, scores: dict[str, Score], sign: str) -> list[Cell]:
    shown = [Cell(title)]
    for name in _TITLES:
        score = scores.get(name, Score(None))
        style = ".3f" if name == "reports_changed" else f"{sign}z.3f"
        if score.value is None:
            shown.append(Cell(MISSING))
        else:
            text = f"{score.value:{style}} {interval_text(score.low, score.high)}"
            shown.append(Cell(text, score.value))
    return shown


def probe_run(
    run: Path,
    dataset: str | None,
    data: Path | None,
    plug_in: str | type[Method] | None,
    device: str | None,
) -> Probe:
    """`dataset` and `data` find the run's own data, if it is a plug-in or has moved."""
    model = open_model(run)
    if model.run is None:
        raise InputError(f"{run} is a model without its run, which says what it was validated on")
    config, record = model.run.read_config(), model.run.record()
    if dataset:
        loaded = divided(load_dataset(dataset, data or config.data), config.folds, config.fold)
    else:
        loaded = config.load(data)
    if record and fingerprint(loaded.split("test").ids) != record.split_fingerprint:
        raise InputError(f"{run} was trained on other data than this; `evaluate` tests it on that")
    runtime = machine.talking_runtime(machine.choose_device(device))
    studies = given(loaded, "val", model.card.inputs, runtime, model.card.image_version)
    return probe(model.load(plug_in, runtime), loaded, studies)


def probe(method: Method, dataset: Dataset, studies: Studies) -> Probe:
    """`studies` are what the method is given of the dataset's validation split."""
    scorer = dataset.scorer("val", metrics=["cider"], protocol=None)  # as in training
    if (count := scorer.units) < 2:
        raise InputError("swapping needs at least two patients' studies in the validation split")
    sources = resampling.wrong_studies(scorer.studies, 0)
    pairs = contrasts(dataset.tokenised, scorer.labeler)
    truth = present(scorer.labels)[:, [pair.label for pair in pairs]]
    if isinstance(method, NeuralMethod):
        sentences = [pair.stated for pair in pairs] + [pair.denied for pair in pairs]
        words = frequent_words(dataset.tokenised, method.config.min_count)
        prober = Prober(method, studies, dataset.text.tokenise(scorer.raw), sentences, words)
        before = prober.unchanged()
        changed = {
            name: {"swap": prober.swapped(name, sources), "mean": prober.averaged(name)}
            for name in prober.values
        }
    else:
        before, changed = _without_a_network(method, studies, sources)

    # Row 0 counts every study once, and the others are bootstrap resamples of whole patients.
    draws = np.random.default_rng(resampling.SEED).multinomial(
        count, [1 / count] * count, RESAMPLES
    )
    weights = np.vstack([np.ones(count), draws])[:, scorer.studies]

    def mean(values: Floats) -> Floats:
        return weights @ values / weights.sum(1)

    def measures(behaviour: Behaviour) -> dict[str, Floats]:
        cider, found = scorer.score(behaviour.reports, RESAMPLES), {}
        if behaviour.likelihoods is not None:
            found["log_likelihood"] = mean(behaviour.likelihoods)
        if (value := cider["cider"].value) is not None:
            found["cider"] = np.append(value, cider.replicates["cider"])
        if behaviour.openings is not None:
            odds = behaviour.openings[:, : len(pairs)] - behaviour.openings[:, len(pairs) :]
            # Rounded, or a model that ignores a study would still order studies, by rounding error.
            found["finding_auc"] = pooled_auc(odds.round(4), truth, weights)
        return found

    def score(values: Floats) -> Score:
        if math.isnan(values[0]):
            return Score(
                None, reason="undefined: no finding is both present and absent in validation"
            )
        return Estimate(float(values[0]), values[1:], count).score()

    def effect(behaviour: Behaviour) -> dict[str, Score]:
        differs = np.not_equal(behaviour.reports, before.reports).astype(float)
        changes = {name: score(each - first[name]) for name, each in measures(behaviour).items()}
        return {"reports_changed": score(mean(differs))} | changes

    first = measures(before)
    return Probe(
        samples=len(studies),
        signature=scorer.signature,
        unchanged={name: score(values) for name, values in first.items()},
        components={
            name: {way: effect(behaviour) for way, behaviour in ways.items()}
            for name, ways in changed.items()
        },
    )


def _without_a_network(
    method: Method, studies: Studies, sources: np.ndarray
) -> tuple[Behaviour, dict[str, dict[str, Behaviour]]]:
    """The inputs are all that can be reached, so each of them is a component."""

    def behaviour(changed: Studies) -> Behaviour:
        return Behaviour([each.report for each in predict(method, changed)])

    before, inputs = behaviour(studies), method.inputs_for(method.config)
    parts = ["image"] if "pixels" in inputs or "originals" in inputs else []
    parts += [name for name in ("indication", "prior") if name in inputs]
    ways: dict[str, dict[str, Behaviour]] = {}
    for part in parts:
        plain = _averaged(studies, part)
        if len(parts) == 1:  # then a report depends on this part of its own study alone
            swapped = Behaviour([before.reports[row] for row in sources])
            mean = Behaviour(list(behaviour(plain.take([0])).reports) * len(studies))
        else:
            swapped, mean = behaviour(_with(studies, part, studies.take(sources))), behaviour(plain)
        ways[part] = {"swap": swapped, "mean": mean}
    return before, ways


def _averaged(studies: Studies, component: str) -> Studies:
    """Every study with the mean image, or without its indication or its prior."""
    if component != "image":
        return _with(studies, component, replace(studies, context=[Context()] * len(studies)))
    mean, rows = replace(studies.take([0]), context=[Context()]), range(len(studies))
    if len(studies.pixels):
        total = sum(studies.images([row]).astype(np.float64) for row in rows)
        mean = replace(in_memory(np.rint(total / len(rows)).astype(np.uint8)), context=[Context()])
    if studies.original_views is not None:
        total = sum(_squares(studies, row) for row in rows)
        views = originals_of_pixels(in_memory(np.rint(total / len(rows)).astype(np.uint8)))
        mean = replace(mean, original_views=views, context=[Context(("",) * len(views[0]))])
    return _with(studies, component, mean.take([0] * len(rows)))


def _squares(studies: Studies, row: int) -> NDArray[np.float64]:
    """(1, views, side, side), of a study's originals."""
    own = [np.asarray(each.resize((_MEAN_SIDE, _MEAN_SIDE))) for each in studies.originals(row)]
    return np.array([[own[view % len(own)] for view in range(studies.views.shape[1])]], np.float64)


def _with(studies: Studies, component: str, donors: Studies) -> Studies:
    """Each study with the `component` of its row in `donors`."""
    kept = donors if component == "image" else studies
    if studies.context is None or donors.context is None:
        return replace(kept, context=None)
    field = "positions" if component == "image" else component
    pairs = zip(studies.context, donors.context, strict=True)
    context = [replace(own, **{field: getattr(donor, field)}) for own, donor in pairs]
    return replace(kept, context=context)


@dataclass(frozen=True)
class Contrast:
    label: int
    stated: str
    denied: str


def contrasts(training: Sequence[str], labeler: Labeler) -> list[Contrast]:
    """For each finding, the most frequent training sentence that states it alone, and the most
    frequent one that denies it. Where none does, the most frequent normal sentence stands in."""
    uses = Counter(part.strip() for report in training for part in report.split(" ."))
    sentences = [f"{text} ." for text, _ in uses.most_common(_CANDIDATES) if text]
    labels = labeler.label(sentences)
    stated = present(labels)
    findings = present(labels, uncertain=1)[:, 1:].sum(1)
    normal, found = np.flatnonzero(findings == 0), []
    for label in range(1, len(LABELS)):
        states = np.flatnonzero(stated[:, label] & (findings == 1))
        denies = [*normal[labels[normal, label] == NEGATIVE], *normal[:1]]
        if len(states) and denies:
            found.append(Contrast(label, sentences[states[0]], sentences[denies[0]]))
    return found


def pooled_auc(scores: Floats, truth: NDArray[np.bool_], weights: Floats) -> Floats:
    """The share of pairs, one study with a finding and one without, that are ordered rightly.

    `scores` and `truth` are (studies, findings). There is one result for each row of `weights`
    (resamples, studies), and it is NaN where there is no such pair.
    """
    right, pairs = np.zeros((2, len(weights)))
    for score, has in zip(scores.T, truth.T, strict=True):
        wins = (np.sign(score[has, None] - score[~has]) + 1) / 2
        right += ((weights[:, has] @ wins) * weights[:, ~has]).sum(1)
        pairs += weights[:, has].sum(1) * weights[:, ~has].sum(1)
    return ratio(right, pairs, np.nan)
