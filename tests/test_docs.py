"""The manual: its links, and each of its commands and programs."""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

import pytest
import typer
from PIL import Image

from bench import api
from bench.cli.app import app
from methods.neural.config import _PRESETS
from metrics.clinical.errors import KINDS
from scripts import api_reference, gpu_checklist
from tests.chat_server import serving
from tests.metrics.learned.models import write_bert
from tests.support import OUTSIDE_COMMAND, ROOT, SMALL, write_annotation

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
BENCH = ["python", "-m", "bench"]
URL = "http://127.0.0.1:8080/v1"
ONLY_PARSED = {
    "data fetch": "downloads; test_iu_xray.py runs it against a local server",
    "--fetch": "downloads weights",
    "--slurm": "needs a cluster; test_parallel.py runs the job that it submits",
    "regenerate.sh": "trains for hours on IU-Xray",
    "torchrun": "needs GPUs; test_parallel.py runs it on two CPU processes",
    "scripts.gpu_checklist": "needs a GPU; test_checklist.py checks its steps",
}
INSTALLING = {
    "python3 -m venv .venv",
    ".venv/bin/pip install -q .",
    ".venv/bin/pip install -q tox",
    ".venv/bin/tox",
    "pip install -r requirements.txt",
}
"""These need a package index, and the test suite is itself started by them."""


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", read(page), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)


def commands(page):
    """The words of each command in the page's shell blocks, workflows and sentences."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").replace(" && ", "\n").splitlines()
    lines += re.findall(r"- run: (.*)", "".join(blocks(page, "yaml")))
    lines += re.findall(r"`(python -m bench [^`…]+)`", prose(page))
    lines = [re.sub(r"^(OMP_NUM_THREADS=1 |\.venv/bin/(?=python))", "", line) for line in lines]
    found = [shlex.split(line, comments=True) for line in lines if line not in INSTALLING]
    return [words for words in found if words and words[0] != "export"]


def is_only_parsed(words):
    return any(mark in " ".join(words) for mark in ONLY_PARSED)


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]*)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), link
        if anchor:
            titles = re.findall("^#+ (.*)", prose(target).lower(), re.MULTILINE)
            # GitHub drops a heading's punctuation to make its anchor.
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], link


def test_every_page_is_linked_from_another():
    for page in PAGES[1:]:
        link = rf"\]\((docs/)?{Path(page).name}"
        assert any(re.search(link, read(other)) for other in PAGES if other != page), page


def test_the_source_names_only_pages_that_exist():
    for package in ("bench", "leaderboards", "methods", "metrics", "scripts"):
        for file in (ROOT / package).rglob("*.py"):
            assert set(re.findall(r"docs/[\w-]+\.md", read(file))) <= set(PAGES), file


def test_ci_runs_the_readmes_test_command():
    assert f"{read('.ci/run').splitlines()[-1]}\n" in blocks("README.md", "sh")


def test_the_api_reference_is_current():
    assert read(api_reference.PAGE) == api_reference.reference()


@pytest.mark.parametrize(
    ("module", "names"),
    {
        "bench": "run ablate sweep evaluate read_results load_run load_dataset Results Record Run "
        "RunsFailed",
        "bench.datasets": "DatasetReader Dataset Sample Source TextRules",
        "metrics": "score Scorer Scores Score Difference Slice SliceDifference Labeler "
        "load_labeler LABELS InputError Metric Output Pairs Statistic Unavailable mean_of Config "
        "setting make_reward restore_prose",
        "methods": "Method Config setting Task Studies Context Prior Prediction Runtime",
        "methods.toolkit": "NeuralMethod NeuralConfig Network Encoder Encoding Batch Component "
        "transformer_encoder transformer_decoder",
    }.items(),
)
def test_released_names_stay_public(module, names):
    assert set(names.split()) <= set(import_module(module).__all__)


@pytest.mark.parametrize(
    "words",
    [each for page in PAGES for each in commands(page) if is_only_parsed(each)],
    ids=" ".join,
)
def test_a_command_that_cannot_run_here_is_parsed(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("PATH").mkdir()
    if words[0].endswith(".sh"):
        subprocess.run(["bash", "-n", ROOT / words[0]], check=True)
        return
    module, *arguments = words[words.index("-m") + 1 :]
    if module == "scripts.gpu_checklist":
        assert list(gpu_checklist.plan(gpu_checklist.parse(arguments)))
        return
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]
    assert not command.make_context(module, arguments).args


@pytest.fixture(scope="module")
def brief():
    """Preset tiny with one epoch and short reports, since the manual trains dozens of models."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(_PRESETS, "tiny", _PRESETS["tiny"] | {"epochs": 1, "max_length": 10})
        yield


