from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge as ExactRidge
from sklearn.metrics import roc_auc_score

from methods import Runtime
from methods.interface import Context
from methods.models.retrieval.selection import SelectionConfig, expected_similarities, kernel_ridge
from methods.vision.transforms import resize
from methods.wording import STATEMENTS, reading, rewrite, sentences
from metrics import LABELS, InputError, load_labeler
from metrics.clinical.labels import present
from metrics.text.similarity import Similarity
from tests.support import make_method


@pytest.mark.parametrize(("landmarks", "tolerance"), [(1500, 1e-4), (200, 0.05)])
def test_kernel_ridge_equals_the_exact_one(landmarks, tolerance):
    vectors = np.random.default_rng(0).normal(size=(1520, 6))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors[1] = vectors[0]
    train, targets, new = vectors[20:], 3 + np.sin(2 * vectors[20:, :2]), vectors[:20]
    config = SelectionConfig(gamma=2, ridge=3, landmarks=landmarks)
    ours = kernel_ridge(train, targets.__getitem__, config)
    exact = ExactRidge(3, kernel="rbf", gamma=1).fit(train, targets - targets.mean(0))
    assert len(ours["landmarks"]) == landmarks
    assert np.array(list(expected_similarities(new, ours, 2))) == pytest.approx(
        exact.predict(new) + targets.mean(0), abs=tolerance
    )


def test_consensus_picks_the_highest_weighted_similarity(task):
    method = make_method("consensus", ridge=0.3)
    method.train(task)
    train, new = method.vectors(task.studies), method.vectors(task.validation)
    kernel = np.exp(train @ train.T - 1) + 0.3 * np.eye(len(train))
    weights = np.linalg.solve(kernel, np.exp(train @ new.T - 1)).T
    table = Similarity.fit(task.reports).between(task.reports, task.reports, method.config.overlap)
    expected = table.mean(1) + weights @ (table.T - table.mean(1))
    found = [prediction.report for prediction in method.generate(task.validation)]
    assert found == [task.reports[row] for row in expected.argmax(1)]


def test_a_rewritten_report_states_what_was_asked_and_no_more(task):
    labeler = load_labeler()
    for report, (name, options) in product(task.reports[:9], STATEMENTS.items()):
        for option in options:
            text = rewrite(report, {name: option})
            found = present(labeler.label([text]), uncertain=1)[0]
            assert [label for label in LABELS[1:] if found[LABELS.index(label)]] == [name]
            assert not any(name in reading(sentence)[1] for sentence in sentences(text))


def test_sweeping_denials_give_way():
    wanted = {"Lung Opacity": "an opacity .", "Fracture": "a fracture ."}
    report = "the lungs are clear . no effusion . a left nodule . bony structures are intact ."
    assert rewrite(report, wanted) == "an opacity . no effusion . a fracture ."


@pytest.mark.parametrize("classifier", ["logistic", "kernel"])
def test_guided_states_more_as_its_sensitivity_rises(task, classifier):
    method, counts = make_method("guided", classifier=classifier), []
    method.train(task)
    for sensitivity in (0, 1, 3):
        method.config = replace(method.config, sensitivity=sensitivity)
        predictions = method.generate(task.studies)
        said = present(load_labeler().label([p.report for p in predictions]))[:, 1:]
        assert said.sum(1).tolist() == [len(p.evidence["findings stated"]) for p in predictions]
        counts.append(said.sum())
    assert 0 == counts[0] < counts[1] < counts[2]
    chances = np.array([p.probabilities["Cardiomegaly"] for p in predictions])
    large = task.labels[:, LABELS.index("Cardiomegaly")]
    assert chances[large].mean() > chances[~large].mean()


