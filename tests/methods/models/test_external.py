import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bench as api
from bench.datasets.image_cache import original_of_file
from methods import Context, Studies
from methods.models.external import write_input
from methods.vision.frontal import view_kind
from metrics import InputError
from tests.bench.runs.test_inputs import QUICK, STUDIES, make_dataset
from tests.support import OUTSIDE_COMMAND, OUTSIDE_PROGRAM

TEST = [name for name, facts in STUDIES.items() if facts[0] == "test"]
REPORTS = {name: f"Shade {10.0 * list(STUDIES).index(name)} at 400." for name in TEST}


@pytest.fixture
def outside(tmp_path, monkeypatch):
    (folder := tmp_path / "outside").mkdir()
    monkeypatch.setenv("OUTSIDE", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return folder


@pytest.fixture
def run(tmp_path, outside):
    dataset = make_dataset(tmp_path)

    def start(command=OUTSIDE_COMMAND, **settings):
        settings = {"command": command, **settings}
        api.run("external", dataset=dataset, settings=settings, out=tmp_path / "runs", **QUICK)
        return max((tmp_path / "runs").glob("external-*"), key=lambda path: path.stat().st_mtime)

    return start


def inputs(outside):
    return [json.loads(file.read_text()) for file in sorted(outside.glob("*.json"))]


def test_answers_are_matched_by_id_and_stripped_of_markup(run, tmp_path):
    folder = run(pretrained_on="mimic_cxr")
    stored = api.load_run(folder)
    assert stored.predictions == REPORTS
    assert "**Findings:** Shade 60.0" in (folder / "raw-answers.jsonl").read_text()
    assert (stored.record.inputs, stored.record.pretrained_on) == (["originals"], ["mimic_cxr"])
    assert stored.record.details["row_name"] == "outside_program.py"
    assert not list(tmp_path.glob("bench-*"))


def test_the_record_does_not_hold_the_command(run):
    assert OUTSIDE_PROGRAM.parent.name + "/" not in (run() / "result.json").read_text()


def test_the_input_holds_no_reference_and_no_name_from_the_dataset(run, outside):
    run()
    text = json.dumps(inputs(outside))
    assert "marker" not in text
    assert "why" not in text
    assert not [name for name in STUDIES if f'"{name}"' in text or f"{name}-0" in text]
    study = next(iter(inputs(outside)[0].values()))
    assert study["section_findings"] == study["section_impression"] == study["report"] == ""


def test_the_indication_and_an_earlier_report_are_given_on_request(run, outside):
    run(indication=True, prior=True)
    priors = {}
    for chunk in inputs(outside):
        for study in chunk.values():
            name = study["context"].removeprefix("Indication: why ")
            assert f"marker{name}" not in json.dumps(chunk)
            if "prior" in study:
                priors[name] = study["prior"]["report"][-3:-1]
    assert priors == {"c2": "c1", "c3": "c2", "x4": "x2"}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("crash", "failed with status 1: CUDA out of memory"),
        pytest.param("hang", "stopped after 4 s; raise timeout=", marks=pytest.mark.slow),
        ("drop", "no text under model_prediction for 1 of 4 studies"),
        ("null", "no text under model_prediction for 1 of 4 studies"),
        ("list", "one JSON object"),
        ("cut", "output.json"),
        ("silent", "wrote nothing"),
    ],
)
def test_a_failure_is_named_and_keeps_the_finished_chunks(run, outside, fault, message):
    (outside / "fault").write_text(fault)
    with pytest.raises(api.RunsFailed, match=message) as raised:
        run(chunk=4, timeout=4 if fault == "hang" else 0)
    kept = Path(str(raised.value).rpartition(" are in ")[2].rstrip(")"))
    assert json.loads((kept / "input.json").read_text()) == inputs(outside)[1]
    assert api.load_run(run(chunk=4, timeout=60)).predictions == REPORTS
    assert list(map(len, inputs(outside))) == [4, 4, 4]


@pytest.mark.slow
def test_a_run_folder_alone_starts_nothing(run, outside, tmp_path, refused):
    folder, image = run(), tmp_path / "a2-0.png"
    other = make_dataset(tmp_path, lambda sample: sample._replace(images=[image.name]))
    started = len(inputs(outside))
    for method in (None, "external", "external: "):
        with pytest.raises(InputError, match="never starts a program"):
            api.load_run(folder, method=method).generate([image])
        with pytest.raises(InputError, match="never starts a program"):
            api.evaluate(folder, dataset=other, method=method, metrics="bleu")
    assert "never starts a program" in refused("generate", folder, image)
    assert len(inputs(outside)) == started
    named = api.load_run(folder, method=f"external:{OUTSIDE_COMMAND}")
    assert named.generate([image])[0].report == "Shade 10.0 at 400."


def test_an_edited_script_is_another_run(run, tmp_path):
    script = Path(shutil.copy(OUTSIDE_PROGRAM, tmp_path / "my script.py"))
    command = OUTSIDE_COMMAND.replace(str(OUTSIDE_PROGRAM), str(script))
    first = run(command)
    script.write_text(script.read_text().replace("Shade", "Tone"))
    assert api.load_run(run(command)).predictions["c3"] == "Tone 60.0 at 400."
    with pytest.raises(InputError, match=r"not those that .* was made with"):
        api.load_run(first, method=f"external:{command}").generate([tmp_path / "a1-0.png"])


@pytest.mark.parametrize(
    ("command", "message"), [("", "needs a program"), ("no-such-program x", "was not found")]
)
def test_a_missing_program_is_refused(run, command, message):
    with pytest.raises(InputError, match=message):
        run(command)


@pytest.mark.parametrize(
    ("positions", "kinds", "key"),
    [
        (("AP", "LL"), ["Frontal", "Lateral"], 0),
        (("", ""), ["Unknown", "Unknown"], 1),
        (("", "LATERAL"), ["Unknown", "Lateral"], 0),
    ],
)
def test_the_key_image_is_the_named_frontal_or_the_most_symmetric(tmp_path, positions, kinds, key):
    ramp = np.tile(np.arange(0, 200, 2, dtype=np.uint8), (100, 1))
    for name, pixels in (("side", ramp), ("front", np.minimum(ramp, ramp[:, ::-1]))):
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    views = [original_of_file(tmp_path / f"{name}.png") for name in ("side", "front")]
    studies = Studies(np.empty(0), np.zeros((1, 2)), None, [Context(positions)], [views])
    (name,) = write_input(studies, tmp_path / "input.json", tmp_path / "images")
    study = json.loads((tmp_path / "input.json").read_text())[name]
    assert (study["frontal_lateral"], study["key_image_path"]) == (kinds, study["image_path"][key])


def test_a_view_is_known_however_it_is_spelt():
    spellings = {
        "Frontal": ["PA", "ap", "antero-posterior", "postero-anterior", "ANTERO_POSTERIOR"],
        "Lateral": ["LL", "lateral", "left lateral", "RIGHT_LATERAL", "XTABLE LATERAL"],
        "Unknown": ["", "Erect", "nan", "PA and lateral"],
    }
    for kind, positions in spellings.items():
        assert {view_kind(position) for position in positions} == {kind}
