import json
import shutil

import pytest
from PIL import Image

from bench import generate, load_run
from bench.cli import main
from metrics import LABELS, restore_prose
from metrics.readers.reports import read_reports
from tests.support import EXAMPLES, write_annotation

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Run folders by method, and one test study's images; the dataset itself is deleted."""
    root = tmp_path_factory.mktemp("generate")
    data = write_annotation(root / "data")
    command = ["run", "--methods", f"dcl,kb_align,nearest,{EXAMPLES[0]}", "--preset", "tiny"]
    command += ["--dataset", "iu_xray", "--data", str(data), "--out", str(root), "--no-constant"]
    assert main([*command, "--set", "epochs=1", "--set", "max_length=12"]) == 0
    images = sorted(shutil.move(data / "images" / "phantom-test-0000", root / "study").iterdir())
    shutil.rmtree(data)
    return {path.name.split("-")[0]: path for path in root.glob("*-seed0")}, images


@pytest.mark.parametrize("name", ["dcl", "kb_align", "nearest"])
@pytest.mark.parametrize("part", [".", "model"])
def test_a_run_or_its_model_alone_repeats_its_prediction(bench, trained, tmp_path, name, part):
    folders, images = trained
    done = bench(
        "generate", shutil.copytree(folders[name] / part, tmp_path / "copy"), *images, "--group", 2
    )
    first = (folders[name] / "predictions.jsonl").read_text().splitlines()[0]
    assert done.out == restore_prose(json.loads(first)["report"]) + "\n"
    assert done.err.count("not for patient care") == 1


def test_dcl_shows_its_reports_and_graph(bench, trained, tmp_path):
    folders, images = trained
    shown = bench(
        "generate", folders["dcl"], *images, "--group", 2, "--explain", "--picture", "graph.png"
    ).out
    assert shown.count("phantom-train-") == 3
    assert "└─ +" in shown
    with Image.open(tmp_path / "graph.png") as picture:
        assert (213, 94, 0) in {colour for _, colour in picture.convert("RGB").getcolors(1 << 20)}


def test_kb_align_shows_its_probabilities(bench, trained):
    folders, images = trained
    shown = bench("generate", folders["kb_align"], images[0], "--explain")
    assert all(label in shown.out for label in LABELS)
    assert "repeated" in shown.err
    lines = bench("generate", folders["kb_align"], *images, "--group", 1, "--json").out.splitlines()
    assert [json.loads(line)["images"] for line in lines] == [[str(image)] for image in images]


def test_loose_images_are_never_paired_unasked(refused, trained):
    folders, images = trained
    assert "--group" in refused("generate", folders["nearest"], *images)
    assert "--group" in refused("generate", folders["nearest"], images[0].parent)


@pytest.mark.parametrize("out", ["a.csv", "a.jsonl"])
def test_a_file_of_reports_has_each_studys_own(bench, refused, trained, tmp_path, out):
    folders, _ = trained
    data = write_annotation(tmp_path / "data")
    studies = sorted(data.glob("images/phantom-test-*"))
    bench("generate", folders["nearest"], *studies, "--out", out)
    written, run = read_reports(tmp_path / out), load_run(folders["nearest"])
    assert written.ids == list(run.predictions)
    assert written.texts == list(map(restore_prose, run.predictions.values()))
    assert len(set(written.texts)) > 1
    assert "exists already" in refused("generate", folders["nearest"], *studies, "--out", out)


def test_python_reads_a_manifest_without_reports(trained, tmp_path, caplog):
    folders, (frontal, lateral) = trained
    (tmp_path / "new.csv").write_text(f"id,images\n=007,{frontal};{lateral};{frontal}\n")
    (only,) = generate(folders["nearest"], tmp_path / "new.csv", out=tmp_path / "out.csv")
    assert (only.id, only.images) == ("=007", [str(frontal), str(lateral)])
    assert only.prediction.report == next(iter(load_run(folders["nearest"]).predictions.values()))
    assert only.report[0].isupper()
    assert "from their first 2: '=007'" in caplog.text
    assert "\n'=007," in (tmp_path / "out.csv").read_text()


def test_a_run_folder_cannot_name_code_to_run(bench, refused, trained, tmp_path):
    folders, images = trained
    assert bench("generate", folders["Brightness"], images[0], "--method", EXAMPLES[0]).out.strip()
    (tmp_path / "code.py").write_text("open('ran', 'w')")
    config = shutil.copytree(folders["Brightness"], tmp_path / "run") / "model" / "card.json"
    config.write_text(config.read_text().replace('"Brightness"', '"code.py:X"'))
    assert "is a plug-in" in refused("generate", "run", images[0])
    assert not (tmp_path / "ran").exists()


def test_mistakes_get_one_line(refused, trained, tmp_path):
    folders, images = trained
    assert "not a run folder" in refused("generate", tmp_path, images[0])
    assert "cannot read the image" in refused("generate", folders["dcl"], "absent.png")
    assert ".csv or .jsonl" in refused("generate", folders["dcl"], images[0], "--out", "a.txt")
    assert "grows a graph" in refused(
        "generate", folders["nearest"], images[0], "--picture", "a.png"
    )
    for name in ("dcl", "nearest"):
        (shutil.copytree(folders[name], tmp_path / name) / "model/weights.safetensors").write_text(
            "cut"
        )
        assert "damaged" in refused("generate", name, images[0])
