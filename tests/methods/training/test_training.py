import itertools
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch

from methods import Runtime, tensors
from methods.neural.batches import TrainingData
from methods.training import loop
from methods.training.step import rate_factor
from metrics import InputError
from tests.support import make_method

NOISY = {"epochs": 3, "dropout": 0.2, "attention_dropout": 0.1, "crop": True, "max_length": 12}


def same_weights(one, other):
    a, b = one.network.state_dict(), other.network.state_dict()
    return all(torch.equal(a[name], b[name]) for name in a)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dcl", "kb_align"])
@pytest.mark.parametrize(("seconds", "resumed_at"), [(600, 3), (0, 5)])
def test_a_resumed_run_equals_an_unbroken_one(fresh_task, monkeypatch, name, seconds, resumed_at):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", seconds)
    settings = NOISY | {"optimizer": "amsgrad" if name == "kb_align" else "adamw"}
    histories, said = [], []
    whole = make_method(name, **settings)
    whole.train(fresh_task("whole", log=histories.append))

    def interrupt(task, done, total):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make_method(name, runtime=Runtime(progress=interrupt), **settings).train(
            fresh_task("broken")
        )
    resumed = make_method(name, runtime=Runtime(say=said.append), **settings)
    resumed.train(fresh_task("broken", log=histories.append))
    assert said[0] == f"resuming at step {resumed_at} of 9"
    assert same_weights(resumed, whole)
    assert histories[-1] == [pytest.approx(entry) for entry in histories[0]]


@pytest.mark.slow
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_step_that_it_came_in(fresh_task, request, sent):
    previous = signal.signal(sent, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(sent, previous))

    def send(task, done, total):
        for _ in range(2 * (done == 3)):  # twice at once, as Slurm does
            signal.raise_signal(sent)

    runtime = Runtime(progress=send)
    with pytest.raises(KeyboardInterrupt):
        make_method("dcl", runtime=runtime, **NOISY).train(fresh_task("broken"))
    said = []
    resumed = make_method("dcl", runtime=Runtime(say=said.append), **NOISY)
    resumed.train(fresh_task("broken"))
    whole = make_method("dcl", **NOISY)
    whole.train(fresh_task("whole"))
    assert said[0] == "resuming at step 4 of 9"
    assert same_weights(resumed, whole)


@pytest.mark.slow
def test_dying_in_the_middle_of_any_write_loses_nothing(fresh_task, monkeypatch):
    settings = NOISY | {"epochs": 2}
    whole = make_method("kb_align", **settings)
    whole.train(fresh_task("whole"))
    save = tensors.save_file
    for fatal in range(3):
        writes = itertools.count()

        def die(tensors, path, metadata, writes=writes, fatal=fatal):
            save(tensors, path, metadata)
            if next(writes) == fatal:
                path.write_bytes(path.read_bytes()[:999])
                raise SystemExit

        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(tensors, "save_file", die)
            make_method("kb_align", **settings).train(fresh_task(str(fatal)))
        resumed = make_method("kb_align", **settings)
        resumed.train(fresh_task(str(fatal)))
        assert same_weights(resumed, whole)


def test_the_seed_matters(fresh_task):
    methods = [make_method("kb_base", epochs=1, max_length=5) for _ in range(2)]
    for seed, method in enumerate(methods):
        method.train(fresh_task(str(seed), seed=seed))
    assert not same_weights(*methods)


def scripted(fresh_task, name, scores, **changes):
    values = iter(scores)
    method = make_method("kb_base", schedule="step", max_length=5, **changes)
    method.train(fresh_task(name, score=lambda reports: {"cider": next(values)}))
    return method


def test_the_best_validation_epoch_is_kept_and_ties_go_to_the_later(fresh_task):
    long = scripted(fresh_task, "long", [0.5, 0.5, 0.1], epochs=3)
    assert long.describe()["best_epoch"] == 2
    assert same_weights(long, scripted(fresh_task, "short", [0.1, 0.2], epochs=2))


