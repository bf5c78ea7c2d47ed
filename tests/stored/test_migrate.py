"""The migration itself, on copies of the folders that format 1 releases stored."""

import json
import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from bench import migrate
from metrics import InputError
from metrics.base.storage import file_digest

STORED = Path(__file__).parent
DCL = "format-1/runs/dcl-custom-5a1242c95b-seed0"
RUNS = {
    "early": "format-1/ablation/nearest-custom-ed487c5dd0-seed0",
    "early, dcl": DCL,
    "early, interrupted": "format-1/runs/kb_align-custom-15248d2633-seed0",
    "early, plug-in": "format-1/plug-ins/runs/Brightness-custom-58a29f88da-seed0",
    "late, evaluated": "format-1-late/runs/kb_align-custom-4f0fc4743f-seed0",
    "late, validated": "format-1-late/sweep/nearest-custom-ed487c5dd0-seed0",
}


def copied(name, out):
    return shutil.copytree(STORED / name, out / Path(name).name)


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def upgrade(run):
    for leftover in run.rglob(".*.partial"):  # as taking a run's lock does
        leftover.unlink()
    migrate.upgrade(run, dict)


def snapshot(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def restored(files, folder):
    folder.mkdir(parents=True)
    for name, content in sorted(files.items()):
        (folder / name).mkdir() if content is False else (folder / name).write_bytes(content)
    return folder


def opened(run):
    """A run's records and card, and what its model holds, however far its upgrade has come."""
    names = ("result.json", "validation.json")
    records = [migrate.read_record(p) for name in names for p in sorted(run.rglob(name))]
    model = migrate.model(run)
    if model is None and (run / "model" / "card.json").exists():
        model = run / "model", json.loads((run / "model" / "card.json").read_text())
    if model is None:
        return records, None
    folder, card = model
    assert card["files"] == {name: file_digest(folder / name) for name in card["files"]} != {}
    stored = json.loads((folder / "model.json").read_text())
    for each in stored.get("assets", {}).get("reports", {}).values():
        if "report" not in each:
            each["report"] = json.loads((run / "quoted-reports.json").read_text())[each["id"]]
    return records, card | {"files": card["files"] | {"model.json": stored}}


@pytest.mark.parametrize("kind", RUNS)
def test_an_upgrade_that_is_killed_at_any_point_loses_nothing(kind, tmp_path, monkeypatch):
    run = copied(RUNS[kind], tmp_path)
    if "plug-in" in kind:  # which may have saved a folder with the name that format 2 takes
        (run / "model" / "deep").mkdir(parents=True)
        (run / "model" / "deep" / "own.txt").write_text("weights")
    before, moments = opened(run), []

    def noted(operation):
        def call(*arguments, **options):
            # What a kill leaves is the folder as it is now, since no clean-up would follow.
            if (now := snapshot(run)) not in moments:
                moments.append(now)
            return operation(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for name in ("mkdir", "fsync", "replace", "rename", "unlink", "rmdir"):
            patch.setattr(os, name, noted(getattr(os, name)))
        upgrade(run)
    assert len(moments) >= 8
    assert opened(run) == before
    assert migrate.model(run) is None
    assert not any(b'"format_version": 1' in file.read_bytes() for file in run.rglob("*.json"))
    for number, moment in enumerate([*moments, snapshot(run)]):
        left = restored(moment, tmp_path / str(number) / run.name)
        assert opened(left) == before
        assert snapshot(left) == moment  # reading writes nothing
        upgrade(left)
        assert opened(left) == before
        assert snapshot(left).keys() == snapshot(run).keys()


def test_a_users_own_file_stays_out_of_the_model(tmp_path):
    run = copied(RUNS["early"], tmp_path)
    (run / "notes.txt").write_text("mine")
    (run / "weights.safetensors").chmod(0o600)
    upgrade(run)
    names = {"card.json", "model.json", "weights.safetensors", "HOLDS_TRAINING_REPORTS.txt"}
    assert {file.name for file in (run / "model").iterdir()} == names
    assert {file.stat().st_mode for file in (run / "model").iterdir()} == {
        (run / "notes.txt").stat().st_mode
    }


def test_dcls_model_gives_its_reports_to_the_run(tmp_path):
    upgrade(run := copied(DCL, tmp_path))
    assert json.loads((run / "quoted-reports.json").read_text())["1"] == "a nodule in the lung ."
    assert not any(b"nodule in the" in file.read_bytes() for file in (run / "model").iterdir())
    assert not list(run.rglob("HOLDS_*"))


def test_an_upgrade_does_not_hide_damage(tmp_path):
    run = copied(RUNS["late, evaluated"], tmp_path)
    expected = file_digest(run / "weights.safetensors")
    (run / "weights.safetensors").write_bytes(b"cut short")
    (run / "result.json").write_text("{")
    upgrade(run)
    card = json.loads((run / "model" / "card.json").read_text())
    assert card["files"]["weights.safetensors"] == expected
    assert card["experiment"] == "4f0fc4743f"
    assert (run / "result.json").read_text() == "{"


def test_a_damaged_state_is_named_and_can_still_be_mended(tmp_path):
    run = copied(RUNS["late, evaluated"], tmp_path)
    before, state = opened(run), (run / "state.json").read_bytes()
    (run / "state.json").write_text("{")
    with pytest.raises(InputError, match=r"state\.json"):
        migrate.model(run)
    upgrade(run)
    (run / "state.json").write_bytes(state)
    upgrade(run)
    assert opened(run) == before


def test_an_upgrade_does_not_sign_a_damaged_checkpoint(tmp_path):
    run = copied("format-1-late/runs/kb_align-custom-4f0fc4743f-seed1", tmp_path)
    file = run / "checkpoint" / "last.safetensors"
    file.write_bytes(damaged := file.read_bytes()[:-4] + b"oops")
    upgrade(run)
    assert file.read_bytes() == damaged


@pytest.mark.parametrize("name", ["../theirs.txt", "predictions.jsonl"])
def test_a_list_of_files_cannot_reach_beyond_the_model(name, tmp_path):
    run = copied(RUNS["late, evaluated"], tmp_path)
    (tmp_path / "theirs.txt").write_text("kept")
    edit(run / "state.json", files={name: "0"})
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="cannot be a file of its model"):
        upgrade(run)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"format_version": 3}, "newer than this release"),
        ({"format_version": None}, "no format_version"),
        ({"metrics": 4}, "damaged result record"),
        ({"config": []}, "damaged result record"),
    ],
)
def test_a_record_that_cannot_be_read_is_named(changes, said, tmp_path):
    file = copied(RUNS["early"], tmp_path) / "result.json"
    edit(file, **changes)
    with pytest.raises(InputError, match=said):
        migrate.read_record(file)


