"""One self-contained HTML page."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from leaderboards.rows import Board
from leaderboards.tables import ranking


@dataclass(frozen=True)
class Reading:
    """A report in the case browser, with its findings judged against the reference's."""

    author: str
    sentences: list[tuple[str, str]]
    """Each with "right", "invented", "finding" (in a reference) or ""."""
    findings: list[tuple[str, str]]
    """Each label with "right", "invented", "missed" or "finding"."""


@dataclass(frozen=True)
class Case:
    id: str
    pictures: list[bytes]
    """JPEG."""
    readings: list[Reading]
    """The reference first."""


@dataclass(frozen=True)
class Section:
    board: Board
    figures: dict[str, bytes]
    """PNG by name."""
    cases: list[Case]


def page(sections: Sequence[Section]) -> str:
    environment = Environment(
        loader=PackageLoader("leaderboards.render", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment.get_template("page.html").render(sections=sections, layout=ranking)
