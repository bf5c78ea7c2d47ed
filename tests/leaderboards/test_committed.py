"""The committed results, and the figures that the docs take from them."""

import re
from itertools import combinations

import pytest

from bench import migrate
from bench.runs.search import find_records
from leaderboards.render.formats import markdown
from leaderboards.rows import Row, against, make_boards
from leaderboards.tables import ranking
from leaderboards.tables.ablation import PATTERN, Plan, planned_table
from methods.models.vlm.config import VLMConfig
from metrics import LABELS
from tests.support import ROOT, results

RESULTS = ROOT / "leaderboards" / "results"


@pytest.mark.parametrize("name", ["leaderboard", "folds", "inputs", "lite", "ablations"])
def test_the_tables_are_what_the_records_render_to(name):
    folder = RESULTS / name / "records"
    records = find_records([folder]).values()
    plans = sorted(folder.glob(PATTERN))
    tables = {p.stem: [planned_table(migrate.read(p, Plan), p, records)] for p in plans}
    if name != "ablations":
        tables["leaderboard"] = ranking.tables(*make_boards(records))
    committed = [path for path in (RESULTS / name).iterdir() if path.is_file()]
    assert {path.name for path in committed} == {f"{stem}.md" for stem in tables}
    for path in committed:
        ours = path.read_text(encoding="utf-8").removeprefix("# Leaderboard\n\n")
        # As lines, since pytest takes minutes to show how two long strings differ.
        assert ours.splitlines() == "\n".join(map(markdown, tables[path.stem])).splitlines()


def test_no_seed_gets_a_verdict_against_another_of_its_method():
    (board,) = make_boards(find_records([RESULTS / "leaderboard"]).values())
    reasons = [
        verdict.no_verdict
        for row in board.rows
        for one, other in combinations(row.records, 2)
        for verdict in against([Row("", (one,))], Row("", (other,)), ["bleu_4", "cider"]).values()
    ]
    assert reasons == ["one seed"] * (28 * 3 * 2)  # rows with seeds, their pairs, and the metrics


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
    # The names of slices, a setting, a precision, and why a score is missing.
    ours = {*LABELS, *slices, VLMConfig().prompt, "bf16 encoder", "undefined on this slice"}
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
    assert {"dcl", "kb_align", "constant (select=cider)"} <= quoted.keys()
    for name, cells in quoted.items():
        assert cells.items() <= whole[name].items()