def test_the_kernel_classifier_has_one_threshold_for_all_findings(task):
    method = make_method("guided", classifier="kernel", ridge=0.3, sensitivity=1)
    method.train(task)
    predictions = method.generate(task.validation)
    chances = np.array([[p.probabilities[name] for name in LABELS[1:]] for p in predictions])
    said = present(load_labeler().label([p.report for p in predictions]))[:, 1:]
    assert chances[said].min() > chances[~said].max()
    assert said.sum() == pytest.approx(task.labels[:, 1:].mean() * said.size, abs=1)
    train, new = method.vectors(task.studies), method.vectors(task.validation)
    means = task.labels.mean(0)
    exact = ExactRidge(0.3, kernel="rbf", gamma=0.5).fit(train, task.labels - means)
    assert chances == pytest.approx((exact.predict(new) + means)[:, 1:].clip(0, 1), abs=0.015)


def test_guided_reads_the_indication_only_when_asked(task, tmp_path):
    def hinted(studies, hints):
        return replace(studies, context=[Context(indication=hint) for hint in hints])

    large = task.labels[:, LABELS.index("Cardiomegaly")]
    hints = ["Swollen ankles." if each else "Cough." for each in large]
    studies = hinted(task.studies, hints)
    method = make_method("guided", classifier="kernel", indication_share=1, ridge=0.3)
    method.train(replace(task, studies=studies, validation=studies))
    method.save(tmp_path)
    (loaded := type(method)(method.config)).load(tmp_path)
    swollen, other, coughing, blank = loaded.generate(
        hinted(task.validation.take([0, 1, 0, 0]), ["Swollen ankles."] * 2 + ["Cough.", ""])
    )
    assert swollen == other
    chances = [each.probabilities["Cardiomegaly"] for each in (coughing, blank, swollen)]
    assert chances[0] < 0.1 < chances[1] < 0.8 < chances[2]
    assert method.inputs_for(method.config) == {"pixels", "indication"}
    assert method.inputs_for(make_method("guided", "compact").config) == {"pixels"}


def test_inner_layers_are_read_and_count_alike(task, models, tmp_path):
    def reader(layers):
        settings = {"encoder": models / "timm", "encoder_pretrained": True, "grid": 2}
        return make_method("nearest", runtime=Runtime(cache=tmp_path), layers=layers, **settings)

    method, studies = reader("layer1+layer3"), replace(task.validation, key="some")
    encoder, seen = method.frozen.encoder, []
    with encoder.backbone.layer3.register_forward_hook(lambda *call: seen.append(call[2])):
        encoder(resize(torch.tensor(studies.images([0])), 64))
    cells = torch.nn.functional.adaptive_avg_pool2d(seen[0], 2).mean(0).permute(1, 2, 0).detach()
    narrow, wide = method.frozen.widths
    pooled = method.frozen.pooled(studies)
    assert pooled[0, narrow:] == pytest.approx(cells.flatten().numpy(), rel=1e-2, abs=1e-3)
    assert not np.array_equal(reader("layer3+layer1").frozen.pooled(studies), pooled)
    method.start(studies)
    scale = method.arrays["deviation"] / (pooled.std(0) + 1e-6)
    assert scale**2 == pytest.approx([narrow] * narrow + [wide] * wide, rel=1e-3)
    for layers, message in {
        "layer9": "no module called .layer9",
        "layer1+": "no module",
        "fc": "no map",
    }.items():
        with pytest.raises(InputError, match=message):
            reader(layers).check()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["consensus", "guided"])
def test_a_tuned_encoder_learns_the_labels_and_is_saved(task, tmp_path, name):
    tuning = {"tuned_size": 64, "tuned_epochs": 20, "tuned_learning_rate": 0.01, "view": "frontal"}
    method = make_method(name, tuned_encoder="builtin", ridge=0.3, **tuning)
    method.train(task)
    odds = method.classifier.read(task.studies)[1][:, LABELS.index("Cardiomegaly")]
    assert roc_auc_score(task.labels[:, LABELS.index("Cardiomegaly")], odds) > 0.9

    method.save(tmp_path)
    loaded, plain = type(method)(method.config), make_method(name, ridge=0.3)
    loaded.load(tmp_path)
    plain.train(task)
    predictions = method.generate(task.validation)
    assert loaded.generate(task.validation) == predictions != plain.generate(task.validation)
