"""A run's `model` folder, copied alone to another machine."""

import json
import os
import shutil
import stat

import pytest

import bench as api
from bench.runs.folder import shareable
from metrics import InputError
from tests.support import OUTSIDE_COMMAND, write_annotation

FAST = {"metrics": "bleu,cider", "device": "cpu"}


def train(tmp_path, method, **settings):
    data = write_annotation(tmp_path / "secret-place" / "data")
    options = {"data": data, "preset": "tiny", "out": tmp_path / "secret-place" / "runs"}
    (record,) = api.run(method, settings=settings, constant=False, **options, **FAST)
    (run,) = options["out"].glob(f"{method}-*")
    return record, run, data


@pytest.mark.slow
def test_a_copied_model_generates_and_evaluates_as_its_run_did(tmp_path, monkeypatch):
    before = os.umask(0o022)
    try:
        record, run, data = train(tmp_path, "kb_align", epochs=1, max_length=12)
    finally:
        os.umask(before)
    predictions, there = api.load_run(run).predictions, tmp_path / "there"
    model = shutil.copytree(run / "model", there / "model")
    data = shutil.copytree(data, there / "data")
    shutil.rmtree(tmp_path / "secret-place")
    monkeypatch.chdir(there)
    files = sorted(model.rglob("*"))
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o644}
    assert not [file for file in files if b"secret-place" in file.read_bytes()]

    studies = [sorted((data / "images" / name).iterdir()) for name in predictions]
    written = api.load_run(model).generate(studies)
    assert [each.report for each in written] == list(predictions.values())
    (again,) = api.evaluate(model, data=data, **FAST)
    assert (again.metrics, again.experiment) == (record.metrics, record.experiment)
    other = write_annotation(there / "other", (4, 2, 3))
    (outside,) = api.evaluate(model, data=other, **FAST)
    assert outside.trained_on.source == "data"
    assert len(api.read_results("runs")) == 2
    assert sorted(model.rglob("*")) == files
    with pytest.raises(InputError, match="--data"):
        api.evaluate(model)


def test_a_model_inside_its_run_stands_for_the_run(tmp_path):
    record, run, _ = train(tmp_path, "random")
    assert api.evaluate(run / "model", **FAST) == [record]


@pytest.mark.slow
def test_a_card_does_not_give_away_an_outside_programs_command(tmp_path):
    _, run, _ = train(tmp_path, "external", command=OUTSIDE_COMMAND)
    card = json.loads((run / "model" / "card.json").read_text())
    assert card["details"].pop("row_name") == "outside_program.py"
    assert "outside_program" not in json.dumps(card)
    assert "outside_program" in json.loads((run / "config.json").read_text())["config"]["command"]


def test_only_paths_are_cut_from_a_card(tmp_path, monkeypatch):
    (tmp_path / "mine" / "encoder").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    kept = {"hub": "timm/resnet18.a1_in1k", "prompt": "/no_think", "files": {"a/b.json": "0"}}
    paths = {"moved": "/home/me/words.json", "near": ["mine/encoder"], "home": "~/me/graph.json"}
    cut = {"moved": "words.json", "near": ["encoder"], "home": "graph.json"}
    assert shareable(kept | paths) == kept | cut


@pytest.mark.slow
def test_a_model_holds_training_text_only_if_its_decoding_needs_it(small_phantom, tmp_path):
    holding = {}
    for decoding in ("findings", "beam"):
        settings = {"epochs": 1, "max_length": 12, "decoding": decoding}
        (record,) = api.run("dcl", settings=settings, out=tmp_path, constant=False, **FAST)
        (run,) = tmp_path.glob(f"dcl-*{record.experiment}*")
        quoted = json.loads((run / "quoted-reports.json").read_text()).values()
        sentences = {part.strip() for report in quoted for part in report.split(".")}
        content = b"".join(file.read_bytes() for file in (run / "model").iterdir())
        holding[decoding] = any(each.encode() in content for each in sentences if " " in each)
        assert (run / "model" / "HOLDS_TRAINING_REPORTS.txt").exists() == holding[decoding]
    assert holding == {"findings": True, "beam": False}
