import json
import shutil
import statistics
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt

from bench.ablations.ablation import load_ablation
from bench.migrate import read_record
from bench.runs.results import scored_fields
from bench.runs.search import find_records
from leaderboards.render import formats
from leaderboards.render.page.data import board_data
from leaderboards.rows import Row, against, make_boards
from leaderboards.tables import ranking
from leaderboards.tables.ablation import ablation_table
from leaderboards.tables.columns import shown_metrics
from leaderboards.tables.ranking import sweep_table
from leaderboards.tables.slices import board_slice_tables, slice_tables
from metrics import InputError
from metrics.core.estimate import holm
from metrics.core.scores import Score
from tests.leaderboards.records import (
    AWKWARD,
    DATASET,
    field,
    record,
    seeds,
    without_findings_resamples,
    write,
)
from tests.support import ROOT, read_csv

WIDTH = np.array([-0.1, 0.1])


def cells(table):
    texts = [[cell.text for cell in row] for row in table.rows]
    return {row[0]: dict(zip(table.columns, row, strict=True)) for row in texts}


def test_a_row_pools_its_seeds_and_is_marked_against_constant():
    (board,) = make_boards(field())
    rows = cells(ranking.ranking(board))
    assert list(rows) == ["good", AWKWARD, "weak †", "constant"]
    own = seeds("good", 40, 41, 42)
    values = [each.value("cider") for each in own]
    good = rows["good"]
    assert good["CIDEr"] == f"{statistics.mean(values):.3f} ± {statistics.stdev(values):.3f}*"
    assert good["CIDEr gain"] == f"{statistics.mean(each.gain('cider') for each in own):+.3f}"
    cost = cells(ranking.gains_and_cost(board))["good"]
    assert (good["Seeds"], cost["Training"], cost["Parameters"]) == ("3", "0:01:15", "2.50M")
    assert "METEOR" not in good
    assert "*" not in rows["weak †"]["CIDEr"] + rows["constant"]["CIDEr"]
    assert rows["constant"]["CIDEr gain"] == "+0.000"


def test_an_interval_over_seeds_is_wider_when_the_seeds_disagree():
    def width(*rights):
        records = tuple(record("good", right, seed) for seed, right in enumerate(rights))
        low, high = Row("good", records).interval("cider")
        return high - low

    assert width(10, 30, 50) > 1.5 * width(30, 30, 30)


def test_seeds_that_agree_do_not_look_exact():
    (board,) = make_boards([record("same", 30, seed) for seed in range(3)])
    for table in (ranking.ranking(board), *ranking.further_scores(board)):
        assert "± 0.000" not in formats.plain(table)
        assert sum(note.startswith("‡") for note in table.notes) == 1
    score = record("same", 30).metrics["cider"]
    row = cells(ranking.ranking(board))["same"]
    assert row["CIDEr"] == f"{score.value:.3f} ‡"
    assert row["CIDEr interval"] == f"[{score.low:.3f}, {score.high:.3f}]"


def test_a_files_labels_get_the_same_further_columns_as_the_references(tmp_path):
    ids = DATASET.splits["test"].ids
    file = tmp_path / "truth.csv"
    file.write_text("id,Edema\n" + "".join(f"{name},{i % 2}\n" for i, name in enumerate(ids)))
    scorer = DATASET.scorer("test", metrics=f"ce,labels:file={file},prefix=mesh")
    fields = scored_fields(scorer, scorer.raw, scorer.score(scorer.raw))
    (board,) = make_boards([replace(record("good", 40), **fields)])
    shown = [board.heading(name) for name in shown_metrics(board)]
    usual = ["F1 findings", "Precision macro", "Recall macro", "ROC-AUC macro"]
    own = {title.removesuffix(" (mesh)") for title in shown if "mesh" in title}
    assert own == {"Accuracy", "F1 macro", *usual}  # without No Finding, F1 micro is F1 findings
    assert {title for title in shown if "mesh" not in title} == {"F1 macro", "F1 micro", *usual}
    assert "mesh5_f1_example" in board.columns


