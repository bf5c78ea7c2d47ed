"""Early Python 3.11, which Debian 12 ships, gets possessive quantifiers wrong. One gave other
labels there, and another split a report for ever."""

import re

from tests.support import ROOT

POSSESSIVE = re.compile(r"(?:[)\]]|\\[dswDSW])[*+?]\+")


def test_no_pattern_is_possessive():
    assert all(map(POSSESSIVE.search, ["(?:a|b)++", "[a-z]*+", r"\w?+"]))
    for package in ("bench", "leaderboards", "methods", "metrics"):
        for file in (ROOT / package).rglob("*.py"):
            assert not POSSESSIVE.search(file.read_text(encoding="utf-8")), file
