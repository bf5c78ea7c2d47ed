"""What a release stored must open in every later one. A folder here is never made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

STORED = Path(__file__).parent / "format-1"
SETTINGS = {"width": 8, "feedforward": 8, "decoder_layers": 1, "max_length": 8, "epochs": 2}
SETTINGS |= {"graph_feedforward": 8, "kb_size": 2, "min_count": 1, "image_size": 32}
SETTINGS |= {"irc": "false"}  # no momentum copy, to keep the files small
COMMAND = ["run", "--methods", "dcl,kb_align", "--data", "data.csv", "--preset", "tiny"]
COMMAND += [f"--set={key}={value}" for key, value in SETTINGS.items()] + ["--device=cpu"]


def write_data(folder):
    rows = ["id,images,report,split"]
    for n in range(30):
        pixels = np.arange(256)[:, None] * n + np.arange(256) * (n % 2)
        Image.fromarray((pixels % 256).astype(np.uint8)).save(folder / f"{n}.png")
        report = ("The lungs are clear.", "A nodule in the lung.")[n % 2]
        rows.append(f"{n},{n}.png,{report},{'train' if n < 22 else 'val' if n < 26 else 'test'}")
    (folder / "data.csv").write_text("\n".join(rows))


@pytest.fixture
def runs(tmp_path):
    write_data(tmp_path)
    return shutil.copytree(STORED / "runs", tmp_path / "runs")


def test_finished_runs_are_kept_and_an_unfinished_one_resumes(bench, runs):
    said = bench(*COMMAND).err
    assert said.count("already finished") == 2
    assert "resuming at step 2 of 4" in said


def test_a_model_writes_what_it_wrote(bench, runs):
    folder = next(runs.glob("dcl-*"))
    for row in map(json.loads, (folder / "predictions.jsonl").read_text().splitlines()):
        assert bench("generate", folder, f"{row['id']}.png").out.strip() == row["report"]


def test_records_and_baselines_open(bench, runs):
    assert "dcl" in bench("leaderboard", runs).out
    assert "No drift" in bench("check", runs, "--baseline", STORED / "baseline.json").out


def test_a_folder_cannot_bring_code_as_its_encoder(refused, runs, tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda prompt: "y")
    folder = next(runs.glob("dcl-*"))
    (model := folder / "encoder").mkdir()
    (model / "own.py").write_text("open('ran', 'w').close()")
    (model / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.C"}}')
    config = json.loads((folder / "config.json").read_text())
    config["config"]["encoder"] = str(model)
    (folder / "config.json").write_text(json.dumps(config))
    assert "cannot load" in refused("generate", folder, "0.png")
    assert not (tmp_path / "ran").exists()
