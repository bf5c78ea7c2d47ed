"""Model-based metrics through the commands."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from leaderboards.record import DatasetInfo
from leaderboards.render import formats
from leaderboards.rows import make_boards
from leaderboards.tables import ranking
from metrics import Score, score
from metrics.core.scores import Column
from tests.leaderboards.records import record as made_record
from tests.support import read_csv, results

RUN = ("run", "--methods=random", "--dataset=phantom", "--seeds=0")


@pytest.mark.slow
def test_a_runs_reports_are_scored_as_prose_and_nothing_else_moves(
    bench, refused, bert, tmp_path, small_phantom
):
    bench(*RUN, "--metrics=bleu,ce")
    (folder,) = (tmp_path / "runs").glob("random-*")
    stored = folder / "predictions.jsonl"
    before, (earlier,) = (stored.read_bytes(), stored.stat().st_mtime_ns), results(folder)
    metrics = f"--metrics=bleu,ce,bertscore:{bert},rescale=false"
    bench(*RUN, metrics)
    (record,) = results(folder)
    assert (stored.read_bytes(), stored.stat().st_mtime_ns) == before
    assert record["metrics"].items() >= earlier["metrics"].items()
    assert record["prose_restored"] and "bertscore_f1" in record["shuffled"]

    def scored(source, *more):
        done = bench("score", source, "--dataset=phantom", metrics, "--json", *more)
        found = json.loads(done.out)["metrics"]
        assert found["bleu_4"] == record["metrics"]["bleu_4"]
        return pytest.approx(found["bertscore_f1"]["value"], abs=1e-6)

    bench("export", folder, "prose.csv")
    assert "exists already" in refused("export", folder, "prose.csv")
    assert all(row["prediction"][0].isupper() for row in read_csv(tmp_path / "prose.csv"))
    value = record["metrics"]["bertscore_f1"]["value"]
    assert value == scored(folder) and value == scored("prose.csv")
    assert value == scored(stored, "--restore-prose", "--name=file", "--out=rows")
    assert value != scored(stored, "--name=file", "--out=rows")
    rows = {each["prose_restored"]: each for each in results(tmp_path / "rows")}
    assert rows[True]["details"]["prose"] == "restored" and not rows[False]["details"]
    # One column, since restoring is a fact about a system and not about the metric.
    assert rows[False]["outputs"]["bertscore_f1"] == record["outputs"]["bertscore_f1"]

    compared = json.loads(bench("compare", folder, stored, metrics, "--json").out)
    moved = [row["metric"] for row in compared["differences"] if row["difference"]]
    assert moved == ["bertscore_f1"]


def test_the_reciprocal_of_radcliq_is_never_ranked_on(bench, tmp_path):
    (tmp_path / "references.csv").write_text("id,report\na,No effusion.\nb,Mild edema.\n")
    for name, v1 in (("good", 0.5), ("best", -0.5), ("poor", 2)):
        (tmp_path / "reports.csv").write_text(f"id,report\na,{name}\nb,{name}\n")
        rows = "".join(f"{i},{v1},{1 / v1}\n" for i in "ab")
        (tmp_path / "scores.csv").write_text(f"id,RadCliQ-v1,radcliq_v1_inverse\n{rows}")
        more = ("--references=references.csv", "--metrics=file:scores.csv", f"--name={name}")
        bench("score", "reports.csv", *more)
    table = bench("leaderboard", "runs", "--rank-by=radcliq_v1_inverse").out
    assert table.index("best") < table.index("good") < table.index("poor")


def test_scores_from_the_cache_need_no_torch(bert):
    spec = f"bertscore:{bert},rescale=false"
    expected = score(["No effusion."], ["No disease."], metrics=spec)["bertscore_f1"].value
    code = (
        "import sys, metrics;"
        f"found = metrics.score(['No effusion.'], ['No disease.'], metrics={spec!r});"
        "print(found['bertscore_f1'].value, 'torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == [str(expected), "False"]


def test_rexranks_rows_are_quoted_beside_scores_of_their_kind():
    def tables(dataset, metric):
        made = made_record("dcl", 5)
        found = replace(
            made,
            dataset=DatasetInfo(dataset),
            metrics={metric: Score(0.4)},
            outputs={metric: Column(metric, True, True, "")} | made.outputs,
        )
        return "".join(map(formats.plain, ranking.tables(make_boards([found])[0])))

    assert "ReXrank" not in tables("iu_xray", "cider") + tables("mimic_cxr", "bertscore_f1")
    lines = tables("iu_xray", "bertscore_f1").splitlines()
    (line,) = (line for line in lines if "Cvt2distilgpt2-IU (quoted)" in line)
    assert re.findall(r"\d\.\d+", line)[:3] == ["1.283", "0.244", "0.482"]