def test_the_interval_of_a_gain_is_the_stored_one_and_widens_with_the_seeds():
    one, two = (
        replace(each, gains={"cider": Score(each.gain("cider"), *each.gain("cider") + WIDTH)})
        for each in seeds("good", 40, 41)
    )
    (board,) = make_boards([one])
    assert board.rows[0].gain_interval("cider") == pytest.approx(one.gain("cider") + WIDTH)
    assert np.ptp(Row("", (one, two)).gain_interval("cider")) > np.ptp(WIDTH)


def test_without_a_stored_interval_of_a_gain_the_shuffled_score_is_held_fixed():
    one = replace(record("good", 40), gains={})
    assert "too wide" in ranking.gains_and_cost(make_boards([one])[0]).notes[0]
    score, shuffled = one.metrics["cider"], one.shuffled["cider"].value
    expected = pytest.approx((score.low - shuffled, score.high - shuffled))
    assert Row("", (one,)).gain_interval("cider") == expected
    two = Row("", (one, record("good", 50, seed=1)))
    low, high = two.gain_interval("cider")
    assert low < score.low - shuffled < two.gain("cider") < high
    assert Row("", (replace(record("constant", 0), gains={}),)).gain_interval("cider") == (0, 0)


def test_a_score_without_resamples_is_called_untested():
    records = [*field(), record("constant", 0, finds=True)]
    (board,) = make_boards(map(without_findings_resamples, records), "ce13_f1_micro")
    assert board.beats_constant(board.rows[0], "ce13_f1_micro") is None
    note = "No verdict on F1 findings: the records hold no resamples to test."
    assert note in ranking.ranking(board).notes


def test_a_clinical_star_needs_a_constant_that_states_a_finding():
    (board,) = make_boards(field())
    table = ranking.ranking(board)
    good = cells(table)["good"] | cells(ranking.further_scores(board)[1])["good"]
    assert "*" in good["CIDEr"] and "*" not in good["F1 findings"] + good["F1 macro"]
    assert any("F1 findings: no constant row states" in note for note in table.notes)

    table = ranking.ranking(make_boards([*field(), record("constant", 0, finds=True)])[0])
    assert cells(table)["good"]["F1 findings"].endswith("*")
    assert not any("No verdict" in note for note in table.notes)


def test_a_star_on_the_finding_score_needs_the_constant_that_was_chosen_for_it():
    scorer = DATASET.scorer("test", metrics="finding_errors")

    def scored(method, reports, seed=0, **overrides):
        fields = scored_fields(scorer, reports, scorer.score(reports))
        own = {"experiment": f"{method}{overrides}", "overrides": overrides}
        return replace(record(method, 0, seed), **fields | own)

    records = [scored("good", scorer.raw, seed) for seed in range(3)]
    records.append(scored("constant", ["There is edema."] * 60, select="findings"))
    (board,) = make_boards(records)
    assert board.beats_constant(board.rows[0], "finding_score") is None
    assert "--set select=finding_score." in " ".join(ranking.ranking(board).notes)
    rival = scored("constant", ["There is cardiomegaly."] * 60, select="finding_score")
    (board,) = make_boards([*records, rival])
    assert board.beats_constant(board.rows[0], "finding_score")
    lead = board.over_constant["good", "finding_score"].difference
    assert lead == pytest.approx(1 - rival.value("finding_score"))


def test_a_best_score_that_shuffled_reports_get_too_is_not_bold():
    def bold(*records):
        table = ranking.ranking(make_boards(records)[0])
        return {table.columns[i] for row in table.rows for i, cell in enumerate(row) if cell.bold}

    assert {"CIDEr", "F1 findings"} <= bold(record("good", 40), record("constant", 0))
    lucky = record("lucky", 3)
    assert 0 < lucky.value("ce13_f1_micro") < 0.15
    assert "F1 findings" not in bold(lucky, record("weak", 0))
    assert "CIDEr" not in bold(record("good", 40), record("constant", 39))


