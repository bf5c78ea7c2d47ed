import re
from importlib import import_module

import pytest

from bench.ablations.spec import load_ablation
from tests.support import ROOT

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
                assert anchor in [title.replace(" ", "-") for title in titles], page.name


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
    assert sorted(space["frame"]["method"]) == ["constant", "random", "random"]


def test_the_public_names_are_there():
    text = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8")
    listed = re.findall(r"^- `([\w.]+)`: (.*?)\.$", text, re.DOTALL | re.MULTILINE)
    assert {"bench", "methods", "methods.toolkit", "metrics"} <= dict(listed).keys()
    for module, names in listed:
        assert set(re.findall(r"`(\w+)`", names)) <= set(import_module(module).__all__)
