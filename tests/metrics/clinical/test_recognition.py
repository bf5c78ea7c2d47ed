import pytest

from metrics import load_labeler, make_reward, score
from metrics.clinical.labels import unmentioned
from metrics.clinical.recognition import label_reports

FOREIGN = {
    "short": ["Derrame izquierdo.", "Sin hallazgos."],
    "with words that English shares": [
        "No hay atelectasia ni derrame pleural. Silueta cardiaca normal.",
        "Sin edema pulmonar ni fractura costal.",
    ],
    "German": ["Kein Pneumothorax, kein Erguss.", "Herz normal groß."],
    "Chinese": ["双肺未见异常。", "右侧气胸。"],
}


@pytest.mark.parametrize("labeler", ["builtin", "builtin:chexpert"])
@pytest.mark.parametrize("references", FOREIGN.values(), ids=FOREIGN)
def test_references_that_the_labeler_cannot_read(references, labeler):
    scores = score(references[::-1], references, 10, metrics="bleu,ce", labeler=labeler)
    assert scores["ce_f1_micro"].value is None
    assert "recognised 0 of the 2 references" in scores["ce_f1_micro"].reason
    assert scores["bleu_1"].value is not None
    assert not scores.per_label


@pytest.mark.parametrize(
    "report",
    ["Normal.", "Negative", "Normal chest.", "Lungs clear.", "No acute process.", "Edema.", "NAD"],
)
def test_short_english_references_are_scored(report):
    assert score([report] * 2, [report] * 2, 0, metrics="ce")["ce_f1_micro"].value == 1


def test_a_labeler_that_reads_the_language_is_believed():
    class Spanish:
        name = "spanish"

        def label(self, reports):
            labels = unmentioned(len(reports))
            labels[:, 10] = ["hay derrame" in report for report in reports]
            return labels

    references = ["Hoy hay derrame pleural izquierdo.", "Sin hallazgos de interés hoy."]
    scores = score(references[::-1], references, 0, metrics="ce", labeler=Spanish())
    assert scores["ce_f1_micro"].value == 0


def test_unreadable_predictions_are_scored_as_wrong():
    scores = score(["Derrame."], ["A left effusion."], 0, metrics="ce")
    assert scores["ce_f1_micro"].value == 0


NO_REPORTS = [
    "",
    "nan",
    "the the the .",
    "lungs lungs lungs .",
    "no no no no",
    "<unk> <unk> .",
    "This is a chest X-ray.",
    "The weather is normal for May.",
    "I'm sorry, I cannot interpret medical images.",
    "Error: the request timed out.",
]


@pytest.mark.parametrize("labeler", ["builtin", "builtin:chexpert"])
def test_only_a_report_has_no_finding(labeler):
    normal = ["Normal.", "Within normal limits.", "lungs clear .", "No acute process.", "Heart OK"]
    labels = label_reports(load_labeler(labeler), [*normal, *NO_REPORTS], english=True)
    assert (labels[:, 0] == 1).tolist() == [True] * len(normal) + [False] * len(NO_REPORTS)


@pytest.mark.parametrize(
    "reference", ["The lungs are clear.", "No pneumothorax.", "Mild scoliosis."]
)
@pytest.mark.parametrize("name", ["ce_f1_example", "ce13_f1_micro", "ce_accuracy", "rouge_l"])
def test_no_reward_pays_for_what_is_no_report(name, reference):
    texts = [reference, *NO_REPORTS]
    earned = make_reward("rouge,ce", {name: 1})(texts, [reference] * len(texts))
    assert earned.tolist() == pytest.approx([1] + [0] * len(NO_REPORTS))


def test_a_reward_pays_for_reports_in_another_language():
    reports = [report for pair in FOREIGN.values() for report in pair]
    assert make_reward("rouge", protocol="none")(reports, reports) == pytest.approx([1] * 8)