def test_every_score_is_in_one_narrow_table_with_its_own_notes():
    (board,) = make_boards(find_records([ROOT / "leaderboards/results/leaderboard"]).values())
    tables = [ranking.ranking(board), *ranking.further_scores(board)]
    headings = [heading for table in tables for heading in table.columns]
    assert all(headings.count(board.heading(name)) == 1 for name in shown_metrics(board))
    assert max(len(table.columns) for table in tables) <= 11
    assert sum("(mesh)" in " ".join(table.columns) for table in tables) == 1

    for rank_by in ("cider", "length_error"):
        for table in ranking.tables(make_boards(field(), rank_by)[0])[:-1]:
            assert ("↓" in " ".join(table.columns)) == ("↓" in " ".join(table.notes))


def test_boards_on_one_dataset_have_different_titles():
    usual = record("a", 5)
    others = [replace(usual, signature=usual.signature + end) for end in ("|truth:1", "|text:2")]
    titles = {b.title for b in make_boards([usual, record("a", 5, protocol="dcl"), *others])}
    (alone,) = make_boards([usual])
    ends = {title.removeprefix(alone.title).partition(", #")[0] for title in titles}
    assert len(titles) == 4
    assert ends == {
        ", protocol dcl",
        ", protocol r2gen",
        ", protocol r2gen, true labels from a file",
    }


def test_clinical_scores_have_no_gap_between_normal_and_abnormal_studies():
    def gaps(tables):
        return [[c.text for c in row] for t in tables for row in t.rows if "minus" in row[0].text]

    for metric, has_gap in (("cider", True), ("ce_f1_micro", False)):
        (board,) = make_boards([record("good", 40)], metric)
        found = {row[0]: row[3] for row in gaps(board_slice_tables(board))}
        assert (found.pop("normal minus abnormal") != "n/a") == has_gap
        assert found and "n/a" not in found.values()
    scorer = DATASET.scorer("test", metrics="rouge,ce")
    (row,) = gaps(slice_tables(scorer.score(scorer.raw, by="normal")))
    assert [text == "n/a" for text in row[2:]] == [False, True, True, True]


def test_one_seed_gets_no_verdict_and_a_file_gets_one_about_itself():
    file = replace(record("theirs", 45), preset=None, seed=None)
    rescored = replace(record("again", 44), preset=None, details={"rescored_from": "dcl"})
    (board,) = make_boards([record("constant", 0), record("good", 40, seed=7), file, rescored])
    beats = {row.label: board.beats_constant(row, "cider") for row in board.rows}
    assert beats == {"theirs": True, "again": None, "good": None, "constant": False}
    notes = " ".join(ranking.ranking(board).notes)
    assert "again; good. For a verdict, run with --seeds 0,1,7." in notes
    assert "A verdict on theirs is about that file" in notes


def test_a_table_and_compare_give_one_answer():
    ours, theirs = seeds("good", 30, 33, 40), seeds("other", 20, 25)
    scorer = DATASET.scorer("test", metrics=["rouge", "cider"])
    filler = DATASET.splits["train"].reports[:1]
    a, b = ([scorer.raw[:n] + filler * (60 - n) for n in ns] for ns in ((30, 33, 40), (20, 25)))
    tests = against([Row("a", tuple(ours))], Row("b", tuple(theirs)), ["rouge_l", "cider"])
    for row, verdict in zip(scorer.compare(b, {"a": a}), tests.values(), strict=True):
        for key in ("difference", "low", "high", "p", "p_holm", "detectable"):
            assert getattr(verdict, key) == pytest.approx(getattr(row, key), rel=1e-4)


def test_the_stars_are_one_family_and_each_is_against_the_hardest_constant():
    wordy = replace(record("constant", 20), experiment="wordy", overrides={"select": "cider"})
    (board,) = make_boards([*field(), wordy])
    tested = [verdict for verdict in board.over_constant.values() if verdict.p is not None]
    assert [verdict.p_holm for verdict in tested] == holm([verdict.p for verdict in tested])
    gap = board.rows[0].mean("cider") - wordy.value("cider")
    assert board.over_constant["good", "cider"].difference == pytest.approx(gap)
    assert board.beats_constant(board.rows[1], "cider") is False


