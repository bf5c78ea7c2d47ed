"""Contrastive attention, and through it the wrapping of a base method."""

from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from bench.runs.experiment import assign_settings, configure
from methods import Runtime
from methods.models.r2gen import R2Gen
from methods.registry import find
from metrics import InputError
from tests.support import make_method, results

NAME = "contrastive_attention"


def summaries(method, studies):
    with method._evaluating():
        return method.network.encoder(method._source(studies).get(slice(None)))[:, :, 0].mean(1)


@pytest.mark.parametrize("most", [3, 1000])
def test_the_pool_is_normal_training_studies_as_the_trained_encoder_sees_them(task, most):
    method = make_method(NAME, epochs=1, max_length=5, normal_studies=most, warmup_steps=0)
    method.train(task)
    pool, normal = method.network.wrapper_layer.pool, task.labels[:, 0]
    seen = torch.cat([summaries(method, each) for each in (task.studies, task.validation)])
    distances, rows = (pool[:, None] - seen).abs().amax(-1).min(1)
    assert distances.max() < 1e-5
    assert set(rows.tolist()) <= set(np.flatnonzero(normal))
    assert len(set(rows.tolist())) == min(most, normal.sum())


def test_a_study_like_all_the_normal_ones_has_no_difference(task):
    method = make_method(NAME)
    method.set_up(task)
    contrast = method.network.wrapper_layer
    usual, other = torch.randn(2, 1, contrast.pool.shape[1])
    contrast.pool[:] = usual
    assert contrast.difference(usual).norm() < 1e-4 < 1 < contrast.difference(other).norm()


def test_a_resumed_run_equals_an_unbroken_one(fresh_task):
    def interrupt(work, done, total):
        if done == 5:
            raise KeyboardInterrupt

    whole, broken, resumed = (
        make_method(NAME, runtime=runtime, epochs=2, max_length=5, dropout=0.2)
        for runtime in (None, Runtime(progress=interrupt), None)
    )
    whole.train(fresh_task("whole"))
    with pytest.raises(KeyboardInterrupt):
        broken.train(fresh_task("broken"))
    resumed.train(fresh_task("broken"))
    weights = (each.network.state_dict() for each in (whole, resumed))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_it_needs_a_normal_study(task):
    with pytest.raises(InputError, match="No Finding"):
        make_method(NAME).set_up(replace(task, labels=np.zeros_like(task.labels)))


@pytest.mark.parametrize("base", ["r2gen", "dcl_base", "top_down"])
def test_a_wrapper_has_its_bases_settings_and_presets(base):
    own, wrapped = (
        configure(find(name), "paper", "iu_xray", changes)
        for name, changes in ((base, {}), (NAME, {"base": base}))
    )
    assert asdict(own.config).items() < asdict(wrapped.config).items()
    assert wrapped.label == f"{NAME} (base={base})"


def test_a_new_version_of_the_base_is_one_of_the_wrapper(monkeypatch):
    wrapped = configure(find(NAME), "tiny", "phantom", {"base": "r2gen"})
    before = wrapped.version
    monkeypatch.setattr(R2Gen, "version", R2Gen.version + 1)
    assert wrapped.version == before + 1


def test_the_base_decides_which_settings_a_wrapper_is_given():
    entries = [find(NAME), find("r2gen")]
    assert assign_settings(entries, {"memory_slots": 1})[NAME] == {}
    given = assign_settings(entries, {"memory_slots": 1, f"{NAME}.base": "r2gen"})
    assert given[NAME] == {"memory_slots": 1, "base": "r2gen"}


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ("topdown", "did you mean 'top_down'"),
        ("nearest", "unknown base"),
        (NAME, "unknown base"),
        ("mine.py:Mine", "unknown base"),
        ("dcl", "irc=false"),
    ],
)
def test_a_base_that_cannot_be_wrapped_is_refused(base, message):
    with pytest.raises(InputError, match=message):
        make_method(NAME, base=base)


@pytest.mark.slow
def test_a_stored_run_is_opened_with_its_own_base(bench, small_phantom, tmp_path):
    options = ["--dataset", "phantom", "--metrics", "bleu"]
    settings = ["base=r2gen", "memory_slots=1", "epochs=1", "max_length=5"]
    changes = [part for each in settings for part in ("--set", each)]
    bench("run", "--methods", NAME, "--preset", "tiny", "--out", "out", *options, *changes)
    (run,) = (tmp_path / "out").glob(f"{NAME}-*")
    bench("evaluate", run, "--split", "val", *options)
    assert [each["config"]["memory_slots"] for each in results(run)] == [1, 1]
