"""Stored runs whose results a correction has changed, though their identity cannot show it."""

from collections.abc import Mapping
from typing import Any

LABEL = "negatives of one rank"


def is_outdated(
    settings: Mapping[str, Any], hardware: Mapping[str, Any], details: Mapping[str, Any]
) -> bool:
    """Under torchrun, format 1 gave dcl and kb_align each rank's own studies as negatives, which
    left none where a rank had one study. The number of ranks is no part of a run's identity."""
    has_negatives = any(settings.get(key) for key in ("irc", "irm", "textual_weight", "kb_size"))
    return has_negatives and hardware.get("processes", 1) != 1 and "negatives" not in details
