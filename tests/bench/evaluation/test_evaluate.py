import json
import shutil

import numpy as np
import pytest
from PIL import Image

from bench import load_run
from bench.cli import main
from metrics import score
from tests.support import EXAMPLES, results, write_annotation

pytestmark = pytest.mark.slow

FAST = ("--metrics", "bleu,cider,ce")
REPORTS = ["Marked cardiomegaly.", "No effusion is found.", "A nodule in the left lung."] * 2


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("evaluate")
    data = write_annotation(root / "home")
    command = ["run", "--methods", f"guided,{EXAMPLES[0]}", "--preset", "tiny", "--device", "cpu"]
    assert main([*command, *FAST, "--data", str(data), "--out", str(root / "runs")]) == 0
    return root


@pytest.fixture
def run(trained, tmp_path):
    """A copy of the runs, and another hospital's manifest with one image of each study."""
    rows = ["id,images,report"]
    for n, report in enumerate(REPORTS):
        pixels = np.random.default_rng(n).integers(40 * n + 10, size=(64, 64), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / f"{n}.png")
        rows.append(f"x{n},{n}.png,{report}")
    (tmp_path / "other.csv").write_text("\n".join(rows))
    return next(shutil.copytree(trained / "runs", tmp_path / "runs").glob("guided-*"))


def test_a_model_is_tested_on_another_dataset(bench, run, monkeypatch):
    before = (run / "result.json").read_bytes()
    assert "guided (trained on home)" in bench("evaluate", run, "--data", "other.csv", *FAST).out
    (record,) = results(run / "evaluations")
    assert (record["trained_on"]["source"], record["samples"], record["seed"]) == ("home", 6, 0)
    assert "protocol:r2gen-full" in record["signature"]
    assert record["roc"]["source"] == "probabilities"
    assert (run / "result.json").read_bytes() == before

    written = [load_run(run).generate([f"{n}.png"])[0].report for n in range(6)]
    expected = score(written, REPORTS, metrics=["bleu"])["bleu_1"].value
    assert record["metrics"]["bleu_1"]["value"] == expected
    (folder,) = (run / "evaluations").iterdir()
    assert json.loads(bench("score", folder, *FAST, "--json").out)["metrics"] == record["metrics"]

    monkeypatch.setattr("bench.evaluation.predict", lambda *_: pytest.fail("done twice"))
    bench("evaluate", run, "--data", "other.csv", *FAST)
    bench("evaluate", run, "--data", "other.csv", *FAST, "--protocol", "dcl")
    assert len(results(run)) == 3


def test_a_folder_of_runs_keeps_its_baseline_in_the_tables(bench, refused, run):
    command = ("evaluate", "runs", "--data", "other.csv", *FAST)
    assert "--method FILE.py:Brightness" in refused(*command)
    bench(*command, "--method", EXAMPLES[0])
    shown = bench("leaderboard", "runs").out
    assert shown.count("better than every constant row") == 2
    assert "constant (trained on home)" in shown
    assert "external validation" in shown
    bench("check", "runs", "--baseline", "b.json", "--update")
    assert "No drift" in bench("check", "runs", "--baseline", "b.json").out


def test_other_images_under_the_same_reports_are_another_row(bench, run, tmp_path):
    bench("evaluate", run, "--data", "other.csv", *FAST)
    shutil.copy(tmp_path / "5.png", tmp_path / "0.png")
    bench("evaluate", run, "--data", "other.csv", *FAST)
    assert len({record["experiment"] for record in results(run / "evaluations")}) == 2


def test_images_that_were_trained_on_are_counted(bench, run, trained, tmp_path):
    shutil.copy(trained / "home/images/phantom-train-0003/1.png", tmp_path / "0.png")
    done = bench("evaluate", run, "--data", "other.csv", *FAST)
    assert "1 of these 6 studies have an image that was trained on" in done.err
    assert "1 of these studies" in " ".join(done.out.split())


def test_its_own_data_is_scored_again_wherever_it_lies(bench, run, trained, tmp_path, monkeypatch):
    moved = shutil.copytree(trained / "home", tmp_path / "moved")
    monkeypatch.setattr("bench.evaluation.predict", lambda *_: pytest.fail("generated"))
    bench("evaluate", run, "--data", moved, "--protocol", "dcl", *FAST)
    bench("evaluate", run, "--metrics", "rouge")
    again, first = results(run)
    assert (again["trained_on"], again["experiment"]) == (None, first["experiment"])
    assert again["roc"] == first["roc"]
    assert {"rouge_l", "cider"} <= first["metrics"].keys()


def test_the_validation_split_can_be_scored(bench, run):
    as_in_training = ("--split", "val", "--protocol", "r2gen")
    record = json.loads(bench("evaluate", run, *as_in_training, *FAST, "--json").out)
    assert record["metrics"]["cider"]["value"] == record["validation"]["metrics"]["cider"]["value"]
    assert (record["samples"], record["trained_on"]) == (8, None)


def test_mistakes_get_one_line(refused, run, tmp_path):
    assert "holds no finished one" in refused("evaluate", tmp_path)
    assert "test split alone" in refused("evaluate", run, "--data", "other.csv", "--split", "val")
    (tmp_path / "0.png").unlink()
    assert "0.png" in refused("evaluate", run, "--data", "other.csv")
