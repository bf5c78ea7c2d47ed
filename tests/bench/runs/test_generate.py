import json
import shutil

import pytest
from PIL import Image

from bench.cli import main
from metrics import LABELS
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
def test_a_run_folder_alone_repeats_its_prediction(bench, trained, name):
    folders, images = trained
    done = bench("generate", folders[name], *images)
    first = (folders[name] / "predictions.jsonl").read_text().splitlines()[0]
    assert done.out == json.loads(first)["report"] + "\n"
    assert done.err.count("not for patient care") == 1


def test_dcl_shows_its_reports_and_graph(bench, trained, tmp_path):
    folders, images = trained
    shown = bench("generate", folders["dcl"], *images, "--explain", "--picture", "graph.png").out
    assert shown.count("phantom-train-") == 3
    assert "└─ +" in shown
    with Image.open(tmp_path / "graph.png") as picture:
        assert (213, 94, 0) in {colour for _, colour in picture.convert("RGB").getcolors(1 << 20)}


def test_kb_align_shows_its_probabilities(bench, trained):
    folders, images = trained
    shown = bench("generate", folders["kb_align"], images[0], "--explain")
    assert all(label in shown.out for label in LABELS)
    assert "repeated" in shown.err
    lines = bench("generate", folders["kb_align"], *images, *images, "--json").out.splitlines()
    assert [json.loads(line)["images"] for line in lines] == [list(map(str, images))] * 2


def test_a_run_folder_cannot_name_code_to_run(bench, refused, trained, tmp_path):
    folders, images = trained
    assert bench("generate", folders["Brightness"], *images, "--method", EXAMPLES[0]).out.strip()
    (tmp_path / "code.py").write_text("open('ran', 'w')")
    config = shutil.copytree(folders["Brightness"], tmp_path / "run") / "config.json"
    config.write_text(config.read_text().replace('"Brightness"', '"code.py:X"'))
    assert "is a plug-in" in refused("generate", "run", *images)
    assert not (tmp_path / "ran").exists()


def test_mistakes_get_one_line(refused, trained, tmp_path):
    folders, images = trained
    assert "not a run folder" in refused("generate", tmp_path, *images)
    assert "cannot read the image" in refused("generate", folders["dcl"], "absent.png")
    assert "takes 2 views" in refused("generate", folders["dcl"], *images, images[0])
    assert "grows a graph" in refused("generate", folders["nearest"], *images, "--picture", "a.png")
    for name in ("dcl", "nearest"):
        (shutil.copytree(folders[name], tmp_path / name) / "weights.safetensors").write_text("cut")
        assert "damaged" in refused("generate", name, *images)
