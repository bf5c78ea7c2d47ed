"""What every method promises. A newly registered method is tested here by existing."""

from dataclasses import replace

import pytest
import torch

from bench.datasets.phantom import phantom
from bench.doctor import with_context
from bench.runs.data import TrainingData
from bench.runs.folder import RunFolder
from methods import Runtime
from methods.registry import available, find
from tests.support import EXAMPLES, OUTSIDE_COMMAND, ROOT, SMALL, make_method

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def data():
    return TrainingData(with_context(phantom(SMALL)), None, Runtime())


# chat needs a server, and has these tests in its own file. The LSTMs differ only in their cells,
# and contrastive_attention runs one of them.
ELSEWHERE = {"chat", "show_tell", "show_attend_tell", "adaptive_attention", "top_down"}
METHODS = [*(name for name in available() if name not in ELSEWHERE), *EXAMPLES]


@pytest.fixture(scope="module", params=METHODS, ids=lambda s: s.split(":")[-1])
def trained(request, data, tmp_path_factory):
    cls = find(request.param).cls
    # Long enough that reports differ between studies, or the tests below would prove little.
    wanted = {
        "epochs": 18,
        "warmup_steps": 2,
        "batch_size": 8,
        "min_count": 1,
        "ridge": 0.3,
        "max_length": 20,
        "learning_rate": max(3e-3, cls.preset("tiny", "phantom").get("learning_rate", 0)),
        "command": OUTSIDE_COMMAND,
    }
    keys = cls.Config.keys()
    method = make_method(request.param, **{k: v for k, v in wanted.items() if k in keys})
    task = data.task(0, RunFolder(tmp_path_factory.mktemp("run")), method.inputs_for(method.config))
    method.train(replace(task, score=lambda reports: {"bleu_4": 0, "cider": 0}))
    return method


@pytest.fixture
def studies(trained, data):
    return data.given(trained.inputs_for(trained.config))["test"]


def saved(method, folder):
    folder.mkdir()
    method.save(folder)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_same(found, expected):
    assert [p.report for p in found] == [p.report for p in expected]
    for one, other in zip(found, expected, strict=True):
        assert one.probabilities == pytest.approx(other.probabilities, abs=1e-5)


def test_output_is_independent_of_batch_size_and_mates(trained, studies):
    together = trained.generate(studies)
    assert len({p.report for p in together}) > 1 or type(trained).__name__ == "Constant"
    assert_same([trained.generate(studies.take([row]))[0] for row in range(len(studies))], together)
    assert_same(trained.generate(studies.take([7, 7, 2])), [together[row] for row in (7, 7, 2)])


def test_output_is_unchanged_after_save_and_load(trained, studies, tmp_path):
    files = saved(trained, tmp_path / "first")
    copy = type(trained)(trained.config)
    copy.load(tmp_path / "first")
    assert copy.generate(studies) == trained.generate(studies)
    assert saved(copy, tmp_path / "second") == files


def test_generating_changes_no_state(trained, studies, tmp_path):
    before, random = saved(trained, tmp_path / "before"), torch.get_rng_state()
    trained.generate(studies)
    assert saved(trained, tmp_path / "after") == before
    assert torch.equal(torch.get_rng_state(), random)


def test_a_model_that_quotes_training_reports_says_so(trained, task, tmp_path):
    stored = b"".join(saved(trained, tmp_path / "saved").values())
    assert any(report.encode() in stored for report in task.reports) == trained.holds_reports


def test_the_examples_stay_short():
    lengths = [len(path.read_text().splitlines()) for path in (ROOT / "docs/examples").glob("*.py")]
    assert len(lengths) >= 2
    assert max(lengths) < 60


@pytest.mark.parametrize(
    ("name", "changes", "in_training", "at_all"),
    [
        ("dcl", {}, False, False),
        ("r2gen", {"select": "ce_f1_macro"}, True, True),
        ("r2gen", {"decoding": "findings"}, False, True),
        ("kb_base", {}, False, False),
        ("kb_align", {"label_weight": 0}, True, True),
        ("consensus", {}, False, False),
        ("consensus", {"tuned_encoder": "builtin"}, True, True),
        ("guided", {}, True, True),
        ("vlm", {}, False, False),
        (EXAMPLES[0], {}, True, True),
    ],
)
def test_which_runs_read_labels(name, changes, in_training, at_all):
    method = make_method(name, **changes)
    assert method.reads_labels(method.config, training_only=True) == in_training
    assert method.reads_labels(method.config) == at_all


def test_the_precision_is_that_which_training_uses(monkeypatch):
    def precision(name, preset, has_bf16, **changes):
        monkeypatch.setattr("methods.vision.tuning.cpu_has_bf16", lambda: has_bf16)
        method = make_method(name, preset, **changes)
        return method.precision(method.config, "cpu")

    assert precision("guided", "compact", True) == "fp32"
    assert precision("guided", "compact", True, tuned_encoder="builtin") == "bf16 encoder"
    assert precision("dcl", "compact", True) == "bf16 encoder"
    assert precision("dcl", "compact", False) == precision("dcl", "lite", True) == "fp32"
