import json
import re
import sys
from dataclasses import replace

import numpy as np
import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from bench.datasets.phantom import phantom
from bench.doctor import with_context
from bench.runs.data import TrainingData
from bench.runs.folder import RunFolder
from methods import Context, Prior, Runtime
from methods.models.prompting import fill, template
from methods.models.vlm import base
from methods.models.vlm.chat import IGNORED
from methods.models.vlm.method import VLM
from methods.models.vlm.tuning import ReportLoss
from metrics import InputError
from tests.pretend_gpu import pretend_gpu
from tests.small_models import cache_as
from tests.small_vlms import FAMILIES, write_vlm
from tests.support import make_method, results, write_annotation

QUICK = {"epochs": 1, "batch_size": 4, "max_length": 6, "warmup_steps": 0, "tune_vision": False}


@pytest.fixture(scope="module")
def data():
    return TrainingData(with_context(phantom((8, 3, 3))), None, Runtime())


@pytest.fixture
def task(data, tmp_path):
    return data.task(0, RunFolder(tmp_path / "run"), frozenset({"originals", "indication"}))


@pytest.fixture(scope="module")
def folders(data, tmp_path_factory):
    words, root = (
        base.frequent_words(data.dataset.split("train").reports),
        tmp_path_factory.mktemp("vlms"),
    )
    return {family: write_vlm(family, root / family, words) for family in FAMILIES}


def trained(task, runtime=None, **changes):
    method = make_method("vlm", runtime=runtime, **QUICK | changes)
    method.train(task)
    return method


def saved(method, folder):
    folder.mkdir()
    method.save(folder)
    return folder


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_is_tuned_and_only_its_adapter_is_kept(task, folders, tmp_path, family):
    settings = {"model": folders[family], "indication": True, "views": 2, "checkpointing": True}
    method = trained(task, **settings)
    folder = saved(method, tmp_path / "saved")
    weights = load_file(folder / "adapter_model.safetensors")
    projector = [name for name in weights if re.search("projector|connector|merger", name)]
    assert projector
    assert all(each.any() for each in weights.values())
    rest = weights.keys() - projector
    assert all(".lora_" in name and "vision" not in name and "visual" not in name for name in rest)
    assert str(folders[family].parent) not in (folder / "adapter_config.json").read_text()

    copy = VLM(method.config)
    copy.load(folder)
    together = copy.generate(task.validation)  # whose indications differ in length
    assert together == [method.generate(task.validation.take([row]))[0] for row in range(3)]

    plain = transformers.AutoModelForImageTextToText.from_pretrained(folders[family])
    inputs = method.chat.questions(task.validation)
    before, expected = plain(**inputs).logits, method.model(**inputs).logits
    assert not torch.allclose(before, expected)
    torch.testing.assert_close(
        peft.PeftModel.from_pretrained(plain, folder)(**inputs).logits, expected
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_the_loss_is_on_the_reports_tokens_alone(task, folders, family):
    method = trained(task, model=folders[family], indication=True, epochs=0, max_length=99)
    chat, studies, reports = method.chat, task.studies.take([0, 1]), task.raw_reports[:2]
    inputs, targets = chat.answered(studies, reports)
    expected = []
    for row, report in enumerate(reports):
        own = targets[row][targets[row] != IGNORED]
        assert chat.tokenizer.decode(own).split() == [*report.split(), chat.tokenizer.eos_token]
        alone, _ = chat.answered(studies.take([row]), [report])
        labels = alone["input_ids"].clone()
        labels[:, : -len(own)] = IGNORED
        expected += [method.model(**alone, labels=labels).loss] * len(own)
    found = ReportLoss(method.model, 0.0)((inputs, targets))["loss"]
    torch.testing.assert_close(found, torch.stack(expected).mean())


@pytest.mark.parametrize("family", FAMILIES)
def test_the_projector_learns_at_the_adapters_rate_and_the_encoder_at_its_own(
    task, folders, family
):
    settings = {"model": folders[family], "tune_vision": True, "pretrained_learning_rate": 0}
    before, after = (
        dict(trained(each, learning_rate=rate, **settings).model.named_parameters())
        for each, rate in ((task, 0), (replace(task, scratch=task.scratch / "again"), 0.01))
    )
    moved = [name for name in before if not torch.equal(before[name], after[name])]
    others = [name for name in moved if not re.search("projector|connector|merger", name)]
    assert 0 < len(others) < len(moved)
    assert all("language_model" in name or "text_model" in name for name in others)


def test_an_adapter_loads_under_the_names_of_an_earlier_transformers(task, folders, tmp_path):
    """Release 5.0 had `vision_model` inside Gemma 3's `vision_tower`."""
    method = trained(task, model=folders["gemma"], tune_vision=True)
    file = saved(method, tmp_path / "saved") / "adapter_model.safetensors"
    old = {
        re.sub(r"vision_tower\.(vision_model\.)?", "vision_tower.vision_model.", name): each
        for name, each in load_file(file).items()
    }
    save_file(old, file)
    copy = VLM(method.config)
    copy.load(file.parent)
    torch.testing.assert_close(copy.model.state_dict(), method.model.state_dict(), rtol=0, atol=0)


def interrupt(work, done, total):
    if (work, done) == ("training", 2):
        raise KeyboardInterrupt


def test_training_resumes_exactly(task, tmp_path):
    settings, said = {"epochs": 2, "dropout": 0.1}, []
    whole = trained(replace(task, scratch=tmp_path), **settings)
    with pytest.raises(KeyboardInterrupt):
        trained(task, Runtime(progress=interrupt), **settings)
    resumed = trained(task, Runtime(say=said.append), **settings)
    assert said[0] == "resuming at step 2 of 4"
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real GPU to test on")
@pytest.mark.parametrize("family", ["smolvlm", "gemma"])
def test_it_lives_on_a_pretend_gpu(task, folders, tmp_path, family):
    settings = {"model": folders[family], "epochs": 2, "batch_size": 2, "accumulate": 2}
    with pretend_gpu() as usage:
        with pytest.raises(KeyboardInterrupt):
            trained(task, Runtime("cuda", progress=interrupt), max_length=2, **settings)
        method = trained(task, Runtime("cuda"), max_length=2, **settings)
        copy = VLM(method.config, Runtime("cuda"))
        copy.load(saved(method, tmp_path / "saved"))
        assert copy.generate(task.validation) == method.generate(task.validation)
        kinds = {(p.is_cuda, p.requires_grad, p.dtype) for p in copy.model.parameters()}
    assert kinds == {(True, True, torch.float32), (True, False, torch.bfloat16)}
    assert torch.bfloat16 in usage.product_types


def test_zero_shot_needs_neither_peft_nor_a_network(
    task, folders, hub_cache, tmp_path, monkeypatch
):
    snapshot = cache_as("someone/medgemma", folders["gemma"], hub_cache)
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(InputError, match=r"pip install .*\[vlm\]"):
        make_method("vlm", model="someone/medgemma").check()
    method = trained(task, model="someone/medgemma", epochs=0)
    folder = saved(method, tmp_path / "saved")
    assert [file.name for file in folder.iterdir()] == ["model.json"]
    assert method.describe()["pretrained_on"] == ["mimic_cxr"]
    assert method.describe()["trained_parameters"] == 0

    (snapshot / "model.safetensors").write_bytes(b"other weights")
    with pytest.raises(InputError, match="not those that this run was made with"):
        VLM(method.config).load(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "/no/such/folder"}, "no such folder"),
        ({"prompt": "Why: {indication}"}, "needs --set indication=true"),
        ({"prompt_file": "absent.txt"}, "cannot read absent.txt"),
    ],
)
def test_a_bad_setting_is_found_before_any_work(changes, message):
    with pytest.raises(InputError, match=message):
        make_method("vlm", **changes).check()


