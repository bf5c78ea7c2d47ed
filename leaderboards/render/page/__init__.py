"""The leaderboard page: one HTML file, with its styles, scripts and data inside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined

from leaderboards.render.page import scores
from leaderboards.render.page.data import Cases, board_data
from leaderboards.rows import Board
from leaderboards.tables import ranking

_STYLES = ("theme", "layout", "tables", "cases", "print")
_SCRIPTS = (
    *("elements", "tables", "charts", "chooser", "address"),
    *("overview", "compare", "findings", "slices", "case", "cases", "training", "main"),
)


@dataclass(frozen=True)
class Section:
    board: Board
    key: str
    """Starts the addresses of the board's parts, and stays the same when it gains rows."""
    cases: Cases | None = None


def page(sections: Sequence[Section], descriptions: Mapping[str, str]) -> str:
    """The HTML. `descriptions` has a line on each method that is known by name."""
    return render(
        "page/templates/page.html",
        sections=sections,
        descriptions=descriptions,
        data=[board_data(section.board, section.key, section.cases) for section in sections],
        scores=scores,
        quoted=(ranking.quoted, ranking.quoted_rexrank),
        styles="\n".join(asset(f"page/styles/{name}.css") for name in _STYLES),
        scripts="\n".join(asset(f"page/scripts/{name}.js") for name in _SCRIPTS),
        library=asset("page/vendor/chart.umd.min.js"),
        licence=asset("page/vendor/LICENSE.txt"),
    )


def render(template: str, **values: object) -> str:
    """Templates and assets are named by their paths in `leaderboards/render`."""
    environment = Environment(
        loader=FunctionLoader(asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template(template).render(values)


def asset(name: str) -> str:
    return files("leaderboards.render").joinpath(name).read_text(encoding="utf-8")
