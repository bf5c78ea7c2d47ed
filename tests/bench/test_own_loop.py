"""A training loop of one's own: its data, its row, and the bundled rows beside it."""

import pickle
import runpy
from dataclasses import replace

import pytest

import bench
from bench.runs import bundled
from bench.runs.search import find_records
from leaderboards.rows import make_boards
from metrics import InputError
from tests.bench.datasets.support import write_image
from tests.support import IU, ROOT, needs_shared

EXAMPLE = ROOT / "docs" / "examples" / "own_loop.py"


@pytest.mark.slow
def test_the_example_records_a_row(small_phantom, tmp_path, monkeypatch):
    code = EXAMPLE.read_text(encoding="utf-8")
    assert len(code.splitlines()) <= 40
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLE))["main"]()
    (record,) = bench.read_results()
    assert (record.method, record.samples, record.dataset.name) == ("mine", 12, "phantom")
    assert record.value("bleu_4") > 0


def test_an_item_has_its_studys_images_and_a_worker_gets_no_copy_of_them(tmp_path):
    for name, shade in (("a", 51), ("b", 102), ("c", 255)):
        write_image(tmp_path / f"{name}.png", shade)
    rows = "id,images,report,split\nx,a.png;b.png,Clear lungs.,test\ny,c.png,Edema.,test"
    (tmp_path / "data.csv").write_text(rows)
    dataset = bench.load_dataset(data=tmp_path / "data.csv")
    sent = pickle.dumps(dataset.torch_dataset("test"))
    assert len(sent) < 256 * 256
    first, second = studies = pickle.loads(sent)
    assert len(studies) == len(dataset.splits["test"]) == 2
    images = first.pop("images")
    assert first == {"id": "x", "report": "Clear lungs.", "tokens": "clear lungs ."}
    assert images.shape == (2, 1, 256, 256)
    assert images.mean((1, 2, 3)).tolist() == pytest.approx([0.2, 0.4], abs=1e-4)
    assert second["images"].min() == 1


@pytest.fixture(scope="module")
def ours():
    """The file and record of one of the bundled runs."""
    found = find_records(sorted(bundled.FOLDERS[0].glob("records/guided-*seed0")))
    return next((file, record) for file, record in found.items() if not record.overrides)


def board_of(file, record):
    (board,) = make_boards(bundled.with_bundled({file: record}).values())
    return {row.label: row for row in board.rows}


def test_bundled_rows_never_pool_with_a_users_and_keep_only_what_is_comparable(ours):
    file, record = ours
    same = board_of(file, record)
    assert [len(same[name].records) for name in ("guided", "guided (bundled)")] == [1, 3]
    assert same["guided (bundled)"].first.metrics["ce_f1_macro"] == record.metrics["ce_f1_macro"]

    later = replace(record.outputs["meteor"], signature="metric:meteor|version:99")
    signature = record.signature.replace("labeler:", "labeler:other-")
    other = replace(record, signature=signature, outputs=record.outputs | {"meteor": later})
    theirs = board_of(file, other)["guided (bundled)"].first
    assert (theirs.value("cider"), theirs.signature) == (record.value("cider"), signature)
    assert [theirs.value(name) for name in ("meteor", "ce_f1_macro", "mesh_f1_macro")] == [None] * 3
    assert not (theirs.per_label or theirs.roc or "ce_f1_macro" in theirs.replicates)
    assert {each.by for each in theirs.slices} == {"length", "seen"}


def test_other_references_have_no_bundled_rows(ours):
    file, record = ours
    other = replace(record, signature=record.signature.replace("protocol:r2gen", "protocol:dcl"))
    with pytest.raises(InputError, match="none of these records was scored so"):
        bundled.with_bundled({file: other})


@needs_shared
def test_a_row_that_is_scored_today_joins_them(tmp_path):
    dataset = bench.load_dataset(data=IU)
    reports = dataset.splits["train"].reports[: len(dataset.splits["test"])]
    bench.score(reports, dataset=dataset, metrics="bleu,cider,ce", name="mine", out=tmp_path)
    (board,) = make_boards(bundled.with_bundled(find_records([tmp_path])).values())
    assert len(board.rows) > 10
    assert all(row.mean("cider") and row.mean("bleu_4") for row in board.rows)
    (mine,) = (row for row in board.rows if row.label == "mine")
    assert board.beats_constant(mine, "cider") is False
