"""The paper's table."""

import shutil
import subprocess
from dataclasses import replace

import pytest

from leaderboards.tables.paper import paper_table
from leaderboards.tables.paper_spec import RowSpec, TableSpec
from metrics import InputError
from tests.leaderboards.records import AWKWARD, field, record, write
from tests.support import ROOT
from tests.test_docs import blocks

COMMITTED = ROOT / "leaderboards/results/lite/records"
DOCUMENT = r"""\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}
\begin{document}\input{table}\input{table-protocol}\end{document}"""


def test_marks_follow_the_paired_test_and_the_direction_of_each_score():
    length = next(k for k, c in record("good", 40).columns.items() if not c.higher_is_better)
    rows = [RowSpec("good", "Ours"), RowSpec(AWKWARD, "Base"), RowSpec("constant")]
    rows.append(RowSpec(name="Theirs", values={"cider": 99.0}, source="A paper"))
    spec = TableSpec(rows=rows, columns=["CIDEr", length, "bleu_1"], reference="Base")
    table = paper_table(spec, field())
    assert [row[0].text for row in table.rows] == ["Ours", "Base", "constant", "Theirs"]
    marks = [[entry.mark for entry in row] for row in table.rows]
    assert marks == [["", "*", "*", ""], [""] * 4, ["", "°", "°", ""], ["§", "", "", ""]]
    assert [row[1].bold for row in table.rows] == [True, False, False, False]
    mean = sum(record("good", right).value("cider") for right in (40, 41, 42)) / 3
    assert table.rows[0][1].text == f"{mean:.3f}"
    for fact in (
        "r2gen protocol",
        "builtin-1",
        "seeds 0 and 1",
        "1,000",
        "Holm",
        "BLEU-1 are not tested",
    ):
        assert fact in table.paragraph


def test_rows_that_were_scored_differently_are_refused():
    spec, good = TableSpec(rows=[RowSpec("good"), RowSpec("weak")]), record("good", 40)
    with pytest.raises(InputError, match=r"different signatures.*protocol:dcl"):
        paper_table(spec, [good, record("weak", 1, protocol="dcl")])
    newer = {"cider": replace(good.columns["cider"], signature="metric:cider|version:2")}
    with pytest.raises(InputError, match="cider has different signatures"):
        paper_table(spec, [replace(good, outputs=good.outputs | newer), record("weak", 1)])


def test_a_board_is_chosen_where_the_rows_stand_on_two():
    records = [record("weak", 1), record("weak", 1, protocol="dcl")]
    with pytest.raises(InputError, match="--board"):
        paper_table(TableSpec(), records)
    assert "protocol:dcl" in paper_table(TableSpec(board="protocol:dcl"), records).signature


def test_the_documented_file_works_on_the_committed_records(bench, tmp_path):
    (tmp_path / "main.toml").write_text(blocks("docs/leaderboards.md", "toml")[0])
    bench("table", "main.toml", COMMITTED)
    lines = (tmp_path / "main.md").read_text(encoding="utf-8").splitlines()
    assert "0.586" in next(line for line in lines if line.startswith("| DCL§"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("colums = []", "did you mean 'columns'"),
        ('rows = ["goood"]', "did you mean 'good'"),
        ('rows = ["good"]\nreference = "weak"', "unknown reference"),
        ('rows = ["quoted:DCL"]', "no figures"),
        ('[[rows]]\nname = "x"\nvalues = {cider = 1}', "source"),
        ('[[rows]]\nmethod = "good"\nreference = "good"', "above the first row"),
        ('label = "a}b"', "LaTeX label"),
    ],
)
def test_a_mistake_in_the_file_is_named(refused, tmp_path, text, message):
    (tmp_path / "main.toml").write_text(text)
    assert message in refused("table", "main.toml", write(field(), tmp_path / "runs"))


def test_only_its_own_files_are_replaced(bench, refused, tmp_path):
    write(field(), tmp_path / "runs")
    (tmp_path / "main.tex").write_text(DOCUMENT)
    assert "another --out" in refused("table", "runs", "--out", "main.tex")
    assert (tmp_path / "main.tex").read_text() == DOCUMENT
    bench("table", "runs")
    bench("table", "runs", "--rows", "good=Ours")
    assert "Ours" in (tmp_path / "table.tex").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("width", ["--wide", "--narrow"])
def test_the_latex_compiles_and_fits_whatever_rows_are_called(bench, tmp_path, width):
    rows = ["--row", f"good={AWKWARD}", "--row", r"weak=[λ ≥ 2] Müller ą 胸 \input{missing}"]
    records = write(field(), tmp_path / "runs")
    bench("table", records, *rows, "--reference", "weak", "--caption", AWKWARD, width)
    (tmp_path / "main.tex").write_text(DOCUMENT)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "main.tex"]
    log = subprocess.check_output(command, cwd=tmp_path, timeout=120)
    assert b"Overfull" not in log