@pytest.fixture(scope="module")
def desk(brief, tmp_path_factory):
    """What the manual takes its reader to have: made-up data in IU-Xray's layout, finished runs on
    it, files of reports, and the files that the pages say to save."""
    folder = tmp_path_factory.mktemp("manual")
    data = write_annotation(folder / "PATH")
    content = json.loads((data / "annotation.json").read_text())
    studies = [study for split in content.values() for study in split]
    for number, study in enumerate(studies):
        study["id"] = f"CXR{number}_IM-0001"
    (data / "annotation.json").write_text(json.dumps(content))
    api.run("dcl,dcl_base", data=data, preset="tiny", seeds=[0, 1, 2], out=folder / "runs")

    def table(name, header, row):
        lines = [row(number, study) for number, study in enumerate(content["test"])]
        (folder / name).write_text("\n".join([header, *lines]))

    def image(study):
        return f"PATH/images/{study['image_path'][0]}"

    def quoted(study):
        return f'"{study["report"]}"'

    table("mine.csv", "id,prediction", lambda n, s: f"{s['id']},{quoted(studies[n])}")
    table("baseline.csv", "id,prediction", lambda n, s: f"{s['id']},The lungs are clear.")
    table(
        "references.csv",
        "id,report,sex,age",
        lambda n, s: f"{s['id']},{quoted(s)},{'FM'[n % 2]},{20 + 5 * n}",
    )
    table("truth.csv", "id,Cardiomegaly", lambda n, s: f"{s['id']},{n % 2}")
    table("other_hospital.csv", "id,images,report", lambda n, s: f"{n},{image(s)},{quoted(s)}")
    table("labelled.csv", "id,images,Edema", lambda n, s: f"{n},{image(s)},{n % 2}")
    (folder / "pairs").mkdir()
    for number, study in enumerate(studies[:20]):
        (folder / "pairs" / f"{number}.txt").write_text(study["report"])
        shutil.copy(folder / image(study), folder / "pairs" / f"{number}.png")
    for study in studies[:2]:
        shutil.copytree((folder / image(study)).parent, folder / "studies" / study["id"])
    for name, shade in (("frontal", 90), ("lateral", 120)):
        Image.new("L", (64, 64), shade).save(folder / f"{name}.png")

    plug_ins = blocks("docs/extending.md", "python")
    for name, code in zip(("mine", "exact", "pairs"), plug_ins, strict=True):
        (folder / f"{name}.py").write_text(code)
    (folder / "depth.toml").write_text(blocks("docs/experiments.md", "toml")[0])
    (folder / "main.toml").write_text(blocks("docs/leaderboards.md", "toml")[0])
    shutil.copy(ROOT / "docs/examples/own_loss.py", folder)
    (folder / "tests/drift").mkdir(parents=True)
    fixed = read("tests/drift/predictions.jsonl").splitlines()[: SMALL[2]]
    (folder / "tests/drift/predictions.jsonl").write_text("\n".join(fixed))
    return folder


def answer(request):
    """The served model, as a writer of reports or as a judge."""
    return "The lungs are clear." if request.images else json.dumps(dict.fromkeys(KINDS, 1))


def rate(folder):
    """A reader who finds one error of each kind in every report."""
    key = json.loads((folder / "review-key.json").read_text())
    rating = {"errors": dict.fromkeys(KINDS, 1), "best": True}
    studies = {n: dict.fromkeys(s["reports"], rating) for n, s in enumerate(key["studies"], 1)}
    sheet = {"review": key["review"], "reader": "A", "studies": studies}
    (folder / "ratings-a.json").write_text(json.dumps(sheet))


def follow(page, bench, folder, stand_ins):
    """Run the page's commands as a shell would, at preset tiny, and return their output."""
    printed = ""
    for words in commands(page):
        if is_only_parsed(words):
            continue
        assert words[:3] == BENCH, f"no test runs {words}"
        line = shlex.join(words[3:])
        for written, used in stand_ins.items():
            line = re.sub(rf"(?<![\w-]){re.escape(written)}(?!\w)", lambda _, u=used: u, line)
        words = shlex.split(line)
        if words[0] in ("run", "ablate", "sweep", "doctor") and "--help" not in words:
            words += ["--preset", "tiny"]
        if "iu_xray" in words and "--data" not in words:  # which would download it
            words += ["--data", "PATH"]
        if words[:2] == ["review", "read"]:
            rate(folder)
        paths = (sorted(folder.glob(word)) if "*" in word else [word] for word in words)
        printed += bench(*(each for found in paths for each in found)).out
    return printed


SHOWN = {
    "docs/tutorial.md": "graph, swapped",
    "docs/extending.md": "DCL's components, in LabelledDCL",
    "docs/experiments.md": "Three layers",
    "docs/leaderboards.md": "Another system",
    "docs/metrics.md": "Judge",
    "docs/python.md": "bundled",
    "docs/scoring.md": "dcl_base",
}


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands_run(page, desk, bench, small_phantom, tmp_path, monkeypatch):
    shutil.copytree(desk, tmp_path, dirs_exist_ok=True)
    stand_ins = {
        "RUN": f"runs/{next(desk.glob('runs/dcl-*-seed0')).name}",
        "COMMAND": "run",
        "--device cuda": "--device cpu",
        "--device all": "--device cpu",
        "model-env/bin/python inference.py": OUTSIDE_COMMAND,
        "METHOD": "dcl",
        "leaderboards/results": shlex.quote(f"{ROOT}/leaderboards/results"),
    }
    if page in ("docs/tutorial.md", "docs/extending.md"):  # which start from nothing
        shutil.rmtree(tmp_path / "runs")
    if "bertscore" in "".join(blocks(page, "sh")):
        write_bert(tmp_path / "bert")
        stand_ins["bertscore:idf"] = "bertscore:bert,rescale=false,idf"
    monkeypatch.setattr("bench.runs.bundled.FOLDERS", [desk / "runs"])
    monkeypatch.setattr("leaderboards.render.plots.figures", lambda board: {})  # to save time
    with serving(answer) if URL in read(page) else nullcontext() as server:
        printed = follow(page, bench, tmp_path, stand_ins | ({URL: server.url} if server else {}))
    assert printed and SHOWN.get(page, "") in printed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "shown"),
    [
        ("docs/python.md", "protocol:r2gen-full"),
        ("docs/findings.md", "wrong_place"),
        ("docs/metrics.md", "[10.5 "),
    ],
)
def test_the_programs_run(page, shown, small_phantom, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for code in blocks(page, "python"):
        exec(code, {})
    assert shown in capsys.readouterr().out
