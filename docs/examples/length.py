"""A metric plug-in: how far a report's length is from its reference's.

python -m bench run --methods dcl --metrics default,docs/examples/length.py:LengthError
"""

from metrics import Metric, Output, Pairs, Statistic, mean_of


class LengthError(Metric):
    outputs = (Output("length_error", "Length error", higher_is_better=False),)

    def statistic(self, pairs: Pairs) -> Statistic:
        both = zip(pairs.prediction_tokens, pairs.reference_tokens, strict=True)
        errors = [abs(len(ours.split()) - len(theirs.split())) for ours, theirs in both]
        return mean_of("length_error", errors)
