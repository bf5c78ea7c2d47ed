"""Training and decoding at the papers' sizes, with random weights, against `plain`.

Without a GPU, the GPU's rows run on the CPU for a few studies: that checks the benchmark and that
both sides agree, and its ratios say nothing about a GPU.
"""

import os
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

from bench.datasets.image_cache import load_studies
from methods import Runtime
from methods.device import has_bf16
from methods.training.step import Step
from methods.vision.tuning import cpu_has_bf16
from tests.benchmarks import plain
from tests.support import made_up_reports, make_method

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
WORDS = 760  # IU-Xray's vocabulary


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Two PNG files for each study, of the size of NLM's."""
    folder, random = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    paths = [[folder / f"{n}-{view}.png" for view in (0, 1)] for n in range(590 if GPU else 32)]
    for path in np.ravel(paths):
        smooth = Image.fromarray(random.integers(240, size=(20, 16), dtype=np.uint8))
        grain = random.integers(6, size=(624, 512), dtype=np.uint8)
        Image.fromarray(np.asarray(smooth.resize((512, 624))) + grain).save(path, compress_level=1)
    return paths


@pytest.fixture
def studies_task(task, files):
    """Those files, with reports of IU-Xray's length and vocabulary."""
    rare = iter(range(10**9))
    reports = [
        " ".join(f"w{next(rare) % WORDS}" if w[0] == "w" or n % 2 else w for n, w in enumerate(r))
        for r in map(str.split, made_up_reports(len(files), 0))
    ]
    ids = list(map(str, range(len(files))))
    return replace(
        task,
        studies=load_studies(files[0][0].parent, [list(map(str, s)) for s in files], 2, Runtime()),
        labels=np.resize(task.labels, (len(files), 14)),
        **dict.fromkeys(("ids", "study_ids"), ids),
        **dict.fromkeys(("reports", "raw_reports"), reports),
    )


@pytest.fixture(params=["dcl", "kb_align", "r2gen"])
def build(request, task, studies_task, models, tmp_path):
    """Makes the method, always with the same weights, and its training data."""
    changes = {"encoder_pretrained": False, "min_count": 1}
    if request.param == "dcl":
        transformers.ViTConfig().save_pretrained(tmp_path / "vit")
        transformers.BertConfig().save_pretrained(tmp_path / "bert")
        words = (models / "bert" / "vocab.txt").read_text().split()
        words += [*(f"w{n}" for n in range(WORDS)), *set(" ".join(task.reports).split())]
        (tmp_path / "bert" / "vocab.txt").write_text("\n".join(sorted(set(words))))
        changes |= {"encoder": tmp_path / "vit", "text_model": tmp_path / "bert"}
        changes |= {"text_pretrained": False}

    def call(device=DEVICE, **more):
        method = make_method(request.param, "paper", Runtime(device), **changes, **more)
        return method, method.set_up(studies_task)

    return call


def timed(work):
    if GPU:
        torch.cuda.synchronize()
    start = time.perf_counter()
    result = work()
    if GPU:
        torch.cuda.synchronize()
    return result, time.perf_counter() - start


@torch.no_grad()
def test_beam_search_on_the_cpu(build, benchmark, report):
    """Each side at its own batch size, per report. No report may end early."""
    method, data = build("cpu", min_length=512)
    network, config = method.network.eval(), method.config
    shape = network.encode(data.images.get(slice(1))).memory.shape[1:]
    memory = torch.randn(64, *shape, generator=torch.Generator().manual_seed(0))
    ours = benchmark.pedantic(lambda: plain.search(network.decoder, memory, config), rounds=2)
    uncached = plain.Uncached(network.decoder)
    theirs, seconds = timed(lambda: plain.search(uncached, memory[: plain.BATCH], config))
    assert ours[: plain.BATCH] == theirs
    rate, plain_rate = len(memory) / benchmark.stats["median"], plain.BATCH / seconds
    report(reports_per_second=rate, plain_per_second=plain_rate, times_faster=rate / plain_rate)


def test_generating(build, files, against, monkeypatch):
    method, data = build(min_length=512)
    count = len(files) if GPU else 2
    studies = data.images.studies.take(slice(count))
    _, theirs = against(
        lambda: method.generate(studies), lambda: plain.generate(method, files[:count]), 1 + 2 * GPU
    )
    monkeypatch.setattr("methods.device.has_bf16", lambda device: False)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    checked = min(count, plain.BATCH)
    ours = [prediction.report for prediction in method.generate(studies.take(slice(checked)))]
    assert ours == (plain.generate(method, files[:checked]) if GPU else theirs)


