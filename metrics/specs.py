"""The parts of `--metrics` that take more than a split at each comma."""

import re
from collections.abc import Callable, Iterable, Sequence

from metrics.base.errors import unknown
from metrics.base.plugins import split_options
from metrics.base.settings import parse_pairs, split_list

_QUOTED = re.compile(r"""(["']).*?\1""", re.DOTALL)
_COMMAND_OPTION = re.compile(r"\s*(scores|lower|timeout|shuffles|cache)=")
# For each of ReXrank's metrics, the options of `rexrank` that it takes, and its own names for them.
_REXRANK = {
    "sentence_bleu": {},
    "bertscore": {"bertscore": "model"},
    "sembscore": {"chexbert": "chexbert"},
    "radgraph": {"radgraph": "radgraph", "annotations": "annotations"},
    "radcliq": {key: key for key in ("bertscore", "chexbert", "radgraph", "annotations")},
}


def split_commas(text: str, names: Callable[[], Iterable[str]]) -> list[str]:
    """A command keeps its commas, up to one outside quotes that a metric or an option follows."""
    items: list[str] = []
    for item in text.split(","):
        if items and items[-1].lstrip().startswith("command:"):
            name = split_options(item.strip())[0]
            is_option = _COMMAND_OPTION.match(item)
            is_metric = name in ("", "default", *names()) or re.fullmatch(r".*\.py:\w+", name)
            is_quoted = re.search(r"""["']""", _QUOTED.sub("", items[-1]))
            if is_quoted or not (is_option or is_metric):
                items[-1] += f",{item}"
                continue
        items.append(item)
    return items


def split_argument(text: str, keys: Sequence[str]) -> tuple[str, dict[str, str]]:
    """`VALUE,KEY=VALUE,…`. The first may have commas of its own, so options come off the end."""
    options: dict[str, str] = {}
    while found := re.fullmatch(rf"""(.*),\s*({"|".join(keys)})=([^,"']*)""", text, re.DOTALL):
        text, options = found[1], {found[2]: found[3]} | options
    return text, options


def rexrank_specs(options: str) -> list[str]:
    """The metrics that `rexrank:OPTIONS` stands for."""
    given, specs = parse_pairs(split_list(options), "rexrank:"), []
    if others := [key for key in given if key not in _REXRANK["radcliq"]]:
        raise unknown("option of rexrank", others[0], _REXRANK["radcliq"])
    for name, keys in _REXRANK.items():
        own = ",".join(f"{keys[key]}={value}" for key, value in given.items() if key in keys)
        specs.append(f"{name}:{own}" if own else name)
    return specs
