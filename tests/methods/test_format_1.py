"""Models of format 1, on encoders whose conventions it got wrong.

`format-1` holds a ViT that expects 0.5 and 0.5, a channels-last Swin, the models, and in
`runs.json` the reports that each wrote for `studies()`. It is never made again.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from bench import migrate
from methods import Studies
from metrics import InputError
from tests.support import EXAMPLES, make_method

STORED = Path(__file__).parent / "format-1"
RUNS = json.loads((STORED / "runs.json").read_text())


def studies():
    rows, columns = np.mgrid[:16, :16]
    pixels = [(rows * n + columns * (n % 3) * 5 + 9 * n) % 256 for n in range(18, 34)]
    return Studies(np.array(pixels, np.uint8), np.arange(len(pixels))[:, None])


def migrated(name, tmp_path):
    """The folder of the model's files, read from a run folder that is made around them."""
    run = shutil.copytree(STORED / name, tmp_path / name)
    config = {"format_version": 1, "method": RUNS[name]["method"], "dataset": "custom"}
    (run / "config.json").write_text(json.dumps(config))
    (run / "state.json").write_text('{"details": {}}')
    return migrate.model(run)[0]


def loaded(name, folder):
    run = RUNS[name]
    settings = run["settings"] | {"encoder": STORED / run["settings"]["encoder"]}
    method = make_method(EXAMPLES[1] if run["method"] == "Pooled" else run["method"], **settings)
    method.load(folder)
    return method


def reports(method):
    return [prediction.report for prediction in method.generate(studies())]


@pytest.mark.parametrize("name", RUNS)
def test_an_old_model_writes_what_it_wrote(name, tmp_path):
    method = loaded(name, migrated(name, tmp_path))
    assert reports(method) == RUNS[name]["reports"]
    method.save(tmp_path)
    assert reports(loaded(name, tmp_path)) == RUNS[name]["reports"]


def told_the_new_normalisation(name, tmp_path):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    model = json.loads((folder / "model.json").read_text())
    own = {"mean": [0.5] * 3, "deviation": [0.5] * 3, "channels_last": False}
    (folder / "model.json").write_text(json.dumps(model | {"encoder_conventions": own}))
    return loaded(name, folder)


def test_the_new_normalisation_would_have_changed_its_reports(tmp_path):
    assert reports(told_the_new_normalisation("tuned", tmp_path)) != RUNS["tuned"]["reports"]


@pytest.mark.parametrize("name", ["frozen", "nearest"])
def test_frozen_features_of_another_normalisation_are_refused(name, tmp_path):
    with pytest.raises(InputError, match="no longer has the weights"):
        told_the_new_normalisation(name, tmp_path)