@pytest.mark.parametrize(("least", "best"), [(0, 1), (3, 3), (9, 1)])
def test_a_collapsed_epoch_is_selected_only_if_all_are(fresh_task, monkeypatch, least, best):
    counts = iter([1, 3, 4])

    def write(self, images, references):
        return [str(n) for n in range(next(counts))], None

    monkeypatch.setattr("methods.neural.method.NeuralMethod._validate", write)
    method = scripted(fresh_task, "run", [0.9, 0.1, 0.2], epochs=3, min_distinct=least)
    assert method.describe()["best_epoch"] == best


def test_patience_stops_training(fresh_task):
    method = scripted(fresh_task, "run", [0.5, 0.1, 0.1, 0.9], epochs=9, patience=1)
    assert method.describe()["best_epoch"] == 1


def test_a_diverging_loss_says_what_to_change(task):
    with pytest.raises(InputError, match="learning_rate"):
        make_method("kb_base", learning_rate=1e30, epochs=1).train(task)


def test_schedules():
    step = make_method("kb_base", schedule="step", decay=0.1, decay_epochs=2, warmup_steps=4).config
    assert [rate_factor(step, at, 10) for at in (0, 19, 20)] == [0.25, 1, 0.1]
    cosine = make_method("kb_base", epochs=2, warmup_steps=0).config
    assert [rate_factor(cosine, at, 10) for at in (0, 10)] == pytest.approx([1, 0.5])


@pytest.mark.parametrize("bucket", [1, 3])
def test_an_epoch_sees_every_study_once_in_a_new_order(task, bucket):
    data = make_method("kb_base", batch_size=6, bucket=bucket).set_up(task)
    first, second = (np.concatenate(data.epoch(0, number)) for number in (0, 1))
    assert sorted(first) == list(range(len(data)))
    assert list(first) != list(second)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("name", ["dcl", "kb_align", "r2gen"])
def test_training_on_a_gpu(task, name):
    method = make_method(name, runtime=Runtime("cuda"), **NOISY)
    method.train(task)
    assert len(method.generate(task.validation)) == len(task.validation)


@pytest.mark.parametrize("name", ["dcl", "kb_align", "r2gen"])
def test_mixed_precision_agrees_with_fp32(task, name, monkeypatch):
    """A GPU's bf16 path, as far as a CPU can run it."""
    losses = []
    for enabled in (False, True):
        method = make_method(name, max_length=12)
        batch = method.set_up(task).batch(np.arange(6))
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled):
            loss = method.network(batch)["loss"]
        loss.backward()
        losses.append(loss.item())
    assert losses[1] == pytest.approx(losses[0], rel=0.02)
    monkeypatch.setattr(
        "methods.neural.method.precision", lambda device: torch.autocast("cpu", torch.bfloat16)
    )
    monkeypatch.setattr(method, "explain", lambda evidence: None)
    assert len(method.generate(task.validation)) == len(task.validation)


def test_the_last_epoch_can_be_kept_whatever_its_score(fresh_task):
    method = scripted(fresh_task, "run", [0.9, 0.1], epochs=2, select="last")
    assert method.describe()["best_epoch"] == 2


def test_the_validation_loss_is_the_references_cross_entropy_and_can_select(fresh_task):
    method, histories = make_method("kb_base", epochs=2, max_length=12, select="loss"), []
    task = fresh_task("run", log=histories.append)
    method.train(task)
    held_out = replace(task, studies=task.validation, reports=task.validation_reports)
    data = TrainingData(held_out, method._source(task.validation), method.vocabulary)
    batch = replace(data.batch(np.arange(len(data)), training=False), weight=1.0)
    expected = method.network.eval()(batch)["loss"].item()
    assert min(entry["val_loss"] for entry in histories[-1]) == pytest.approx(expected, rel=1e-5)
