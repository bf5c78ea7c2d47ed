"""A run's identity and labels, and the length of its path."""

import inspect
from dataclasses import replace

import pytest

import bench
from bench.datasets import load_dataset
from bench.runs.data import TrainingData
from bench.runs.execute import execute
from bench.runs.experiment import configure
from bench.runs.job import Workspace, make_job
from bench.runs.results import ScoringOptions
from methods import Method, Prediction, Runtime
from methods.registry import find
from metrics import LABELS, load_labeler
from tests.support import ROOT, write_annotation

FAST = {"metrics": "bleu", "device": "cpu", "constant": False, "preset": "tiny"}
EFFUSION = LABELS.index("Pleural Effusion")


class Counts(Method):
    def train(self, task):
        self.count = int(task.labels[:, EFFUSION].sum())

    def generate(self, studies):
        return [Prediction("no edema .")] * len(studies)

    def describe(self):
        return {"effusions": self.count}

    save = load = lambda self, folder: None


@pytest.fixture
def dataset(tmp_path):
    """CheXpert's rules read an effusion into each of its training reports."""
    loaded = load_dataset(None, write_annotation(tmp_path / "data", (6, 2, 2)))
    train = replace(loaded.splits["train"], reports=["Effusion: none."] * 6)
    return replace(loaded, splits=loaded.splits | {"train": train})


def test_training_takes_the_default_labelers_labels_whatever_scores_it(dataset, tmp_path):
    options = {"dataset": dataset, "out": tmp_path / "runs", "labeler": "builtin:chexpert"}
    (record,) = bench.run(Counts, **options, **FAST)
    assert record.details == {"effusions": 0, "training_labeler": load_labeler().name}


def test_an_experiment_keeps_the_labeler_that_it_was_begun_with(dataset, tmp_path):
    workspace = Workspace(TrainingData(dataset, None, Runtime()), tmp_path, ScoringOptions("bleu"))
    job = make_job(workspace, configure(find(Counts), "tiny", dataset.name, {}), 0)
    begun = execute(replace(job, labeler="builtin:chexpert"))
    first, second = bench.run(Counts, dataset=dataset, out=tmp_path, seeds=[0, 1], **FAST)
    assert first == begun
    assert (second.experiment, second.details["effusions"]) == (begun.experiment, 6)
    assert job.key != begun.experiment


def test_a_new_labeler_changes_the_identity_of_those_that_read_labels(
    dataset, monkeypatch, tmp_path
):
    def keys():
        workspace = Workspace(TrainingData(dataset, None, Runtime()), tmp_path)
        experiments = (configure(find(name), "tiny", "custom", {}) for name in ("dcl", "kb_align"))
        return [make_job(workspace, each, 0).key for each in experiments]

    before = keys()
    monkeypatch.setattr(type(load_labeler()), "name", "builtin-99")
    assert [one == other for one, other in zip(before, keys(), strict=True)] == [True, False]


@pytest.mark.slow
def test_the_loss_is_at_most_nine_calls_below_run(small_phantom, tmp_path, monkeypatch):
    def note_calls(*_):
        packages = (str(ROOT / "bench"), str(ROOT / "methods"))
        own = [each.function for each in inspect.stack() if each.filename.startswith(packages)]
        calls.extend(own[:-1])
        raise KeyboardInterrupt

    calls = []
    monkeypatch.setattr("torch.nn.functional.binary_cross_entropy_with_logits", note_calls)
    with pytest.raises(KeyboardInterrupt):
        bench.run("kb_align", out=tmp_path, **FAST)
    assert (calls[0], calls[-1]) == ("forward", "run_jobs")
    assert len(calls) <= 9, calls