@pytest.mark.parametrize("name", ["dcl", "kb_align"])
def test_compact_step(name, studies_task, files, benchmark, report):
    """The two sides take turns, so that other work on the machine slows both alike."""
    changes = {"encoder_pretrained": False, "min_count": 1, "feature_dropout": 0}
    changes |= {"dropout": 0} | ({"text_use": "none"} if name == "dcl" else {})
    ours = make_method(name, "compact", **changes)
    theirs = make_method(name, "compact", cpu_bf16=False, **changes)
    data, plain_data = ours.set_up(studies_task), theirs.set_up(studies_task)
    rows = np.arange(ours.config.batch_size)
    step = Step(ours.network.train(), ours.config, ours.runtime, 0, 100)
    fast = partial(step, [(partial(data.batch, rows), 1.0)], 0)
    same = data.images.studies.views[:, :, None] == studies_task.studies.views[:, None]
    ordered = [[own[view] for view in row] for own, row in zip(files, same.argmax(2), strict=True)]
    slow = partial(plain.trainer(theirs, plain_data, ordered), rows)
    loss = float(fast()["loss"])
    torch.manual_seed(int(np.random.SeedSequence([0, 0]).generate_state(1)[0]))
    assert loss == pytest.approx(slow(), rel=0.03 if cpu_has_bf16() else 1e-3)

    def turns():
        return np.median([[timed(fast)[1], timed(slow)[1]] for _ in range(9)], axis=0)

    seconds, plain_seconds = benchmark.pedantic(turns, rounds=1)
    report(times_faster=plain_seconds / seconds, step_seconds=seconds, bf16=cpu_has_bf16())


def test_training(build, files, benchmark, report):
    """BENCH_COMPILE sets the `compile` mode; the first step, which compiles, is timed apart."""
    still = {"dropout": 0, "attention_dropout": 0, "crop": False, "flip": False}
    mode = os.environ.get("BENCH_COMPILE", "off")

    def first_loss_and_time(fast, **changes):
        method, data = build(**changes)
        batches = [rows for rows in data.epoch(0, 0) if len(rows) == method.config.batch_size]
        if fast:
            network = method.network.train()
            pretrained = list(network.pretrained_parameters())
            step = Step(network, method.config, method.runtime, 0, len(batches), pretrained)
            train = lambda rows: step([(partial(data.batch, rows), 1.0)], 0)["loss"]  # noqa: E731
        else:
            train = plain.trainer(method, data, files)
            torch.manual_seed(int(np.random.SeedSequence([0, 0]).generate_state(1)[0]))
        loss, first = timed(lambda: float(train(batches[0])))
        warming, rest = (batches[1:5], batches[5:30]) if GPU else ([], batches[1:2])
        for rows in warming:  # CUDA graphs are recorded in the first few steps
            train(rows)
        seconds = timed(lambda: [train(rows) for rows in rest])[1] / len(rest)
        feeding = timed(lambda: [data.batch(rows) for rows in rest])[1] / len(rest)
        return loss, first, seconds, feeding, lambda: train(rest[0])

    changes = still if GPU else {"batch_size": 2}  # a compiled step draws other random numbers
    loss, first, seconds, feeding, _ = benchmark.pedantic(
        lambda: first_loss_and_time(True, compile=mode, **changes), rounds=1
    )
    peak_gb = torch.cuda.max_memory_allocated() / 1e9 if GPU else None
    expected, _, plain_seconds, _, one_step = first_loss_and_time(False, **changes)
    assert loss == pytest.approx(expected, rel=0.03 if has_bf16(DEVICE) else 1e-4)
    report(times_faster=plain_seconds / seconds, step_seconds=seconds, first_step_seconds=first)
    report(data_percent=100 * feeding / seconds)
    if GPU:
        with FlopCounterMode(display=False) as counter:
            one_step()
        square = torch.randn(8192, 8192, device=DEVICE, dtype=torch.bfloat16)
        peak = (
            20
            * 2
            * 8192**3
            / min(timed(lambda: [square @ square for _ in range(20)])[1] for _ in "12")
        )
        report(peak_gb=peak_gb, percent_of_peak=100 * counter.get_total_flops() / seconds / peak)
