"""BLEU, METEOR, ROUGE-L and CIDEr as metrics. All four read the protocol's tokens."""

from metrics.core.metric import Metric, Output, Unavailable
from metrics.core.pairs import Pairs
from metrics.core.statistic import Statistic
from metrics.text import java
from metrics.text.meteor import MeteorError, meteor
from metrics.text.ngrams import ORDERS, Overlap, bleu, cider
from metrics.text.rouge import rouge_l


def _overlap(pairs: Pairs) -> Overlap:
    return Overlap(pairs.prediction_tokens, pairs.reference_tokens)


class Bleu(Metric):
    outputs = tuple(
        Output(f"bleu_{n}", f"BLEU-{n}", headline=n == ORDERS) for n in range(1, ORDERS + 1)
    )
    reads_raw_text = False

    def statistic(self, pairs: Pairs) -> Statistic:
        return bleu(pairs.shared(_overlap))


class Meteor(Metric):
    outputs = (Output("meteor", "METEOR"),)
    reads_raw_text = False

    def check(self) -> None:
        if reason := java.unavailable():
            raise Unavailable(reason)

    def statistic(self, pairs: Pairs) -> Statistic:
        try:
            return meteor(pairs.prediction_tokens, pairs.reference_tokens)
        except MeteorError as error:
            raise Unavailable(str(error)) from error


class Rouge(Metric):
    outputs = (Output("rouge_l", "ROUGE-L"),)
    reads_raw_text = False

    def statistic(self, pairs: Pairs) -> Statistic:
        return rouge_l(pairs.prediction_tokens, pairs.reference_tokens)


class Cider(Metric):
    outputs = (Output("cider", "CIDEr"),)
    reads_raw_text = False

    def statistic(self, pairs: Pairs) -> Statistic:
        if len(set(pairs.reference_tokens)) == 1:
            raise Unavailable("undefined: it needs at least two different references")
        return cider(pairs.shared(_overlap))
