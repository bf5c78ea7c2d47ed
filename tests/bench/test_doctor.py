import json
import shutil
import sys

import pytest
import torch
from huggingface_hub import constants

from methods.models.baselines import Constant
from methods.neural.method import NeuralMethod
from methods.registry import available
from metrics.text.meteor import MeteorError
from tests.chat_server import serving
from tests.metrics.learned.models import write_bert
from tests.support import OUTSIDE_COMMAND

ABSENT = ("--methods", "kb_base", "--preset", "tiny", "--set", "encoder=some/model")
ABSENT += ("--set", "encoder_pretrained=true")


@pytest.fixture
def doctor(bench, tmp_path, monkeypatch):
    """Gives the checks by name. The hub's cache is empty, and any connection fails the test."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    for call in ("socket.getaddrinfo", "socket.socket.connect"):
        monkeypatch.setattr(call, lambda *_: pytest.fail("it used the network"))

    def call(*arguments, status=0):
        found = json.loads(bench("doctor", "--json", *arguments, status=status).out)
        assert found["ok"] == (status == 0)
        assert all(check["remedy"] for check in found["checks"] if check["status"] != "ok")
        return {check["name"]: check for check in found["checks"]}

    return call


def statuses(checks, *names):
    return [checks[name]["status"] for name in names]


@pytest.mark.slow
def test_every_method_takes_a_step_and_writes_a_report(doctor):
    options = ("--preset", "tiny", "--device", "cpu", "--set", f"command={OUTSIDE_COMMAND}")
    methods = [method for method in available() if method != "chat"]  # which needs a connection
    checks = doctor("--methods", ",".join(methods), *options)
    names = [f"{method} {kind}" for method in methods for kind in ("weights", "step")]
    assert set(statuses(checks, "device", "bf16", "cache", *names)) == {"ok"}


@pytest.mark.slow
def test_a_served_model_is_sent_one_study(bench):
    with serving(lambda request: "The lungs are clear.") as server:
        served = ("--set", f"url={server.url}", "--set", "model=served")
        found = json.loads(bench("doctor", "--json", "--methods", "chat", *served).out)
    assert {check["name"]: check["status"] for check in found["checks"]}["chat step"] == "ok"
    assert len(server.requests) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("gpu", "wanted"), [(False, "compact"), (True, "paper")])
def test_the_default_preset_is_the_one_that_run_would_use(doctor, gpu, wanted):
    device = "cuda:99" if gpu else "cpu"
    checks = doctor("--methods", "kb_base", "--device", device, status=int(gpu))
    assert f"--preset {wanted} " in checks["kb_base weights"]["remedy"]
    assert statuses(checks, "device", "kb_base weights") == ["failed" if gpu else "ok", "note"]


@pytest.mark.slow
def test_absent_weights_fail_only_where_they_cannot_be_downloaded(doctor, tmp_path, monkeypatch):
    assert statuses(doctor(*ABSENT), "kb_base weights", "kb_base step") == ["note", "note"]
    assert not constants.HF_HUB_OFFLINE
    (tmp_path / "file").touch()
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "file" / "hub"))
    assert doctor(*ABSENT, status=1)["kb_base weights"]["status"] == "failed"
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE" in doctor(*ABSENT, "--fetch", status=1)["kb_base weights"]["detail"]


@pytest.mark.slow
def test_fetching_leaves_weights_that_load_offline(doctor, models, tmp_path, monkeypatch):
    stored, check = tmp_path / "hub" / "models--some--model", NeuralMethod.check

    def check_with_a_hub(method):
        if not constants.HF_HUB_OFFLINE:
            shutil.copytree(models / "vit", stored / "snapshots" / ("a" * 40))
            (stored / "refs").mkdir()
            (stored / "refs" / "main").write_text("a" * 40)
        else:
            check(method)

    monkeypatch.setattr(NeuralMethod, "check", check_with_a_hub)
    checks = doctor(*ABSENT, "--fetch")
    assert statuses(checks, "kb_base weights", "kb_base step") == ["ok", "ok"]
    assert "some/model at aaaaaaa" in checks["kb_base weights"]["detail"]

    (stored / "snapshots" / ("a" * 40) / "model.safetensors").write_bytes(bytes(100))
    assert doctor(*ABSENT, status=1)["kb_base weights"]["status"] == "failed"


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["encoder=/no/such/folder", "triplets=absent.json"])
def test_a_missing_file_is_not_taken_for_a_download(doctor, setting):
    checks = doctor("--methods", "dcl", "--preset", "lite", "--set", setting, status=1)
    assert setting.partition("=")[2] in checks["dcl weights"]["detail"]


@pytest.mark.slow
def test_the_weights_of_metrics_and_of_the_labeler_are_checked(doctor, monkeypatch):
    asked = (
        "--methods",
        "constant",
        "--metrics",
        "bleu,bertscore,sembscore",
        "--labeler",
        "chexbert",
    )
    names = ("bertscore weights", "sembscore weights", "labeler weights")
    checks = doctor(*asked)
    assert statuses(checks, *names) == ["note"] * 3
    assert "meteor" not in checks
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert statuses(doctor(*asked, status=1), *names) == ["failed"] * 3


@pytest.mark.slow
def test_a_metrics_weights_are_really_loaded(doctor, tmp_path):
    folder = tmp_path / "bert"
    folder.mkdir()
    write_bert(folder)
    asked = ("--methods", "constant", "--metrics", f"bertscore:model={folder},rescale=false")
    assert str(folder) in doctor(*asked)["bertscore weights"]["detail"]
    (folder / "model.safetensors").write_bytes(bytes(100))
    assert doctor(*asked, status=1)["bertscore weights"]["status"] == "failed"


def test_a_card_that_torch_has_no_kernels_for_is_told_which_build_has(doctor, monkeypatch):
    def ones(*size, device=None, real=torch.ones, **options):
        if device == "cuda":
            raise RuntimeError(
                "CUDA error: no kernel image is available for execution on the device"
            )
        return real(*size, device=device, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    device = doctor("--methods", "constant", "--metrics", "bleu", status=1)["device"]
    assert device["status"] == "failed"
    assert device["remedy"].endswith("/cu126")


def test_a_step_that_breaks_fails_in_plain_text(bench, monkeypatch):
    def generate(method, studies):
        raise RuntimeError("CUDA out of memory")

    monkeypatch.setattr(Constant, "generate", generate)
    shown = bench("doctor", "--methods", "constant", status=1).out
    assert "batch_size" in shown
    assert shown.endswith("A run would fail here: see constant step.\n")


def test_what_a_run_can_do_without_is_a_note(doctor, monkeypatch):
    def meteor(*_):
        raise MeteorError("pycocoevalcap is not installed")

    monkeypatch.setattr("bench.doctor.meteor", meteor)
    monkeypatch.setattr("bench.doctor.ENOUGH_GB", 10**9)
    monkeypatch.setitem(sys.modules, "pydicom", None)
    checks = doctor("--methods", "constant")
    assert statuses(checks, "meteor", "cache", "extra dicom") == ["note"] * 3


def test_an_unwritable_cache_fails(doctor, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "file"))
    assert "BENCH_CACHE" in doctor("--methods", "constant", status=1)["cache"]["remedy"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("--preset", "papers"),
        ("--methods", "dlc"),
        ("--set", "epoch=1"),
        ("--metrics", "bertscor"),
        ("--labeler", "chexbart"),
    ],
)
def test_a_mistyped_option_is_bad_input(refused, arguments):
    assert "did you mean" in refused("doctor", *arguments)
