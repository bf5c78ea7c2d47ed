import json

import pytest

from tests.support import SHARED, needs_shared


@pytest.fixture
def stored(tmp_path):
    def store(reports):
        (tmp_path / "run").mkdir()
        lines = (json.dumps({"id": name, "report": text}) + "\n" for name, text in reports.items())
        (tmp_path / "run" / "predictions.jsonl").write_text("".join(lines))

    return store


def test_rexranks_form_has_each_report_under_its_id(bench, stored, tmp_path):
    stored({"007": "the lungs are clear .", "b": "No effusion."})
    bench("export", "run", "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == {
        "007": {"model_prediction": "The lungs are clear."},
        "b": {"model_prediction": "No effusion."},
    }


@needs_shared
def test_rexranks_own_file_gains_the_reports_and_loses_nothing(bench, stored, tmp_path):
    file = SHARED / "rexrank" / "ReXRank_IUXray_test.json"
    studies = json.loads(file.read_text())
    stored({name: f"Study {name}." for name in reversed(studies)})
    bench("export", "run", "out.json", "--studies", file)
    written = json.loads((tmp_path / "out.json").read_text())
    assert [each.pop("model_prediction") for each in written.values()] == [
        f"Study {name}." for name in studies
    ]
    assert written == studies


@pytest.mark.parametrize(
    ("studies", "name", "message"),
    [
        ({"a": {}, "b": {}, "c": {}}, "out.json", "no report for 1 of the studies"),
        ({"a": {}}, "out.json", "lacks 1 of the run's studies: 'b'"),
        (["a", "b"], "out.json", "each study under its id"),
        ({"a": {}, "b": {}}, "out.csv", "is a .json file"),
    ],
)
def test_other_studies_are_refused(refused, stored, tmp_path, studies, name, message):
    stored({"a": "Clear.", "b": "Clear."})
    (tmp_path / "studies.json").write_text(json.dumps(studies))
    assert message in refused("export", "run", name, "--studies", "studies.json")
    assert not (tmp_path / name).exists()
