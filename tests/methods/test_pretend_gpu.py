"""The CUDA path without a card or a network. A newly registered method is tested by existing."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from methods import Runtime, device
from methods.device import has_bf16
from methods.models.dcl.contrastive import Queue
from methods.neural import batches
from methods.neural.network import Network
from methods.registry import available, find
from methods.training.loop import Trainer
from methods.vision.config import COMPACT_ENCODER
from tests.pretend_gpu import pretend_gpu
from tests.small_models import cache_as
from tests.support import EXAMPLES, make_method

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real GPU to test on")

READERS = [name for name in available() if "encoder" in find(name).cls.Config.keys()]  # noqa: SIM118
SMALL = {"epochs": 2, "batch_size": 4, "max_length": 5, "min_count": 1, "decoder_layers": 1}
SMALL |= {"width": 16, "feedforward": 16, "max_nodes": 30, "crop": True, "flip": True}
SMALL |= {"dropout": 0.1, "attention_dropout": 0.1}
VIT = {"encoder": "someone/vit", "encoder_pretrained": True}
BERT = {"text_model": "someone/bert", "text_use": "encoder", "text_pretrained": True}
COMPACT = COMPACT_ENCODER | {"encoder": "timm/test_resnet.r160_in1k", "encoder_pretrained": True}
COMPACT |= {"image_size": 64, "crop": False, "flip": False}
VARIANTS = {
    "dcl-paper": ("dcl", VIT | BERT | {"rebuild_queue": True}),
    "kb_align-frozen": ("kb_align", VIT | {"freeze_encoder": True, "grid": 3, "decoding": "mbr"}),
    "kb_align-accumulated": (
        "kb_align",
        {"encoder": "timm/test_resnet.r160_in1k", "encoder_pretrained": True}
        | {"batch_size": 2, "accumulate": 2, "clip_norm": 1, "optimizer": "amsgrad"},
    ),
    "kb_align-jitter": (
        "kb_align",
        {"view": "frontal", "jitter": 1, "centre_features": True, "kb_slots": "competing"}
        | {"projections": 1, "decoding": "findings"},
    ),
    "dcl-compact": ("dcl", COMPACT),
    "top_down-mbr": ("top_down", {"decoding": "mbr"}),
    "contrastive_attention-compact": ("contrastive_attention", COMPACT | {"decoding": "findings"}),
    "kb_align-self-critical": ("kb_align", {"critical_epochs": 1, "critical_samples": 2}),
    "cmcl-self-critical": ("cmcl", {"critical_epochs": 1, "critical_samples": 2}),
    "guided-tuned": ("guided", {"tuned_encoder": "builtin", "tuned_size": 32, "tuned_epochs": 1}),
    "guided-layers": ("guided", {"layers": "stages.2+stages.5", "grid": 3, "classifier": "kernel"}),
    "nearest-vit": ("nearest", VIT),
    "plug-in": (EXAMPLES[1], {}),
}


@pytest.fixture
def task(task):
    """Eight training studies, which make two steps, and three to validate on."""
    lists = ("ids", "study_ids", "reports", "raw_reports", "labels")
    return replace(
        task,
        studies=task.studies.take(slice(8)),
        validation=task.validation.take(slice(3)),
        validation_reports=task.validation_reports[:3],
        score=lambda reports: {"cider": 0.0, "bleu_4": 0.0},
        **{name: getattr(task, name)[:8] for name in lists},
    )


@pytest.fixture
def gpu(models, hub_cache):
    cache_as("someone/vit", models / "vit", hub_cache)
    cache_as("someone/bert", models / "bert", hub_cache)
    cache_as("timm/test_resnet.r160_in1k", models / "timm", hub_cache)
    with pretend_gpu() as usage:
        yield usage


def on_gpu(name, changes, **runtime):
    config = find(name).cls.Config
    keys = config.keys()
    settings = {key: value for key, value in SMALL.items() if key in keys} | changes
    settings = {key: value for key, value in settings.items() if key not in config.unused_settings}
    return make_method(name, runtime=Runtime("cuda", **runtime), **settings)


def whole_life(name, changes, task, folder):
    """Train until interrupted in the second epoch, resume, save, load and generate."""

    def interrupt(work, done, total):
        if (work, done) == ("training", 2):
            raise KeyboardInterrupt

    said, method = [], on_gpu(name, changes, cache=folder, progress=interrupt)
    if "epochs" in method.config.keys():  # noqa: SIM118
        with pytest.raises(KeyboardInterrupt):
            method.train(task)
        method = on_gpu(name, changes, cache=folder, say=said.append)
        method.train(task)
        assert "resuming at step 2 of 4" in said
    else:
        method.train(task)
    method.save(folder)
    copy = on_gpu(name, changes)
    copy.load(folder)
    predictions = copy.generate(task.validation)
    assert len(predictions) == 3
    assert predictions == method.generate(task.validation)
    return method


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "changes"),
    [*((name, {}) for name in READERS), *VARIANTS.values()],
    ids=[*READERS, *VARIANTS],
)
def test_a_method_lives_on_a_pretend_gpu(task, gpu, tmp_path, name, changes):
    method = whole_life(name, changes, task, tmp_path)
    if hasattr(method, "network"):
        assert torch.bfloat16 in gpu.product_types
        weights = [p for p in method.network.parameters() if p.requires_grad]
        assert all(p.is_cuda and p.dtype == torch.float32 for p in weights)
    elif "tuned_encoder" in changes:
        assert gpu.product_types == {torch.bfloat16, torch.float32}
    else:  # frozen features are computed in fp32, so that every machine caches the same ones
        assert gpu.product_types == {torch.float32}


def ready_to_step(name, device, task):
    """A trainer without randomness, and a list that its next step fills with the gradients."""
    still = {"dropout": 0, "attention_dropout": 0, "crop": False, "flip": False, "clip_norm": 9}
    method, gradients = on_gpu(name, still), []
    method.runtime = Runtime(device)
    data, network = method.set_up(task), method.network
    task = replace(task, log_step=lambda step, losses: None)
    trainer = Trainer(network, method.config, data, dict, task, method.runtime)

    def keep(*_):
        gradients.extend(p.grad.flatten() for p in network.parameters() if p.grad is not None)

    trainer.step.optimizer.register_step_pre_hook(keep)
    return trainer, gradients


@pytest.mark.parametrize("name", ["dcl", "kb_align", "show_attend_tell", "r2gen_cmn"])
def test_a_step_on_a_pretend_gpu_has_the_cpus_gradients_and_never_waits(task, name):
    rows = np.arange(2)  # so that each study has one possible negative
    trainer, expected = ready_to_step(name, "cpu", task)
    trainer.step(trainer._parts(rows), 0)
    with pretend_gpu() as usage:
        trainer, gradients = ready_to_step(name, "cuda", task)
        usage.waits = 0
        trainer.losses.add(1, trainer.step(trainer._parts(rows), 0), 0.1)
        assert usage.waits == 0
        found = torch.cat(gradients).cpu()
        assert usage.waits == 1
    assert torch.cosine_similarity(found, torch.cat(expected), dim=0) > 0.99


def leave_batches_on_the_cpu(patch):
    patch.setattr(batches, "send", lambda array, device: torch.tensor(array))


def make_a_tensor_without_a_device(patch):
    features = Network.features
    patch.setattr(Network, "features", lambda self, x: features(self, x) + torch.zeros(1))


def read_as_numpy_in_place(patch):
    patch.setattr(torch.Tensor, "cpu", lambda tensor: tensor)


def store_bf16_in_an_fp32_queue(patch):
    def push(self, vectors):
        slots = torch.arange(len(vectors), device=vectors.device)
        self.vectors[slots] = vectors.detach() @ torch.eye(vectors.shape[1], device=vectors.device)
        return slots

    patch.setattr(Queue, "push", push)


def use_a_loss_that_autocast_bans(patch):
    def loss(logits, labels):
        return torch.nn.functional.binary_cross_entropy(logits.sigmoid(), labels)

    patch.setattr(torch.nn.functional, "binary_cross_entropy_with_logits", loss)


def leave_cudnn_attention_on(patch):
    patch.setattr(device, "without_cudnn_attention", torch.enable_grad)


@pytest.mark.parametrize(
    ("plant", "name", "message"),
    [
        (leave_batches_on_the_cpu, "kb_base", "same device"),
        (make_a_tensor_without_a_device, "kb_base", "same device"),
        (read_as_numpy_in_place, "nearest", "numpy"),
        (store_bf16_in_an_fp32_queue, "dcl", "dtypes match"),
        (use_a_loss_that_autocast_bans, "kb_align", "unsafe to autocast"),
        (leave_cudnn_attention_on, "kb_base", "cuDNN"),
    ],
)
def test_a_planted_fault_fails_on_a_pretend_gpu(task, gpu, tmp_path, plant, name, message):
    with pytest.MonkeyPatch.context() as patch:
        plant(patch)
        with pytest.raises((RuntimeError, TypeError), match=message):
            whole_life(name, {}, task, tmp_path)


def test_a_pretend_gpu_gets_no_hub_kernels_and_keeps_its_settings(task, gpu):
    method = on_gpu("nearest", VIT)
    method.train(task)
    assert not getattr(method.frozen.encoder.backbone, "use_kernels", False)
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_each_card_has_its_own_precision(monkeypatch):
    cards = {"cuda:0": (7, 0), "cuda:1": (8, 0)}
    monkeypatch.setattr(torch.cuda, "get_device_capability", cards.get)
    assert [has_bf16(device) for device in (*cards, "cpu")] == [False, True, False]
