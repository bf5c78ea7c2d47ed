import pytest

from metrics import score
from metrics.clinical.labels import unmentioned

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
