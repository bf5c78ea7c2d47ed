"""Paths, marks and builders that tests share."""

import csv
import json
import random
import sys
from pathlib import Path

import pytest
from PIL import Image

from bench.datasets.phantom import phantom
from bench.runs.experiment import configure
from methods import Runtime
from methods.registry import find
from metrics.text import java

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared" / "data"
IU = SHARED / "iu_xray"
EXAMPLES = [
    f"{ROOT}/docs/examples/brightness.py:Brightness",
    f"{ROOT}/docs/examples/pooled.py:Pooled",
]
OUTSIDE_PROGRAM = ROOT / "tests/methods/models/outside_program.py"
OUTSIDE_COMMAND = f'"{sys.executable}" "{OUTSIDE_PROGRAM}"'
SMALL = (40, 8, 12)

needs_shared = pytest.mark.skipif(not IU.exists(), reason=f"the IU-Xray files are not at {SHARED}")
needs_java = pytest.mark.skipif(bool(java.unavailable()), reason=str(java.unavailable()))


def make_method(name, preset="tiny", runtime=None, **changes):
    experiment = configure(find(name), preset, "phantom", changes)
    return experiment.entry.cls(experiment.config, runtime or Runtime())


def write_annotation(folder, sizes=SMALL):
    """A small phantom, saved in R2Gen's layout."""
    content = {}
    for name, split in phantom(sizes).splits.items():
        pixels, content[name] = split.images(Runtime()).images(slice(None)), []
        for study, report, views in zip(split.ids, split.reports, pixels, strict=True):
            paths = [f"{study}/{view}.png" for view in (0, 1)]
            (folder / "images" / study).mkdir(parents=True)
            for path, view in zip(paths, views, strict=True):
                Image.fromarray(view).save(folder / "images" / path)
            content[name].append({"id": study, "report": report, "image_path": paths})
    (folder / "annotation.json").write_text(json.dumps(content))
    return folder


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def results(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.rglob("result.json"))]


def made_up_reports(count, seed):
    """Distinct, cleaned reports of real length. Each sentence has a word drawn from thousands, so
    few sentences repeat and no cache of sentences can flatter a benchmark."""
    draw = random.Random(seed)
    sentences = [
        sentence.strip().lower().split()
        for report in phantom((300, 1, 1)).splits["train"].reports
        for sentence in report.split(".")[:-1]
    ]

    def sentence():
        words = list(draw.choice(sentences))
        words.insert(draw.randrange(len(words)), f"w{draw.randrange(5000)}")
        return " ".join([*words, "."])

    return [" ".join(sentence() for _ in range(draw.randint(4, 7))) for _ in range(count)]
