import numpy as np
import pytest
import torch
from huggingface_hub.errors import LocalEntryNotFoundError
from sklearn.metrics import accuracy_score, f1_score
from torch.nn.attention import SDPBackend, sdpa_kernel

from metrics import Scorer, Unavailable, load_labeler, score
from metrics.base import hub
from metrics.clinical.labelers.chexbert import CheXbert
from metrics.clinical.labels import unmentioned
from metrics.clinical.recognition import not_reports
from metrics.learned.base import load_weights
from metrics.registry import find
from tests.metrics.learned.models import PREDICTIONS, REFERENCES, write_chexbert
from tests.pretend_gpu import pretend_gpu


def test_both_metrics_follow_their_definitions_from_one_pass(tmp_path, encoded):
    from transformers import BertTokenizer

    bert, heads = write_chexbert(tmp_path)
    file = tmp_path / "chexbert.pth"
    scores = score(PREDICTIONS, REFERENCES, 0, metrics=f"sembscore:{file},f1chexbert:{file}")
    assert sum(encoded) == len({*PREDICTIONS, *REFERENCES})

    tokenizer = BertTokenizer.from_pretrained(tmp_path)

    @torch.no_grad()
    def read(texts):
        inputs = [tokenizer(text, truncation=True, return_tensors="pt") for text in texts]
        vectors = torch.cat([bert(**each).last_hidden_state[:, 0] for each in inputs])
        classes = torch.stack([head(vectors).argmax(1) for head in heads], 1).numpy()
        assert (classes == 3).any()
        return vectors, np.isin(classes, (1, 3))

    (first, said), (second, true) = read(PREDICTIONS), read(REFERENCES)
    cosine = torch.cosine_similarity(first, second).mean().item()
    assert scores["sembscore"].value == pytest.approx(cosine, abs=1e-5)
    said[list(not_reports(PREDICTIONS, True)), 13] = False
    true[list(not_reports(REFERENCES, True)), 13] = False
    five = [1, 4, 5, 7, 9]
    for columns in (list(range(14)), five):
        for average in ("micro", "macro", "weighted"):
            expected = f1_score(
                true[:, columns], said[:, columns], average=average, zero_division=np.nan
            )
            assert 0 < expected < 1
            assert scores[f"f1chexbert_{average}_{len(columns)}"].value == pytest.approx(expected)
    exact = accuracy_score(true[:, five], said[:, five])
    assert scores["f1chexbert_accuracy_5"].value == pytest.approx(exact)


def test_perfect_reports_get_one_and_gibberish_is_not_normal(tmp_path, monkeypatch):
    def all_normal(self, texts):
        labels = unmentioned(len(texts))
        labels[:, 0] = 1
        return labels, np.ones((len(texts), 2), np.float32)

    write_chexbert(tmp_path)
    monkeypatch.setattr(CheXbert, "read", all_normal)
    references = ["The lungs are clear.", "No acute disease."]
    scorer = Scorer(references, metrics=f"f1chexbert:{tmp_path / 'chexbert.pth'}")
    assert scorer.score(references, 0)["f1chexbert_macro_14"].value == 1
    found = scorer.score([references[0], "the the the ."], 0)
    assert found["f1chexbert_micro_14"].value == pytest.approx(2 / 3)


def test_a_checkpoint_that_is_more_than_tensors_is_not_unpickled(tmp_path):
    write_chexbert(tmp_path)
    torch.save({"model_state_dict": tmp_path}, tmp_path / "chexbert.pth")
    found = score(PREDICTIONS, REFERENCES, 0, metrics=f"sembscore:{tmp_path / 'chexbert.pth'}")
    assert "Weights only load failed" in found["sembscore"].reason


@pytest.mark.parametrize("device", ["cpu", "cuda:0"])
def test_models_run_on_the_device_that_scoring_was_given(tmp_path, bert, device):
    write_chexbert(tmp_path)
    file = tmp_path / "chexbert.pth"
    with pretend_gpu() as usage, sdpa_kernel(SDPBackend.MATH):  # cuDNN has none for fp32
        labeler = load_labeler(f"chexbert:{file}")
        assert {weight.device.type for weight in labeler._network[0].parameters()} == {"cpu"}
        for metrics in ("ce", f"sembscore:{file}", f"bertscore:{bert},rescale=false"):
            usage.product_types.clear()
            with hub.scoring_on(device):
                Scorer(
                    REFERENCES, metrics=metrics, labeler=labeler if metrics == "ce" else "builtin"
                ).score(PREDICTIONS, 0)
            assert bool(usage.product_types) == (device != "cpu"), metrics


def test_weights_can_be_loaded_ahead_of_scoring(tmp_path, empty_hub):
    write_chexbert(tmp_path)
    file = tmp_path / "chexbert.pth"
    assert load_weights(find("bleu").metric) == []
    assert load_weights(find(f"sembscore:{file}").metric) == [f"CheXbert from {file}"]
    with pytest.raises(Unavailable) as absent:
        load_weights(find("sembscore").metric)
    assert isinstance(absent.value.__cause__, LocalEntryNotFoundError)
    file.write_bytes(file.read_bytes()[:1000])
    with pytest.raises(Unavailable, match="cannot load CheXbert"):
        load_weights(find(f"sembscore:{file}").metric)
