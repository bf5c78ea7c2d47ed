"""The phantom dataset: made-up studies whose reports say what is drawn in their pictures."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from bench.datasets.dataset import SPLITS, Dataset, Split
from bench.datasets.image_cache import in_memory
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

SIDE = 64
Findings = dict[str, str]
"""Each finding that is present, with the patient's side: "left" or "right"."""

_Picture = NDArray[np.floating]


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


def draw(findings: Findings, random: np.random.RandomState) -> NDArray[np.uint8]:
    """(2, SIDE, SIDE). Build, position, exposure and noise vary from study to study."""
    heart = random.uniform(0.38, 0.46) if "cardiomegaly" in findings else random.uniform(0.2, 0.27)
    heights = {"nodule": random.uniform(-0.35, 0.0), "consolidation": random.uniform(-0.05, 0.2)}
    fluid = random.uniform(0.2, 0.34)
    return np.stack(
        [_view(findings, heart, heights, fluid, side, random) for side in (False, True)]
    )


def _view(
    findings: Findings,
    heart: float,
    heights: dict[str, float],
    fluid: float,
    lateral: bool,
    random: np.random.RandomState,
) -> NDArray[np.uint8]:
    ramp = np.linspace(-1, 1, SIDE) * random.uniform(0.95, 1.05)
    x, y = ramp[None] + random.uniform(-0.04, 0.04), ramp[:, None] + random.uniform(-0.04, 0.04)
    picture = np.full((SIDE, SIDE), 0.04)

    def ellipse(cx: float, cy: float, rx: float, ry: float) -> _Picture:
        radius = np.sqrt(((x - cx) / rx) ** 2 + ((y - cy) / ry) ** 2)
        return np.clip((1 - radius) * min(rx, ry) * SIDE / 2 + 0.5, 0, 1)

    def paint(shape: _Picture, shade: float) -> None:
        picture[:] += shape * (shade - picture)

    def centre(side: str) -> float:
        # The patient's right is on the viewer's left; from the side the lungs overlap.
        return 0.05 if lateral else {"right": -0.42, "left": 0.42}[side]

    def lung(side: str) -> _Picture:
        return ellipse(centre(side), -0.03, 0.55 if lateral else 0.33, 0.72)

    paint(ellipse(0, 0.1, 0.75 if lateral else 0.92, 1.1), 0.55)
    for side in ("right", "left"):
        paint(lung(side), 0.26)
    picture += 0.05 * np.sin(24 * (y - 0.25 * x**2)) * np.maximum(lung("right"), lung("left"))
    if side := findings.get("pneumothorax", ""):
        paint(lung(side) * (y < -0.4), 0.0)
    if side := findings.get("consolidation", ""):
        patch = ellipse(centre(side) * 1.15, heights["consolidation"], 0.22, 0.2)
        paint(patch * random.uniform(0.5, 1, picture.shape), 0.62)
    if side := findings.get("effusion", ""):
        paint(lung(side) * (y > fluid + 0.1 - (x - centre(side)) ** 2), 0.72)
    paint(ellipse(0.62 if lateral else 0, 0, 0.08, 1.0), 0.7)
    paint(ellipse(-0.25 if lateral else 0.08, 0.32, heart, 0.16 + heart / 2.5), 0.78)
    if side := findings.get("nodule", ""):
        spot = centre(side) + random.uniform(-0.1, 0.1)
        paint(ellipse(spot, heights["nodule"], 0.085, 0.085), 0.9)
    if side := findings.get("device", ""):
        at = -0.55 if lateral else centre(side) * 1.55
        paint(((abs(x - at) < 0.13) & (abs(y + 0.55) < 0.08)) * 1.0, 1.0)
    picture = picture * random.uniform(0.9, 1.1) + random.normal(0, 0.025, picture.shape)
    return np.rint(255 * picture.clip(0, 1)).astype(np.uint8)
