"""The built-in labelers' speed, in CPU time and from empty caches."""

import time

import pytest

from metrics import load_labeler
from metrics.base.files import MAX_CHARACTERS
from metrics.clinical.labelers import meaning, rules
from tests.support import SHARED, made_up_reports, needs_shared, read_csv

CACHES = (
    rules._sentence_bits,
    rules._word,
    meaning._read,
    meaning._read_tokens,
    meaning.lexer.base_words,
)
# Each is repeated up to the limit on a report's length, as a model that is stuck repeats itself.
LOOPS = [
    *("no edema, ", "edema or ", "heart and ", "edema is not seen ", "small ", "mild edema "),
    *("edema: ", "history: ", "is edema? ", "is there ", "no:\n- edema\n", "a\n", "x", " ", ":"),
    *("normal heart ", "edema resolved ", "no tube, the ", "- ", "\n", "comparison:", "?"),
    *("heart ", "ctr 0.6 ", "whether edema ", "edema resolved. it is back. ", "prior edema "),
]


def seconds(reports, spec="builtin"):
    labeler, times = load_labeler(spec), []
    for _ in range(3):
        for cache in CACHES:
            cache.cache_clear()
        start = time.process_time()
        assert len(labeler.label(reports)) == len(reports)
        times.append(time.process_time() - start)
    return min(times)


def iu_xray_reports():
    return [row["report"] for row in read_csv(SHARED / "labels" / "chexpert_official_train.csv")]


@pytest.mark.parametrize("source", ["made up", pytest.param("IU-Xray", marks=needs_shared)])
def test_reports_a_second(benchmark, report, source):
    reports = made_up_reports(10_000, 0) if source == "made up" else iu_xray_reports()
    ours = benchmark.pedantic(lambda: seconds(reports), rounds=1)
    earlier = seconds(reports, "builtin:chexpert")
    report(
        reports_per_second=len(reports) / ours,
        chexpert_reports_per_second=len(reports) / earlier,
        time_ratio=ours / earlier,
    )


def test_the_longest_reports(benchmark, report):
    def cost(loop, length):
        return seconds([(loop * length)[:length]])

    longest = benchmark.pedantic(lambda: {s: cost(s, MAX_CHARACTERS) for s in LOOPS}, rounds=1)
    worst = max(longest, key=longest.get)
    report(
        worst_seconds=longest[worst],
        ratio_to_a_tenth_of_the_length=longest[worst] / cost(worst, MAX_CHARACTERS // 10),
    )
