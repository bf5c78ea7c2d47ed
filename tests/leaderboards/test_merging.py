"""Records from several places, side by side."""

import json
import math
from dataclasses import replace

import pytest

from bench.runs.search import find_records
from leaderboards.rows import make_boards
from metrics import Score
from tests.leaderboards.records import record, write


def with_score(original, name, value):
    return replace(original, metrics=original.metrics | {name: Score(value)})


@pytest.mark.parametrize("change", [lambda v: v + 1e-15, lambda v: None, lambda v: math.nan])
@pytest.mark.parametrize("order", [1, -1])
def test_copies_count_once_despite_a_last_digit_or_a_missing_score(tmp_path, change, order):
    whole = record("a", 5)
    (tmp_path / "other").mkdir()
    other = with_score(whole, "cider", change(whole.value("cider")))
    (tmp_path / "other" / "result.json").write_text(json.dumps(other.as_json()))
    folders = [write([whole], tmp_path / "ours"), tmp_path / "other"][::order]
    (found,) = find_records(folders).values()
    assert found.value("cider") == pytest.approx(whole.value("cider"))


@pytest.mark.slow
def test_one_seed_trained_on_two_machines_is_two_rows(bench, tmp_path):
    write([record("a", 5), record("a", 6, seed=1), record("b", 9)], tmp_path / "published")
    write([replace(record("a", 30), timings={"train_seconds": 9}), record("b", 9)], tmp_path / "my")
    bench("leaderboard", "published", "my", "--out", "both", "--export", "copies")
    for folders in (["published", "my"], ["copies"]):
        (board,) = make_boards(find_records(tmp_path / name for name in folders).values())
        rows = {row.label: len(row.records) for row in board.rows}
        assert rows == {"a (in my)": 1, "b": 1, "a (in published)": 2}


def test_only_the_table_that_holds_both_trainings_names_their_folders(tmp_path):
    mine = replace(record("a", 30), timings={"train_seconds": 9})
    write([mine, record("a", 30, protocol="dcl")], tmp_path / "my")
    write([record("a", 5)], tmp_path / "published")
    boards = make_boards(find_records([tmp_path]).values())
    labels = sorted([row.label for row in board.rows] for board in boards)
    assert labels == [["a"], ["a (in my)", "a (in published)"]]


def test_a_column_never_mixes_two_versions_of_a_metric():
    def resigned(original):
        column = replace(original.outputs["length_error"], signature="metric:other")
        return replace(original, outputs=original.outputs | {"length_error": column})

    records = [record("a", 5), record("b", 6), resigned(record("b", 7, seed=1))]
    (board,) = make_boards([*records, resigned(record("c", 8)), record("d", 9)])
    usual, other = (name for name in board.columns if name.startswith("length_error"))
    filled = {r.label: [r.mean(name) is not None for name in (usual, other)] for r in board.rows}
    assert filled == {"a": [1, 0], "b": [0, 0], "c": [0, 1], "d": [1, 0]}


def test_lower_is_better_in_the_ranking_and_its_marks():
    seeds = [record("good", 50, seed=seed) for seed in range(2)]  # one alone gets no verdict
    (board,) = make_boards([record("constant", 0), *seeds], "length_error")
    good, constant = board.rows
    assert good.mean("length_error") < constant.mean("length_error")
    assert board.beats_constant(good, "length_error")