def test_every_stored_record_keeps_its_scores():
    for file in STORED.glob("format-*/**/result.json"):
        stored, record = json.loads(file.read_text()), migrate.read_record(file)
        assert {name: record.value(name) for name in record.outputs} == {
            name: score["value"] for name, score in stored["metrics"].items()
        }
        assert record.signature == stored["signature"]


def of_two_ranks(out, suffix="", **details):
    run = shutil.copytree(STORED / DCL, out / (Path(DCL).name + suffix))
    for file in (run / "state.json", run / "result.json"):
        edit(file, hardware={"processes": 2}, details=details)
    return run


def begun(out, name="dcl-custom", keys=("5a1242c95b", "0000000000")):
    return migrate.begun_version(out, name, 1, lambda version: keys[version - 1])


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_a_run_with_one_ranks_negatives_gives_way_to_its_correction(is_upgraded, tmp_path):
    run = of_two_ranks(tmp_path)
    corrected = of_two_ranks(tmp_path, "-corrected", negatives="all ranks")
    before = opened(run), opened(corrected)
    if is_upgraded:
        upgrade(run)
        upgrade(corrected)
    (record,), card = before[0]
    assert record.experiment == card["experiment"] != "5a1242c95b"
    assert (record.overrides["negatives"], card["training"]) == ("one rank", None)
    for _ in range(2):
        assert begun(tmp_path) == 1
        aside = tmp_path / f"dcl-custom-{record.experiment}-seed0"
        assert set(tmp_path.iterdir()) == {aside, run}
        assert (opened(aside), opened(run)) == before


def test_a_folder_in_use_is_not_moved(tmp_path):
    run = of_two_ranks(tmp_path)
    with FileLock(run / ".lock"), pytest.raises(InputError, match="another process"):
        begun(tmp_path)
    assert begun(tmp_path) is None
    assert not run.exists()


@pytest.mark.parametrize(
    ("method", "config", "trains"),
    [
        ("external", {}, False),
        ("vlm", {"epochs": 0, "model": "someone/model"}, False),
        ("vlm", {"epochs": 1, "model": "someone/model"}, True),
        ("vlm", {"epochs": 0, "model": "builtin"}, True),
    ],
)
def test_a_method_that_learned_nothing_says_so(tmp_path, method, config, trains):
    run = copied(RUNS["early"], tmp_path)
    for name in ("result.json", "config.json"):
        edit(run / name, method=method, config=config)
    assert migrate.read_record(run / "result.json").details.get("trains", True) is trains
    assert migrate.model(run)[1]["details"].get("trains", True) is trains
