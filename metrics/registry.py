"""Metrics by name. Nothing is imported until it is asked for."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name

import numpy as np

from metrics.base import plugins
from metrics.base.errors import InputError, one_line, repeated, unknown
from metrics.base.settings import parse_pairs, split_argument, split_list
from metrics.base.source import class_digest
from metrics.base.storage import digest
from metrics.core.metric import Metric, Output, Pairs, Statistic, Unavailable
from metrics.core.scores import Column

ENTRY_POINTS = "bench.metrics"
DEFAULT = ("bleu", "meteor", "rouge", "cider", "ce", "finding_errors")

_BUILT_IN = {
    "bleu": ("text.metrics:Bleu", "BLEU-1 to BLEU-4"),
    "meteor": ("text.metrics:Meteor", "METEOR 1.5"),
    "rouge": ("text.metrics:Rouge", "ROUGE-L"),
    "cider": ("text.metrics:Cider", "CIDEr-D"),
    "ce": (
        "clinical.efficacy:ClinicalEfficacy",
        "precision, recall, F1, AUC of CheXpert labels",
    ),
    "finding_errors": (
        "clinical.errors:FindingErrors",
        "six kinds of error in findings, and a score that weighs them by urgency",
    ),
    "labels": ("clinical.efficacy:FileLabels", "the same against a file's labels, as labels:FILE"),
    "sentence_bleu": ("text.metrics:SentenceBleu", "the mean of each report's BLEU-2"),
    "temporal": ("text.metrics:Temporal", "F1 of the words that describe change"),
    "length": ("text.metrics:Length", "the reports' words, as a share of the references'"),
    "bertscore": ("learned.bertscore:BertScore", "BERTScore; downloads a model"),
    "sembscore": ("learned.chexbert:SembScore", "cosine of CheXbert's vectors; downloads a model"),
    "f1chexbert": ("learned.chexbert:F1CheXbert", "F1 of CheXbert's labels; downloads a model"),
    "radgraph": ("learned.radgraph:RadGraph", "RadGraph-F1; needs an extra or saved annotations"),
    "radcliq": ("learned.radcliq:RadCliQ", "RadCliQ-v1 and v0, from four of the above"),
    "judge": (
        "learned.judge:Judge",
        "six kinds of error, counted by a served model, as judge:URL,model=NAME",
    ),
    "file": ("learned.score_file:ScoreFile", "anyone's scores for each study, as file:SCORES.csv"),
    "command": ("learned.outside:Command", "a program's scores, as command:CMD"),
}
_GROUPS = {"rexrank": "ReXrank's columns: sentence_bleu, bertscore, sembscore, radgraph, radcliq"}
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
RANKED_AS = {"radcliq_v1_inverse": "radcliq_v1"}
"""Scores that are only for show, since they put systems in the wrong order past a pole."""

MetricSpec = str | Metric | type[Metric]
"""`NAME`, `NAME:KEY=VALUE,…`, `FILE.py:CLASS` with the same options, a class, or an object."""


@dataclass(frozen=True)
class Entry:
    name: str
    metric: Metric
    code: str | None = None
    """For a plug-in, a digest of its source."""

    @property
    def signature(self) -> str:
        """Everything about the metric itself that changes its scores."""
        metric, found = self.metric, f"metric:{self.name}|version:{self.metric.version}"
        settings = metric.config.identity() if hasattr(metric, "config") else {}
        if self.code or settings or metric.signature:
            found += f"|made:{digest(self.code, settings, metric.signature)[:12]}"
        named = {} if self.code else getattr(metric, "named", {})  # to be read, unlike the digest
        return found + "".join(f"|{key}:{value}" for key, value in named.items())

    def columns(self, signature: str) -> dict[str, Column]:
        return {
            each.name: Column(
                each.title or each.name,
                each.higher_is_better,
                each.headline,
                signature,
                self.metric.source,
            )
            for each in self.metric.outputs
        }

    def statistic(self, pairs: Pairs) -> Statistic:
        """The metric's statistic. A plug-in's is checked, and its mistakes are told in one line."""
        if self.code is None:
            return self.metric.statistic(pairs)
        try:
            statistic = self.metric.statistic(pairs)
            if not isinstance(statistic, Statistic):
                raise TypeError("statistic must return a Statistic, such as mean_of(name, values)")
            if np.ndim(statistic.rows) != 2 or len(statistic.rows) != len(pairs):
                raise ValueError(f"it gave rows of shape {statistic.rows.shape} for {len(pairs)}")
            declared = [output.name for output in self.metric.outputs]
            if sorted(given := statistic.values()) != sorted(declared):
                raise ValueError(f"its outputs are {declared}, but it gave {list(given)}")
            twice = statistic.finish(np.stack([statistic.rows.sum(0)] * 2))
            if any(np.shape(values) != (2,) for values in twice.values()):
                raise ValueError("finish must keep the leading axes: index with total[..., column]")
        except (InputError, Unavailable):
            raise
        except Exception as error:  # whatever the plug-in's own code raises
            raise _failure(self.name, error) from error
        return statistic


def available() -> dict[str, str]:
    """Each name's description. A package cannot take a built-in's name."""
    built_in = {name: about for name, (_, about) in _BUILT_IN.items()} | _GROUPS
    installed = plugins.installed(ENTRY_POINTS).items()
    return built_in | {name: f"plug-in, {at}" for name, at in installed if name not in built_in}


@cache
def default_columns() -> dict[str, Column]:
    """The outputs of the default metrics."""
    return {
        name: column
        for entry in find_all(DEFAULT)
        for name, column in entry.columns(entry.signature).items()
    }


def split_specs(text: str) -> list[str]:
    """`--metrics` as a list. A `KEY=VALUE` after a comma is an option of the metric before it."""
    specs: list[str] = []
    for item in filter(None, map(str.strip, _split_commas(text))):
        if specs and re.match(r"\w+=", item):
            specs[-1] += f",{item}" if plugins.split_options(specs[-1])[1] else f":{item}"
        else:
            specs.append(item)
    return specs


def _split_commas(text: str) -> list[str]:
    """A command keeps its commas, up to one outside quotes that a metric or an option follows."""
    items: list[str] = []
    for item in text.split(","):
        if items and items[-1].lstrip().startswith("command:"):
            name = plugins.split_options(item.strip())[0]
            is_option = _COMMAND_OPTION.match(item)
            is_metric = name in ("", "default", *available()) or re.fullmatch(r".*\.py:\w+", name)
            is_quoted = re.search(r"""["']""", _QUOTED.sub("", items[-1]))
            if is_quoted or not (is_option or is_metric):
                items[-1] += f",{item}"
                continue
        items.append(item)
    return items


