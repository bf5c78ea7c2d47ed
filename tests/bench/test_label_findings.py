import json

import bench as api
import metrics
from tests.support import read_csv

REPORTS = (
    'id,report\n=a1,"Small left effusion. No edema."\n007,Normal.\nb,Mid and lower lung scar\n'
)


def test_a_row_for_each_finding(bench, tmp_path):
    (tmp_path / "reports.csv").write_text(REPORTS)
    bench("label", "reports.csv", "--findings", "--out", "found.csv")
    bench("label", "reports.csv", "--findings", "--out", "found.jsonl")
    shown = ("report", "id", "finding", "presence", "zones", "text")
    assert [[row[key] for key in shown] for row in read_csv(tmp_path / "found.csv")] == [
        ["1", "'=a1", "pleural effusion", "present", "", "Small left effusion"],
        ["1", "'=a1", "edema", "absent", "", "No edema"],
        ["3", "b", "scarring", "present", "middle; lower", "Mid and lower lung scar"],
    ]
    first = json.loads((tmp_path / "found.jsonl").read_text().splitlines()[0])
    assert (first["id"], first["side"], first["start"], first["end"]) == ("=a1", "left", 0, 19)


def test_what_is_refused(bench, tmp_path):
    (tmp_path / "reports.csv").write_text(REPORTS)
    command = ("label", "reports.csv", "--findings", "--out")
    assert "overwrite" in bench(*command, "reports.csv", status=2).err
    assert ".csv or .jsonl" in bench(*command, "found.xlsx", status=2).err
    assert "built-in" in bench(*command, "a.csv", "--labeler", "builtin:chexpert", status=2).err
    assert (tmp_path / "reports.csv").read_text() == REPORTS


def test_from_python():
    assert [row["finding"] for row in api.label_findings(["Clear.", "Cardiomegaly."])] == [
        "cardiomegaly"
    ]
    assert metrics.extract_findings("Edema") == [metrics.Finding("edema", end=5)]
