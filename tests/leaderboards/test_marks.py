"""Rows that saw text, and rows that may have been pretrained on their test set."""

import json
from dataclasses import replace

import pytest

from leaderboards.pretraining import corpus_of, overlapping
from leaderboards.render import export, formats, paper
from leaderboards.render.page import Section, page
from leaderboards.rows import make_boards
from leaderboards.tables import ranking
from leaderboards.tables.ablation import Ablation, Variant, ablation_table
from leaderboards.tables.paper import paper_table
from leaderboards.tables.paper_spec import TableSpec
from leaderboards.tables.ranking import sweep_table
from leaderboards.tables.slices import board_slice_tables
from tests.leaderboards.records import record
from tests.support import SHARED, needs_shared, results


@pytest.fixture(scope="module")
def records():
    reader = replace(record("good", 40), method="reader", inputs=["indication", "pixels"])
    known = {"pretrained_on": ["PadChest", "Phantom"]}
    return [
        reader,
        replace(record("good", 50, seed=1), method="leaky", experiment="b", details=known),
        replace(reader, method="plain", experiment="c", inputs=["originals"]),
    ]


@pytest.mark.slow
def test_every_format_marks_and_explains(records):
    (board,) = make_boards(records)
    study = Ablation("study", "Study", [Variant(row.label) for row in board.rows])
    tables = [ranking.ranking(board), sweep_table(board), ablation_table(study, board.rows)]
    tables.append(next(board_slice_tables(board)))
    texts = [form(table) for table in tables for form in (formats.plain, formats.markdown)]
    for text in [*texts, page([Section(board, "key", None)], {})]:
        assert "reader ¶" in text and "reader read the indication" in text
        assert "leaky !" in text and "leaky on Phantom." in text
        assert "plain ¶" not in text and "plain !" not in text
    assert r"reader $\P$" in formats.latex(tables[0])
    table = paper_table(TableSpec(), records)
    assert r"reader$^{\P}$" in paper.latex(table) and "leaky$^{!}$" in paper.latex(table)
    assert "reader was given the indication." in table.paragraph
    assert "leaky was pretrained on PadChest and Phantom, which may" in table.paragraph
    rows = {row["name"]: row for row in export.as_json([board])[0]["rows"]}
    found = {name: (row["saw_text"], row["pretrained_on_these"]) for name, row in rows.items()}
    assert found == {"reader": (True, False), "leaky": (False, True), "plain": (False, False)}
    assert ",indication; pixels,True,,False," in export.as_csv([board])


@pytest.mark.parametrize(
    ("name", "dataset", "corpus", "split", "is_flagged"),
    [
        ("Open-i", "iu_xray", None, "test", True),
        ("OpenI", "custom", "iu_xray", None, True),
        ("Indiana University", "ReXRank_IUXray_test.json", None, None, True),
        ("RRG24", "iu_xray", None, "test", True),
        ("RRG24:train", "iu_xray", None, "test", True),
        ("Open Images", "iu_xray", "iu_xray", "test", False),
        ("MIMIC-CXR-JPG", "iu_xray", "iu_xray", "test", False),
        ("MIMIC-CXR-JPG", "mimic_cxr", None, "test", True),
        ("mimic_cxr:train", "mimic_cxr", None, "test", False),
        ("MIMIC-CXR: Training", "mimic_cxr", None, "test", False),
        ("St. Mary: Test", "st_mary", None, "test", True),
        ("mimic_cxr:train", "mimic_cxr", None, "train", True),
        ("mimic_cxr:train", "mimic_cxr", None, None, True),
        ("CheXpert", "chexpert_plus", None, "test", True),
        ("St. Mary", "st_mary", None, None, True),
        ("PadChest", "custom", None, None, False),
    ],
)
def test_a_dataset_is_known_by_its_other_names(name, dataset, corpus, split, is_flagged):
    assert overlapping([name], dataset, corpus, split) == [name] * is_flagged


def test_a_dataset_is_known_by_its_ids():
    forms = ["CXR1_1_IM-0001", "p10_p10000001_s50000001", "patient00001_study1", "12", "s5"]
    found = ["iu_xray", "mimic_cxr", "chexpert_plus", None, None]
    assert [corpus_of([form]) for form in forms] == found


def test_a_declaration_that_is_no_text_marks_nothing():
    assert replace(record("good", 40), details={"pretrained_on": 7}).pretrained_on == []


@needs_shared
@pytest.mark.slow
def test_a_user_declares_what_an_outside_model_had(bench, refused, tmp_path):
    studies = json.loads((SHARED / "rexrank/ReXRank_IUXray_valid.json").read_text())
    rows = [{"id": key, "report": each["section_findings"]} for key, each in studies.items()][:9]
    (tmp_path / "ours.json").write_text(json.dumps(rows))
    command = ["score", "ours.json", "--references", "ours.json", "--metrics", "rouge"]
    assert "needs --name" in refused(*command, "--pretrained-on", "Open-i")
    command += ["--name", "theirs"]
    assert "indication" in refused(*command, "--inputs", "indications")
    declared = bench(*command, "--inputs", "prior", "--pretrained-on", "Open-i, PadChest")
    assert "theirs on Open-i." in declared.err
    bench(*command)
    (stored,) = results(tmp_path)
    assert stored["inputs"] == ["prior"]
    assert stored["details"]["pretrained_on"] == ["Open-i", "PadChest"]
    (row,) = tmp_path.glob("runs/theirs*")
    shown = bench("compare", "ours.json", row, "--references", "ours.json", "--metrics", "rouge")
    assert "¶ Saw text" in shown.out and "! Pretrained" in shown.out
    assert "Pretrained" not in bench(*command, "--pretrained-on", "").err
