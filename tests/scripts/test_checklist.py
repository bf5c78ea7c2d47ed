import pytest

from bench.runs.experiment import assign_settings, configure, find_methods
from metrics.base.settings import parse_pairs
from scripts import gpu_checklist
from scripts.steps import DONE, FAILED, UNFINISHED, Step, run_steps


def appending(file, text, then="pass", **options):
    return Step(text, ["-c", f"open({str(file)!r}, 'a').write({text!r}); {then}"], **options)


def test_a_failure_stops_the_list_and_a_repeat_skips_what_is_done(tmp_path, capsys):
    file = tmp_path / "trace"
    first, last = appending(file, "a"), appending(file, "c")
    assert run_steps([first, appending(file, "b", "exit('broken')"), last], tmp_path) == FAILED
    assert "broken\nerror: b failed" in capsys.readouterr().out
    for _ in range(2):
        assert run_steps([first, appending(file, "b"), last], tmp_path) == DONE
    assert file.read_text() == "abbc"


@pytest.mark.parametrize(("resumes", "status"), [(True, UNFINISHED), (False, FAILED)])
def test_a_step_is_asked_to_save_when_the_slice_ends(tmp_path, resumes, status):
    code = "import signal, sys; signal.signal(signal.SIGTERM, lambda *_: sys.exit('saved'))"
    step = Step("long", ["-c", f"{code}; signal.pause()"], resumes)
    assert run_steps([step], tmp_path, seconds=1.5) == status
    assert "saved" in (tmp_path / "long.log").read_text()
    assert not step.marker(tmp_path).exists()


def test_the_real_plan_gives_each_method_its_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my bert").mkdir()
    options = gpu_checklist.parse(["--data", ".", "--bert", "my bert", "--seeds", "4"])
    found = {}
    for step in gpu_checklist.plan(options):
        if step.name.endswith("-seed4"):
            assert {f"--data={tmp_path}", "--preset=paper", "--device=cuda"} < set(step.arguments)
            (entry,) = find_methods(step.name.removesuffix("-seed4"))
            settings = [a.removeprefix("--set=") for a in step.arguments if a.startswith("--set=")]
            changes = assign_settings([entry], parse_pairs(settings, "--set"))[entry.name]
            found[entry.name] = configure(entry, "paper", "iu_xray", changes).config.weights()
    dcl = {"encoder": "google/vit-base-patch16-224", "text_model": str(tmp_path / "my bert")}
    kb = {"encoder": "timm/resnet50.a1_in1k"}
    assert found == {"dcl": dcl, "dcl_base": dcl, "kb_align": kb, "kb_base": kb}


@pytest.mark.parametrize("arguments", [[], ["--data", "absent"], ["--rehearse", "--minutes", "0"]])
def test_bad_options_are_refused_before_any_step(arguments):
    with pytest.raises(SystemExit, match="2"):
        gpu_checklist.parse(arguments)
