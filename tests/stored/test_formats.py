"""What a release stored must open in every later one. A folder here is never made again.

`format-1` is from commit 8e05f90, `format-1-late` from 5a65267, and `format-2` from release 0.3.0.
Their data is that of `write_data`.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bench import load_run, read_results
from leaderboards.rows import make_boards

STORED = Path(__file__).parent
EARLY, LATE, SECOND = STORED / "format-1", STORED / "format-1-late", STORED / "format-2"
each_release = pytest.mark.parametrize("release", [EARLY, LATE, SECOND], ids=lambda path: path.name)
SCORED = ["--data=data.csv", "--protocol=r2gen"]  # which was the default on a manifest
DATA = [*SCORED, "--preset=tiny", "--device=cpu"]


def settings(**values):
    return [f"--set={key}={value}" for key, value in values.items()]


SMALL = settings(width=8, feedforward=8, decoder_layers=1, max_length=8, epochs=2)
SMALL += settings(min_count=1, image_size=32)
EARLY_RUN = ["run", "--methods=dcl,kb_align", *DATA, *SMALL, "--metrics=bleu,rouge,cider,ce"]
EARLY_RUN += settings(graph_feedforward=8, kb_size=2, irc="false")
FROZEN = [*DATA, *SMALL, *settings(freeze_encoder="true"), "--metrics=bleu,ce", "--no-constant"]
ABLATION = """
title = "Sizes"
method = "nearest"
metrics = ["bleu_4"]
rows = [
    { name = "32", set = { image_size = 32 }, reference = true },
    { name = "48", set = { image_size = 48 } },
]
"""


def write_data(folder):
    rows = ["id,images,report,split"]
    for n in range(30):
        pixels = np.arange(256)[:, None] * n + np.arange(256) * (n % 2)
        Image.fromarray((pixels % 256).astype(np.uint8)).save(folder / f"{n}.png")
        report = ("The lungs are clear.", "A nodule in the lung.")[n % 2]
        rows.append(f"{n},{n}.png,{report},{'train' if n < 22 else 'val' if n < 26 else 'test'}")
    (folder / "data.csv").write_text("\n".join(rows))
    other = ["id,images,report", *(row.rpartition(",")[0] for row in rows[23:29])]
    (folder / "other.csv").write_text("\n".join(other))


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Copies stored output folders into `runs`, beside their data, and returns that."""
    monkeypatch.chdir(tmp_path)
    write_data(tmp_path)
    return lambda folder: shutil.copytree(folder, tmp_path / "runs", dirs_exist_ok=True)


@pytest.fixture
def no_training(monkeypatch):
    def train(*arguments, **options):
        pytest.fail("a finished run was trained again")

    monkeypatch.setattr("bench.runs.data.TrainingData.task", train)


def lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def bleu(folder):
    return {(r.experiment, r.seed, r.value("bleu_4")) for r in read_results(folder)}


@pytest.mark.slow
def test_finished_runs_are_kept_and_an_unfinished_one_resumes(bench, stored):
    runs = stored(EARLY / "runs")
    said = bench(*EARLY_RUN).err
    assert "resuming at step 2 of 4" in said
    assert said.count("epoch 2/2") == 1
    assert bleu(runs) > bleu(EARLY / "runs")
    assert len(list(runs.glob("dcl-*"))) == len(list(runs.glob("kb_align-*"))) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "method"),
    [(LATE, ["--methods=kb_align", "--set=kb_size=2"]), (SECOND, ["--methods=kb_base"])],
)
def test_a_resumed_run_ends_as_it_would_have(release, method, bench, stored):
    runs = stored(release / "runs")
    said = bench("run", *method, *FROZEN, "--seeds=0,1").err
    assert "resuming at step 2 of 4" in said
    assert said.count("epoch 2/2") == 1
    found = lines(next(runs.glob("*-seed1")) / "log.jsonl")
    for epoch, wanted in zip(found, lines(release / "uninterrupted-log.jsonl"), strict=True):
        assert epoch["loss"] == pytest.approx(wanted["loss"], rel=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "format-1/runs/dcl-*",
        "format-1-late/runs/kb*0",
        "format-1-late/findings/kb*",
        "format-2/runs/*0",
    ],
)
def test_a_model_writes_what_it_wrote_before_and_after_its_upgrade(name, bench, stored, tmp_path):
    (source,) = STORED.glob(name)
    runs = stored(source.parent)
    folder, rows = runs / source.name, lines(source / "predictions.jsonl")

    def written(path):
        return [each.report for each in load_run(path).generate([f"{r['id']}.png" for r in rows])]

    before = contents(runs)
    assert written(folder) == [row["report"] for row in rows]
    assert contents(runs) == before  # so a read-only folder serves as well
    bench("evaluate", folder, "--metrics=bleu")
    alone = shutil.copytree(folder / "model", tmp_path / "shared")
    assert written(folder) == written(alone) == [row["report"] for row in rows]


@each_release
def test_reading_records_and_baselines_writes_nothing(release, bench, stored):
    runs = stored(release / "runs")
    before = contents(runs)
    assert "No drift" in bench("check", runs, "--baseline", release / "baseline.json").out
    folder = next(runs.glob("[dk]*/result.json")).parent
    record = json.loads((folder / "result.json").read_text())
    found = json.loads(bench("score", folder, *SCORED, "--metrics=bleu", "--json").out)
    assert found["signature"].split("|labeler")[0] == record["signature"].split("|labeler")[0]
    assert found["metrics"]["bleu_4"]["value"] == pytest.approx(
        record["metrics"]["bleu_4"]["value"]
    )
    assert contents(runs) == before