def _rexrank_specs(options: str) -> list[str]:
    """The metrics that `rexrank:OPTIONS` stands for."""
    given, specs = parse_pairs(split_list(options), "rexrank:"), []
    if others := [key for key in given if key not in _REXRANK["radcliq"]]:
        raise unknown("option of rexrank", others[0], _REXRANK["radcliq"])
    for name, keys in _REXRANK.items():
        own = ",".join(f"{keys[key]}={value}" for key, value in given.items() if key in keys)
        specs.append(f"{name}:{own}" if own else name)
    return specs


def _expanded(spec: MetricSpec) -> Sequence[MetricSpec]:
    if spec == "default":
        return DEFAULT
    name, options = plugins.split_options(spec) if isinstance(spec, str) else ("", "")
    return _rexrank_specs(options) if name == "rexrank" else [spec]


def find_all(specs: str | Iterable[MetricSpec]) -> list[Entry]:
    """The metrics in the order of a table's columns. `default` stands for the usual set."""
    wanted: list[MetricSpec] = []
    for spec in split_specs(specs) if isinstance(specs, str) else specs:
        wanted += _expanded(spec)
    distinct = [spec for place, spec in enumerate(wanted) if spec not in wanted[:place]]
    entries, order = [find(spec) for spec in distinct], list(_BUILT_IN)
    if twice := repeated(output.name for entry in entries for output in entry.metric.outputs):
        raise InputError(f"two of the metrics give a score called {twice[0]}; choose one of them")
    return sorted(entries, key=lambda e: order.index(e.name) if e.name in order else len(order))


def find(spec: MetricSpec) -> Entry:
    if not isinstance(spec, str):
        plug_in = plugins.from_class(spec if isinstance(spec, type) else type(spec))
        if isinstance(spec, Metric):
            return _checked(Entry(plug_in.name, spec, class_digest(spec)))
        return _made(plug_in, "")
    name, options = plugins.split_options(spec)
    if name in _BUILT_IN:
        cls = resolve_name(f"metrics.{_BUILT_IN[name][0]}")
        return Entry(name, cls(_config(cls, name, options)))
    if not plugins.is_file_spec(name) and name not in available():
        raise unknown("metric", name, available())
    return _made(plugins.load_class(name, "metric", ENTRY_POINTS), options)


def _made(plug_in: plugins.PlugIn, options: str) -> Entry:
    name, cls = plug_in.name, plug_in.cls
    if not issubclass(cls, Metric):
        raise InputError(f"{name} is not a subclass of metrics.Metric")
    config = _config(cls, name, options)
    try:
        metric = cls(config) if cls.Config.keys() else cls()
    except InputError:
        raise
    except Exception as error:  # whatever the plug-in's own code raises
        raise _failure(name, error) from error
    return _checked(Entry(name, metric, plug_in.code))


def _checked(entry: Entry) -> Entry:
    outputs = getattr(entry.metric, "outputs", None)
    if not (isinstance(outputs, list | tuple) and outputs):
        raise InputError(f'{entry.name} needs a list of outputs, as in outputs = [Output("name")]')
    if not all(isinstance(output, Output) for output in outputs):
        raise InputError(f"each of the outputs of {entry.name} must be a metrics.Output")
    return entry


def _config(cls: type[Metric], name: str, options: str) -> object:
    keys = cls.Config.keys()
    if options and not keys:
        raise InputError(f"the metric {name} has no options")
    if options and cls.argument and options.partition("=")[0].strip() not in keys:
        argument, rest = split_argument(options, keys)
        return cls.Config.parse({cls.argument: argument} | rest)
    return cls.Config.parse(parse_pairs(split_list(options), f"{name}:"))


def _failure(name: str, error: Exception) -> InputError:
    return InputError(f"the metric {name} failed: {type(error).__name__}: {one_line(error)}")
