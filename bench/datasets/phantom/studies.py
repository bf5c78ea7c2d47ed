"""The phantom dataset: made-up studies whose reports say what is drawn in their pictures."""

from functools import partial

import numpy as np

from bench.datasets.dataset import SPLITS, Dataset, Split
from bench.datasets.image_cache import in_memory
from bench.datasets.phantom.drawing import Findings, draw
from bench.datasets.reader import DatasetReader, Source
from methods.interface import Runtime, Studies
from metrics.base.errors import InputError

_CHANCES = {
    "cardiomegaly": 0.25,
    "effusion": 0.22,
    "nodule": 0.2,
    "consolidation": 0.18,
    "pneumothorax": 0.14,
    "device": 0.18,
}
# For each finding, ways to state it and ways to deny it; an empty one leaves it unmentioned.
_SENTENCES = {
    "cardiomegaly": (
        ("The heart is wide and enlarged.", "Cardiomegaly is seen.", "Marked cardiomegaly."),
        ("The heart has a normal width.", "Heart size looks normal.", "No cardiomegaly is seen."),
    ),
    "consolidation": (
        ("Consolidation fills part of the {} lung.", "A patch of consolidation lies on the {}."),
        ("Neither lung shows consolidation.", "No patch of consolidation.", ""),
    ),
    "nodule": (
        ("A round nodule lies in the {} lung.", "The {} lung holds one nodule."),
        ("No nodule is found.", "", ""),
    ),
    "effusion": (
        ("An effusion fills the {} base.", "Pleural effusion layers on the {}."),
        ("Both bases are free of effusion.", "No effusion is found."),
    ),
    "pneumothorax": (
        ("A pneumothorax caps the {} apex.", "Pneumothorax is seen on the {}."),
        ("Neither apex shows a pneumothorax.", "No pneumothorax is found."),
    ),
    "device": (("A pacemaker sits on the {} side.", "One cardiac device lies on the {}."), ("",)),
}
_CLOSINGS = ("The ribs look intact.", "The bones look sound.", "")


class Phantom(DatasetReader):
    """Synthetic chest pictures, drawn on the spot (the default)."""

    sizes = (1200, 150, 250)

    def load(self, source: Source) -> Dataset:
        raise InputError("phantom is drawn on the spot, and takes no --data")

    def load_without_data(self) -> Dataset:
        return phantom(self.sizes)


def phantom(sizes: tuple[int, int, int] = Phantom.sizes) -> Dataset:
    splits = {}
    for number, (split, size) in enumerate(zip(SPLITS, sizes, strict=True)):
        # RandomState, because NumPy promises that its streams never change.
        random = np.random.RandomState(number)
        findings = [_findings(random) for _ in range(size)]
        ids = [f"phantom-{split}-{row:04}" for row in range(size)]
        reports = [_report(each, random) for each in findings]
        splits[split] = Split(ids, ids, reports, partial(_images, findings, number))
    return Dataset("phantom", splits, synthetic=True)


def _findings(random: np.random.RandomState) -> Findings:
    return {
        name: ("right", "left")[random.randint(2)]
        for name, chance in _CHANCES.items()
        if random.rand() < chance
    }


def _report(findings: Findings, random: np.random.RandomState) -> str:
    choices = [
        [text.format(findings[name]) for text in stated] if name in findings else denied
        for name, (stated, denied) in _SENTENCES.items()
    ]
    sentences = (options[random.randint(len(options))] for options in (*choices, _CLOSINGS))
    return " ".join(filter(None, sentences))


def _images(findings: list[Findings], seed: int, runtime: Runtime) -> Studies:
    random = np.random.RandomState([seed, 1])
    return in_memory(np.stack([draw(each, random) for each in findings]))
