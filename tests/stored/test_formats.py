"""What a release stored must open in every later one. A folder here is never made again."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bench import load_run, read_results
from leaderboards.rows import make_boards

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


@pytest.mark.slow
def test_finished_runs_are_kept_and_an_unfinished_one_resumes(bench, runs):
    said = bench(*COMMAND).err
    assert said.count("already finished") == 2
    assert "resuming at step 2 of 4" in said


def test_a_model_writes_what_it_wrote(bench, runs):
    folder = next(runs.glob("dcl-*"))
    for row in map(json.loads, (folder / "predictions.jsonl").read_text().splitlines()):
        assert bench("generate", folder, f"{row['id']}.png").out.strip() == row["report"]


@pytest.mark.slow
def test_records_and_baselines_open(bench, runs):
    assert "dcl" in bench("leaderboard", runs).out
    assert "No drift" in bench("check", runs, "--baseline", STORED / "baseline.json").out


@pytest.mark.slow
def test_the_releases_plug_ins_keep_their_runs_and_still_train(bench, tmp_path):
    write_data(tmp_path)
    runs = shutil.copytree(STORED / "plug-ins" / "runs", tmp_path / "runs")
    specs = [f"{STORED}/plug-ins/{name.lower()}.py:{name}" for name in ("Brightness", "Pooled")]
    command = ["run", "--methods", ",".join(specs), *COMMAND[3:], "--no-constant"]
    command = [part for part in command if not re.search("graph_|kb_|irc", part)]
    done = bench(*command, "--seeds", "0,1", "--labeler", "builtin:chexpert")
    assert done.err.count("already finished, skipping") == 2
    assert [board.rows[0].first.seed for board in make_boards(read_results(runs))] == [0]
    for folder, spec in zip(sorted(runs.glob("*-seed0")), specs, strict=True):
        run = load_run(folder, method=spec)
        written = run.generate([f"{name}.png" for name in run.predictions])
        assert [each.report for each in written] == list(run.predictions.values())


@pytest.mark.slow
def test_a_run_keeps_its_record_and_its_labeler(bench, runs):
    folder = next(runs.glob("dcl-*"))
    stored = (folder / "result.json").read_bytes()
    bench(*COMMAND)
    assert (folder / "result.json").read_bytes() == stored
    assert "No drift" in bench("check", runs, "--baseline", STORED / "baseline.json").out
    for command in ("score", "evaluate"):
        found = json.loads(bench(command, folder, "--data", "data.csv", "--json").out)
        assert found["signature"] == json.loads(stored)["signature"]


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
