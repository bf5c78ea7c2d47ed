import re
import shlex
from importlib import import_module

import pytest
from PIL import Image

from bench.ablations.ablation import load_ablation
from scripts import api_reference
from tests.support import ROOT, made_up_reports, results

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                titles = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                # GitHub drops a heading's punctuation to make its anchor.
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, page.name


def test_ci_runs_the_readmes_test_command():
    command = (ROOT / ".ci" / "run").read_text().splitlines()[-1]
    assert f"{command}\n" in blocks("README.md", "sh")


def test_the_library_example_runs(capsys):
    exec(blocks("docs/scoring.md", "python")[0])
    assert "protocol:r2gen-full" in capsys.readouterr().out


def test_the_study_example_loads(tmp_path):
    (tmp_path / "depth.toml").write_text(blocks("docs/ablations.md", "toml")[0])
    rows = load_ablation(str(tmp_path / "depth.toml")).rows
    assert [row.set for row in rows] == [{"epochs": 3, "decoder_layers": n} for n in (1, 3)]


@pytest.mark.slow
def test_the_api_example_runs(small_phantom, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("logging.basicConfig", lambda **options: None)
    exec(blocks("docs/python.md", "python")[0], space := {})
    assert sorted(space["frame"]["method"]) == ["constant", "constant", "random", "random"]


def test_the_public_names_are_there():
    text = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8")
    listed = re.findall(r"^- `([\w.]+)`: (.*?)\.$", text, re.DOTALL | re.MULTILINE)
    assert {"bench", "methods", "methods.toolkit", "metrics"} <= dict(listed).keys()
    for module, names in listed:
        assert set(re.findall(r"`(\w+)`", names)) <= set(import_module(module).__all__)


def test_the_api_reference_is_current():
    assert api_reference.PAGE.read_text(encoding="utf-8") == api_reference.reference()


def follow(page, bench, folder):
    """Run each of the page's `python -m bench` commands as a shell would, and return the output."""
    printed = ""
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if line.startswith("python -m bench "):
            words = shlex.split(line)[3:]
            paths = ([*folder.glob(word)] if "*" in word else [word] for word in words)
            printed += bench(*(each for found in paths for each in found)).out
    return printed


@pytest.mark.slow
def test_the_tutorial_ends_in_a_table(bench, small_phantom, tmp_path):
    printed = follow("docs/tutorial.md", bench, tmp_path)
    assert "graph, swapped" in printed
    table = (tmp_path / "table.tex").read_text(encoding="utf-8")
    assert all(name in table for name in ("Constant", "Base", "DCL", "Mine"))


@pytest.mark.slow
def test_the_guide_to_extending_works(bench, small_phantom, tmp_path):
    codes = blocks("docs/extending.md", "python")
    for name, code in zip(("shortest", "exact", "pairs"), codes, strict=True):
        (tmp_path / f"{name}.py").write_text(code)
    (tmp_path / "studies").mkdir()
    for number, report in enumerate(made_up_reports(20, 0)):
        (tmp_path / "studies" / f"{number}.txt").write_text(report)
        Image.new("L", (64, 64), number).save(tmp_path / "studies" / f"{number}.png")
    (tmp_path / "own_loss.py").write_bytes((ROOT / "docs/examples/own_loss.py").read_bytes())
    assert "DCL's components, in LabelledDCL" in follow("docs/extending.md", bench, tmp_path)
    assert sum(each["method"] == "LabelledDCL" for each in results(tmp_path / "runs")) == 7
    assert sum("exact_match" in each["metrics"] for each in results(tmp_path / "runs")) == 4
    rows = {(each["method"], each["dataset"]["name"]) for each in results(tmp_path / "mine")}
    assert rows == {("Shortest", "Pairs"), ("constant", "Pairs")}
