"""Self-critical training."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from methods import Runtime
from methods.neural import critical
from methods.neural.decoder import own_likelihoods
from methods.neural.method import NeuralMethod
from methods.neural.vocabulary import BOUNDARY
from methods.registry import available, find
from methods.training import loop
from metrics import InputError
from tests.methods.training.test_training import same_weights
from tests.support import ROOT, make_method

SMALL = {"epochs": 2, "critical_epochs": 2, "max_length": 12, "critical_samples": 3}
NOISY = SMALL | {"dropout": 0.2, "crop": True}


def test_samples_follow_the_decoders_own_distribution(task):
    method = make_method("kb_base")
    data = method.set_up(task)
    decoder = method.network.eval().decoder
    with torch.no_grad():
        decoder.head.bias[:3] += 6  # so that a few short reports are drawn often
        memory = method.network.encode(data.batch(np.arange(1)).images).memory
        drawn = critical.draw(decoder, memory, 2000, 3)
        rows, counts = np.unique(drawn.numpy(), axis=0, return_counts=True)
        lengths = np.minimum((rows != BOUNDARY).sum(1) + 2, 4)
        expected = np.exp(own_likelihoods(decoder, memory, (rows, lengths)))
    assert expected.max() > 0.1
    assert counts / 2000 == pytest.approx(expected, abs=0.03)


def test_a_sample_is_judged_against_the_others_of_its_study():
    rewards = np.array([[1.0, 3.0], [10.0, 10.0]])
    expected = np.array([[-1, 1], [0, 0]]) * 2**0.5
    assert critical.advantages(rewards) == pytest.approx(expected, abs=1e-4)
    assert critical.advantages(100 * rewards + 7) == pytest.approx(expected, abs=1e-4)
    assert not critical.advantages(np.ones((2, 2))).any()


@pytest.mark.slow
@pytest.mark.parametrize("sign", [1, -1])
def test_a_word_is_learned_or_unlearned_as_it_is_rewarded(task, monkeypatch, sign):
    def reward(reports, rows):
        return sign * np.array([report.split().count("the") for report in reports], float)

    monkeypatch.setattr("methods.neural.method.training_reward", lambda config, task: reward)
    logged = []
    settings = SMALL | {"critical_epochs": 4, "critical_rate": 2, "critical_anchor": 0}
    make_method("kb_base", **settings).train(replace(task, log=logged.append))
    assert [entry["epoch"] for entry in logged[-1]] == [1, 2, 3, 4, 5, 6]
    assert [entry["step"] for entry in logged[-1]] == [3, 6, 9, 12, 15, 18]
    first, *_, last = (entry["reward"] for entry in logged[-1][2:])
    assert last > first + 0.5 * abs(first) > first


@pytest.mark.parametrize("name", [n for n in available() if issubclass(find(n).cls, NeuralMethod)])
def test_the_reward_reaches_the_decoder_and_encoder_of_every_neural_method(task, name):
    method = make_method(name, max_length=6, critical_samples=2, width=16)
    data, network = method.set_up(task), method.network
    stage = critical.SelfCritical(
        network, method.config, method.vocabulary, lambda reports, rows: np.arange(len(rows)) % 2
    )
    stage(data.batch(np.arange(2)))["policy"].backward()
    reached = [
        any(each.grad is not None and each.grad.any() for each in part.parameters())
        for part in (network.decoder, network.encoder)
    ]
    assert reached == [True, name != "m2tr"]  # which writes from discrete concepts alone
    assert network.training


def test_a_report_is_rewarded_against_its_own_study(task):
    reward = critical.training_reward(make_method("kb_base", reward="rouge_l").config, task)
    other = next(row for row, text in enumerate(task.reports) if text != task.reports[0])
    own, wrong = reward([task.reports[0]] * 2, [0, other])
    assert own == pytest.approx(1)
    assert wrong < 0.99


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dcl", "kb_align"])
def test_a_run_resumes_exactly_in_either_stage(fresh_task, monkeypatch, name):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    histories, said = [], []
    whole = make_method(name, **NOISY)
    whole.train(fresh_task("whole", log=histories.append))
    expected = histories[-1]
    stops = [("training", 4), ("self-critical training", 0), ("self-critical training", 4)]

    def interrupt(work, done, total):
        if stops and (work, done) == stops[0]:
            del stops[0]
            raise KeyboardInterrupt

    runtime = Runtime(progress=interrupt, say=said.append)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            make_method(name, runtime=runtime, **NOISY).train(fresh_task("broken"))
    resumed = make_method(name, runtime=runtime, **NOISY)
    resumed.train(fresh_task("broken", log=histories.append))
    assert {"resuming at step 4 of 6", "self-critical: resuming at step 4 of 6"} <= set(said)
    assert same_weights(resumed, whole)
    assert histories[-1] == [pytest.approx(entry, abs=1e-6) for entry in expected]
    assert resumed.describe()["best_epoch"] > 2


def test_the_settings_count_in_an_identity_only_with_the_stage():
    def identity(**changes):
        return make_method("kb_base", **changes).config.identity(training_only=True)

    assert not [key for key in identity() if key.startswith(("critical", "reward"))]
    assert identity(reward="cider") == identity()
    assert identity(critical_epochs=1, reward="cider") != identity(critical_epochs=1)


def test_an_edited_metric_is_another_reward(tmp_path):
    file, identities = tmp_path / "length.py", []
    for factor in ("", "2 * "):
        source = (ROOT / "docs/examples/length.py").read_text()
        file.write_text(source.replace("[abs(", f"[{factor}abs("))
        settings = {"reward": "length_error", "reward_metrics": f"{file}:LengthError"}
        identities.append(make_method("kb_base", critical_epochs=1, **settings).config.identity())
    assert identities[0] != identities[1]


def test_a_reward_of_labels_ties_the_run_to_its_labeler():
    for reward, reads in (("cider", False), ("cider+ce_f1_micro", True)):
        method = make_method("r2gen", critical_epochs=1, reward=reward)
        assert method.reads_labels(method.config) == reads


@pytest.mark.parametrize(
    ("reward", "message"),
    [("cidr", "cider"), ("cider,bleu_4", "a sum"), ("cider+cider", "different"), ("", "a sum")],
)
def test_a_wrong_reward_is_refused_before_training(reward, message):
    with pytest.raises(InputError, match=message):
        make_method("kb_base", critical_epochs=1, reward=reward).check()


def test_a_reward_that_cannot_tell_reports_apart_is_refused(task):
    alike = replace(task, reports=task.reports[:1] * len(task.reports))
    with pytest.raises(InputError, match="teaches nothing"):
        make_method("kb_base", critical_epochs=1, reward="rouge_l").train(alike)
    assert not list(task.scratch.iterdir())


def test_a_reward_without_the_stage_is_warned_of(caplog):
    make_method("kb_base", reward="cider").check()
    assert "reward does nothing without --set critical_epochs" in caplog.text


@pytest.mark.slow
def test_two_ranks_agree_and_resume_exactly_through_a_curriculum_and_the_stage(tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    launcher += ["--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    script = ["-m", "tests.methods.training.stages", tmp_path]
    subprocess.run([*launcher, *script], cwd=ROOT, check=True, timeout=600)
    first, *others = map(load_file, sorted(tmp_path.glob("*.safetensors")))
    assert len(others) == 3
    for other in others:
        torch.testing.assert_close(other, first, rtol=0, atol=0)