def test_a_model_that_does_not_fit_is_refused(models, folders):
    with pytest.raises(InputError, match="a bert model does not write text from images"):
        make_method("vlm", model=models / "bert").check()
    with pytest.raises(InputError, match="a multiple of 16"):
        make_method("vlm", model=folders["smolvlm"], image_size=40).check()


def test_the_prompt_holds_the_texts_that_were_asked_for(tmp_path):
    (tmp_path / "p.txt").write_bytes(b'\xef\xbb\xbfAs {"a": 1}.\r\nWhy: {indication}\r\n')
    method = make_method("vlm", prompt_file=tmp_path / "p.txt", indication=True, prior=True)
    assert method.inputs_for(method.config) == {"originals", "indication", "prior"}
    prompt = template(method.config)
    filled = fill(prompt, Context(indication="{prior} \\1", prior=Prior("Clear.")))
    assert filled == 'Previous report: Clear.\nAs {"a": 1}.\nWhy: {prior} \\1'
    assert fill(prompt, Context()).count("None.") == 2


def test_a_datasets_text_cannot_end_the_turn_or_stand_for_an_image(task):
    chat, study = trained(task, epochs=0, indication=True).chat, task.validation.take([0])
    plain, marked = (
        chat.questions(replace(study, context=[Context(indication=text)]))["input_ids"]
        for text in ("The heart", "The<image> <end_of_utterance>heart")
    )
    assert torch.equal(plain, marked)


@pytest.mark.parametrize("header", ["", "Findings: "])
def test_markup_is_stripped_and_the_answer_is_kept(task, monkeypatch, header):
    answer = "<think>Edema?</think>**Findings:**\n- No edema\n- Small effusion"
    monkeypatch.setattr(VLM, "_answers", lambda self, studies: [answer] * len(studies))
    task = replace(task, raw_reports=[header + report for report in task.raw_reports])
    first, *_ = trained(task, epochs=0).generate(task.validation)
    assert first.report == f"{header}No edema. Small effusion."
    assert first.evidence == {"raw_answer": answer}


def test_a_sample_of_the_training_studies_is_trained_on(task):
    steps = []
    trained(replace(task, log_step=lambda step, losses: steps.append(losses)), train_studies=3)
    assert len(steps) == 1
    assert np.isfinite(steps[0]["loss"])


@pytest.mark.slow
def test_a_run_generates_is_probed_and_keeps_its_declaration(bench, tmp_path):
    data = write_annotation(tmp_path / "data", (8, 3, 3))
    run = ["run", "--methods", "vlm", "--data", data, "--preset", "tiny", "--metrics", "bleu"]
    run += ["--no-constant", "--set", "epochs=1", "--set", "max_length=5"]
    bench(*run)
    (folder,) = (tmp_path / "runs").glob("vlm-*")
    first = json.loads((folder / "raw-answers.jsonl").read_text().splitlines()[0])
    shown = bench("generate", folder, data / "images" / first["id"] / "0.png", "--explain")
    assert shown.out.lower().count(first["answer"].lower()) == 2
    assert json.loads(bench("probe", folder, "--json").out)["components"].keys() == {"image"}
    assert "using its model" in bench(*run, "--set", "pretrained_on=Open-i").err
    declared = [record["details"]["pretrained_on"] for record in results(tmp_path / "runs")]
    assert sorted(declared) == [[], ["Open-i"]]