def test_a_sweep_names_the_trials_that_its_winner_does_not_beat():
    trials = [*seeds("a", 40, 42), *seeds("b", 39, 41), *seeds("c", 5, 5), record("d", 4)]
    notes = " ".join(sweep_table(make_boards(trials)[0]).notes)
    assert "not significantly better than: b." in notes and ": d. For a verdict" in notes


def test_different_signatures_never_share_a_ranking():
    boards = make_boards([record("a", 5), record("a", 5, protocol="dcl"), record("b", 9)])
    assert sorted([row.label for row in board.rows] for board in boards) == [["a"], ["b", "a"]]


def test_rows_that_differ_are_told_apart():
    first = record("a", 5)
    others = [
        replace(first, experiment="edited"),
        replace(first, experiment="1", preset="lite"),
        replace(first, experiment="2", overrides={"epochs": 2}),
    ]
    assert {row.label for row in make_boards([first, *others])[0].rows} == {
        *("a (tiny) #61", "a (tiny) #edited", "a (lite)", "a (tiny, epochs=2)")
    }


def test_rows_that_were_trained_on_other_labels_are_told_apart():
    records = [
        replace(record("a", 5), experiment=name, details={"training_labeler": name})
        for name in ("builtin-1", "builtin-2")
    ]
    labels = [row.label for row in make_boards([*records, record("b", 4)])[0].rows]
    assert labels == ["a (labels of builtin-1)", "a (labels of builtin-2)", "b"]


def test_published_numbers_are_quoted_apart():
    ranked, *_, quoted = ranking.tables(make_boards([record("dcl", 5, dataset="iu_xray")])[0])
    assert len(ranked.rows) == 1
    assert cells(quoted)["DCL (quoted)"]["CIDEr"] == "0.586"
    assert "CVPR 2023" in cells(quoted)["DCL (quoted)"]["Source"]
    assert ranking.quoted(make_boards([record("dcl", 5)])[0]) is None


def test_a_baseline_that_was_run_has_its_published_numbers_beside_it():
    def quoted(dataset, names):
        records = [record(name, 5, dataset=dataset) for name in names]
        return ranking.quoted(make_boards(records)[0])

    table = quoted("iu_xray", ["cmcl", "top_down"])
    assert list(cells(table))[3:] == ["CMCL (quoted; our cmcl)"]
    assert cells(table)["CMCL (quoted; our cmcl)"]["BLEU-4"] == "0.162"
    assert table.notes[-1].endswith("no figure on iu_xray for top_down.")
    found = cells(quoted("mimic_cxr", ranking.COUNTERPARTS))
    assert len(found) == 3 + len(ranking.COUNTERPARTS)
    assert found["PromptMRG (quoted; our prompt_mrg)"]["Its own clinical F1"] == "0.476"


def test_an_ablation_puts_published_values_beside_ours():
    rows = [Row("", tuple(seeds(str(n), n, n, dataset="iu_xray"))) for n in (20, 21, 50)]
    found = cells(ablation_table(load_ablation("kb-size"), [*rows, "failed", rows[0]]))
    assert [row["CIDEr (quoted)"] for row in found.values()] == [
        "0.366",
        "0.386",
        "0.375",
        "0.407",
        "0.416",
    ]
    assert [row["CIDEr"].endswith("*") for row in found.values()] == [
        False,
        False,
        True,
        False,
        False,
    ]
    assert found["30 slots: failed"]["CIDEr"] == "n/a"
    gap = rows[2].minus(rows[0], "cider")
    expected = "{:+.3f} [{:.3f}, {:.3f}]".format(gap.value, *gap.interval())
    assert list(found.values())[2]["CIDEr difference"] == expected


