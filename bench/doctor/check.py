"""The outcome of one of the doctor's checks."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "note", "failed"]
    """`failed` only if the job would fail. Whatever it can do without is a `note`."""
    detail: str
    remedy: str | None = None
