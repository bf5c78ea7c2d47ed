"""What `vlm` and `external` share: a pretrained model is given a study, and answers in prose."""

from methods.interface import Prediction
from metrics.readers.markup import strip_markup


def asked_inputs(*, indication: bool, prior: bool) -> frozenset[str]:
    texts = {"indication": indication, "prior": prior}
    return frozenset({"originals", *(name for name, asked in texts.items() if asked)})


def as_prediction(answer: str, keep_headers: bool) -> Prediction:
    report = strip_markup(answer, keep_headers=keep_headers)
    return Prediction(" ".join(report.split()), evidence={"raw_answer": answer})
