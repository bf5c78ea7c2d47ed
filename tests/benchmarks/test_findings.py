import json
import time

import pytest

from metrics.clinical import findings
from tests.support import IU, needs_shared


@needs_shared
@pytest.mark.parametrize("denials", [True, False])
def test_distinct_reports_with_empty_caches(denials):
    training = json.loads((IU / "annotation.json").read_text())["train"]
    reports, times = sorted({study["report"] for study in training}), []
    for _ in range(5):
        findings._read.cache_clear()
        findings.phrases._values.cache_clear()
        start = time.process_time()
        count = sum(len(findings.extract_findings(report, denials)) for report in reports)
        times.append(time.process_time() - start)
    print(f"\n{len(reports) / min(times):,.0f} of {len(reports):,} reports a second")
    assert count > len(reports) / 2
