import time

import pytest


@pytest.fixture
def against(benchmark, request):
    """Times ours with pytest-benchmark and the baseline beside it, and records the ratio."""

    def call(ours, baseline, rounds=3):
        result = benchmark.pedantic(ours, rounds=rounds)
        start = time.perf_counter()
        expected = baseline()
        seconds = time.perf_counter() - start
        note(request, baseline_seconds=seconds, times_faster=seconds / benchmark.stats["median"])
        return result, expected

    return call


@pytest.fixture
def report(request):
    return lambda **figures: note(request, **figures)


def note(request, **figures):
    request.getfixturevalue("benchmark").extra_info.update(figures)
    request.node.user_properties.append(("figures", figures))


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("figures")
    for test in terminalreporter.stats.get("passed", []):
        for _, figures in test.user_properties:
            shown = ", ".join(f"{name} {value:,.2f}" for name, value in figures.items())
            terminalreporter.line(f"{test.nodeid.rpartition('::')[2]}: {shown}")
