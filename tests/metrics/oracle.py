"""pycocoevalcap's own scorers, which ours must equal."""

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge


def coco_scores(predictions, references):
    sides = [{i: [text] for i, text in enumerate(texts)} for texts in (references, predictions)]
    bleu, _ = Bleu(4).compute_score(*sides, verbose=0)
    return {f"bleu_{n}": value for n, value in enumerate(bleu, 1)} | {
        "rouge_l": Rouge().compute_score(*sides)[0],
        "cider": Cider().compute_score(*sides)[0],
    }