@pytest.mark.parametrize("release", [LATE, SECOND])
def test_an_evaluation_is_not_made_again(release, bench, stored):
    folder = next(stored(release / "runs").glob("*-seed0"))
    next(folder.rglob("weights.safetensors")).unlink()  # so that nothing can be generated
    before = bleu(folder)
    bench("evaluate", folder, "--data=other.csv", "--metrics=bleu,rouge")
    assert bleu(folder) == before
    assert any(record.trained_on and "rouge_l" in record.metrics for record in read_results(folder))


def test_a_saved_row_is_added_to(bench, stored):
    runs = stored(folder := EARLY / "ablation")
    (row,) = runs.glob("Theirs-*")
    file = shutil.copy(row / "predictions.jsonl", "theirs.jsonl")
    options = ["--name=Theirs", "--metrics=cider,ce", "--labeler=builtin:chexpert"]
    bench("score", file, *SCORED, *options)
    assert list(runs.glob("Theirs-*")) == [row]
    assert bleu(runs) == bleu(folder)
    assert read_results(row)[0].outputs["ce_f1_micro"].signature.count("|text:") == 1


@pytest.mark.usefixtures("no_training")
@pytest.mark.parametrize(
    ("folder", "command"),
    [
        ("folds", ["run", "--methods=constant", "--folds=2"]),
        ("sweep", ["sweep", "--methods=nearest", "--grid=image_size=32,48", "--rank-by=bleu_4"]),
    ],
)
def test_folds_and_sweeps_are_not_trained_again(folder, command, bench, stored):
    runs = stored(LATE / folder)
    bench(*command, *DATA, "--metrics=bleu,rouge")
    assert bleu(runs) == bleu(LATE / folder)
    assert any(record.value("rouge_l") is not None for record in read_results(runs))


@pytest.mark.usefixtures("no_training")
@each_release
def test_an_ablation_keeps_its_table(release, bench, stored):
    runs = stored(release / "ablation")
    Path("sizes.toml").write_text(ABLATION)
    printed = bench("ablate", "sizes.toml", *DATA, "--metrics=bleu").out
    assert 0 < printed.index("0.755") < printed.index("0.537")
    assert bleu(runs) == bleu(release / "ablation")


@pytest.mark.slow
def test_tables_are_made_from_stored_plans(bench, monkeypatch):
    monkeypatch.setattr("leaderboards.render.plots.figures", lambda board: {})  # to save time
    bench("leaderboard", EARLY / "ablation", LATE / "ablation", "--out=board")
    early, late = (file.read_text() for file in Path("board").glob("ablation-sizes*.md"))
    assert early != late
    for table in (early, late):
        assert 0 < table.index("0.755") < table.index("0.537")


@pytest.mark.usefixtures("no_training")
def test_a_wrongly_normalised_run_is_set_aside_and_its_correction_kept(bench, stored):
    stored(EARLY / "encoder")
    runs = stored(LATE / "encoder")
    before = bleu(runs)
    encoder = settings(encoder="timm/test_resnet.r160_in1k", image_size=32)  # which expects 0.5
    bench("run", "--methods=nearest", *DATA, *encoder, "--metrics=bleu", "--no-constant")
    assert "normalisation=ImageNet" in (runs / "leaderboard.md").read_text()
    assert bleu(runs) == before
    assert {folder.name.split("-")[2] for folder in runs.glob("*/")} == {key for key, *_ in before}


@pytest.mark.slow
def test_the_releases_plug_ins_keep_their_runs_and_still_train(bench, stored):
    runs = stored(EARLY / "plug-ins" / "runs")
    specs = [f"{EARLY}/plug-ins/{name.lower()}.py:{name}" for name in ("Brightness", "Pooled")]
    command = ["run", "--methods", ",".join(specs), *DATA, *SMALL, "--no-constant"]
    done = bench(*command, "--seeds=0,1", "--labeler=builtin:chexpert", "--metrics=bleu,ce")
    assert done.err.count("epoch 2/2") == 1
    (board,) = make_boards(read_results(runs))
    assert [[record.seed for record in row.records] for row in board.rows] == [[0, 1]] * 2
    for folder, spec in zip(sorted(runs.glob("*-seed0")), specs, strict=True):
        run = load_run(folder, method=spec)
        written = run.generate([f"{name}.png" for name in run.predictions])
        assert [each.report for each in written] == list(run.predictions.values())


def test_a_run_keeps_its_labeler(bench, stored):
    folder = next(stored(EARLY / "runs").glob("dcl-*"))
    signature = json.loads((folder / "result.json").read_text())["signature"]
    for command in ("score", "evaluate"):
        found = bench(command, folder, *SCORED, "--metrics=bleu,ce", "--json").out
        assert json.loads(found)["signature"] == signature


def test_a_folder_cannot_bring_code_as_its_encoder(refused, stored, tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda prompt: "y")
    folder = next(stored(EARLY / "runs").glob("dcl-*"))
    (model := folder / "encoder").mkdir()
    (model / "own.py").write_text("open('ran', 'w').close()")
    (model / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.C"}}')
    config = json.loads((folder / "config.json").read_text())
    config["config"]["encoder"] = str(model)
    (folder / "config.json").write_text(json.dumps(config))
    assert "cannot load" in refused("generate", folder, "0.png")
    assert not (tmp_path / "ran").exists()
