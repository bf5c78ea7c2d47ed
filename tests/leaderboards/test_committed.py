"""The committed results, and the figures that the docs take from them."""

import re

import pytest

from methods.models.vlm.config import VLMConfig
from metrics import LABELS
from tests.support import ROOT, results

RESULTS = ROOT / "leaderboards" / "results"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "count"),
    [("leaderboard", 5), ("folds", 5), ("inputs", 5), ("lite", 5), ("ablations", 12)],
)
def test_the_tables_are_what_the_records_render_to(bench, tmp_path, name, count):
    bench("leaderboard", RESULTS / name / "records", "--out", tmp_path)
    committed = [path for path in (RESULTS / name).iterdir() if path.is_file()]
    assert len(committed) == count
    for path in committed:
        # As lines, since pytest takes minutes to show how two long strings differ.
        ours, fresh = (p.read_bytes().splitlines() for p in (path, tmp_path / path.name))
        assert ours == fresh, path.name


def test_the_records_hold_no_sentence():
    def texts(value):
        if isinstance(value, dict):  # a card's name and a column's heading have spaces
            return texts([item for key, item in value.items() if key not in ("device", "title")])
        if isinstance(value, list):
            return [text for item in value for text in texts(item)]
        return [value] if isinstance(value, str) else []

    found = {text for record in results(RESULTS) for text in texts(record)}
    assert "facebook/dinov2-small" in found
    numbered = r"(\d+|under|to|or|more| )+ words|fold \d+"
    slices = {text for text in found if re.fullmatch(numbered, text)}
    ours = {*LABELS, *slices, VLMConfig().prompt}  # the names of slices, and a setting
    assert not [text for text in found - ours if " " in text]
    assert texts({"hardware": {"device": "NVIDIA H100"}, "a": ["no edema ."]}) == ["no edema ."]


def test_the_readme_quotes_the_leaderboard():
    def rows(path):
        lines = [line.replace("**", "") for line in path.read_text(encoding="utf-8").splitlines()]
        header, _, *body = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line[:1] == "|"
        )
        return {
            row[0]: dict(zip(header, row, strict=True)) for row in body if len(row) == len(header)
        }

    quoted, whole = rows(ROOT / "README.md"), rows(RESULTS / "leaderboard" / "leaderboard.md")
    assert {"dcl", "kb_align", "constant"} <= quoted.keys()
    for name, cells in quoted.items():
        assert cells.items() <= whole[name].items()