def test_names_stay_text_in_markdown():
    text = formats.markdown(ranking.ranking(make_boards(field())[0]))
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    inline = [[(child.type, child.content) for child in t.children] for t in tokens if t.children]
    assert [("text", AWKWARD)] in inline


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(tmp_path):
    tables = ranking.tables(make_boards([*field(), record("[x]", 2), record("*y", 3)])[0])
    tables.append(ablation_table(load_ablation("kb-alignment"), [Row("", (record("a", 5),))] * 4))
    body = "".join(map(formats.latex, tables))
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "a"], cwd=tmp_path, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stdout[-800:]


def test_names_stay_text_in_latex():
    text = formats.latex(ranking.ranking(make_boards(field())[0]))
    assert r"a\_b \_c\_ 5\% x\textbar{}y \$z\$ \& {[}q]\{r\}\#" in text


@pytest.mark.slow
def test_the_command_writes_every_form_and_an_export_rebuilds_them(bench, tmp_path):
    bench("leaderboard", write(field(), tmp_path / "runs"), "--export", "shared")
    rows = read_csv(tmp_path / "runs" / "leaderboard.csv")
    assert [row["name"] for row in rows] == ["good", f"'{AWKWARD}", "weak", "constant"]
    assert float(rows[2]["cider"]) == record("weak", 1).value("cider")
    (board,) = json.loads((tmp_path / "runs" / "leaderboard.json").read_text())
    assert [row["metrics"]["cider"]["beats_constant"] for row in board["rows"]] == [
        True,
        True,
        False,
        False,
    ]
    plots = sorted(path.name.rpartition("-")[2] for path in tmp_path.glob("runs/plots/*"))
    assert plots == [
        f"{n}.{k}" for n in ("frontier", "intervals", "roc", "training") for k in ("pdf", "png")
    ]

    exported = [path for path in (tmp_path / "shared").rglob("*") if path.is_file()]
    assert [path.name for path in exported] == ["result.json"] * len(field())
    shared = "".join(
        path.read_text() for path in [*exported, tmp_path / "runs" / "leaderboard.html"]
    )
    assert not any(text.lower()[:15] in shared.lower() for text in DATASET.splits["test"].reports)
    bench("leaderboard", "shared", "runs")
    for name in ("leaderboard.md", "leaderboard.tex", "leaderboard.csv"):
        assert (tmp_path / "shared" / name).read_text() == (tmp_path / "runs" / name).read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "newer than this release"),
        ({"format_version": None}, "no format_version"),
        ({"metrics": []}, r"damaged.*\$.metrics"),
        ({"metrics": {"cider": {"value": "high"}}}, "damaged.*value"),
        ({"metrics": {"cider": {"value": 1, "low": "low"}}}, "damaged.*low"),
        ({"per_label": {"Edema": {"f1": 1}}}, "damaged.*per_label"),
        ({"timings": {"train_seconds": "long"}}, "damaged.*timings"),
        ({"history": [{"loss": []}]}, "damaged.*history"),
        ({"roc": {"curves": {"Edema": 1}}}, "damaged.*roc"),
        ({"details": {"parameters": "many"}}, "damaged.*parameters"),
        ({"replicates": {"cider": "?"}}, "damaged"),
    ],
)
def test_a_bad_record_is_named(tmp_path, change, message):
    path = tmp_path / "result.json"
    path.write_text(json.dumps(record("a", 5).as_json() | change))
    with pytest.raises(InputError, match=message):
        read_record(path)


def test_one_run_with_two_scores_is_refused(tmp_path):
    with pytest.raises(InputError, match="same run with different scores"):
        find_records([write([record("a", 5), record("a", 6)], tmp_path)])


def test_a_slice_has_one_interval_in_the_tables_and_on_the_page():
    (board,) = make_boards([record("good", 40), record("good", 50, seed=1)])
    one, two = (each.slices[1]["cider"] for each in board.rows[0].records)
    data = board_data(board, "", None)
    _, low, high = data["rows"][0]["slices"][0][data["rankBy"]][1]
    assert low < min(one.low, two.low) and high > max(one.high, two.high)
    assert next(board_slice_tables(board)).rows[1][-1].text == f"[{low:.3f}, {high:.3f}]"
