"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from methods.interface import PRESETS


def option(text: str, metavar: str | None = None, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, **more)


def given(context: typer.Context, *others: str) -> dict[str, Any]:
    """The command's options, which have the names of its function's arguments, but for `others`."""
    named = context.params.items()
    return {key: value for key, value in named if value not in (None, ()) and key not in others}


OUT = Path("runs")

DatasetName = Annotated[
    str | None,
    option(
        "A name from `list`, or file.py:ClassName; NAME:KEY=VALUE,… sets options.",
        "NAME",
        "--dataset",
    ),
]
Data = Annotated[Path | None, option("The dataset's folder, or your own manifest.", "PATH")]
Preset = Annotated[
    str | None,
    option(
        f"{', '.join(PRESETS)}. Default: tiny on phantom, else paper on a GPU, else compact.",
        "NAME",
    ),
]
Seeds = Annotated[str, option("One run per seed.", "0,1,2")]
Settings = Annotated[
    list[str] | None,
    option("Change a setting; METHOD.KEY=VALUE for one method. Repeatable.", "KEY=VALUE", "--set"),
]
Device = Annotated[str | None, option("cpu, cuda, cuda:1, … Default: a GPU if there is one.", "D")]
Devices = Annotated[
    str | None,
    option("Default: a GPU if there is one. With cuda:0,cuda:1 or all, runs go side by side.", "D"),
]
Slurm = Annotated[
    list[str] | None, option("Run on Slurm, with this submitit parameter. Repeatable.", "KEY=VALUE")
]
TensorBoard = Annotated[
    bool, option("Write each step's losses into the run folders.", None, "--tensorboard")
]
PlugIn = Annotated[
    str | None, option("A plug-in's code, external:COMMAND or chat:URL.", "FILE.py:CLASS")
]
Out = Annotated[Path, option("Where run folders and tables go.", "DIR")]

References = Annotated[Path | None, option("A file of reference reports.", "FILE")]
Split = Annotated[str, option("With --dataset: train, val or test.", "NAME")]
Protocol = Annotated[
    str | None,
    option("r2gen (default on public data), r2gen-full (on yours), dcl, coco or none.", "NAME"),
]
Metrics = Annotated[
    str,
    option("Names from `list`, or file.py:ClassName; `default` stands for the usual six.", "A,B"),
]
ALL_METRICS = "bleu,meteor,rouge,cider,ce,finding_errors"
_LABELERS = (
    "builtin, builtin:chexpert, chexbert[:FILE], official:CHECKOUT, command:CMD or csv:FILE."
)
Labeler = Annotated[str, option(_LABELERS, "L")]
RunLabeler = Annotated[
    str | None, option(f"{_LABELERS} Default: builtin, or the built-in one that a run has.", "L")
]
ReferenceLabels = Annotated[
    Path | None, option("Take the true findings from this table, by study id.", "FILE")
]
Uncertain = Annotated[int, option("What an uncertain label counts as.", "0|1", min=0, max=1)]
Column = Annotated[str | None, option("The column of reports; join several with +.", "NAME")]
ReferenceColumn = Annotated[str | None, option("The column of references.", "NAME")]
IdColumn = Annotated[
    str | None, option("The column of ids, on each side that has it; join several with +.", "NAME")
]
Json = Annotated[bool, option("Print JSON in place of text.", None, "--json")]
By = Annotated[
    list[str] | None,
    option(
        "Slice by normal, finding, length, seen, view or a column; age:40:65 cuts at those "
        "numbers. Repeatable.",
        "A,B",
    ),
]
StopAt = Annotated[str, option("With validation, nothing is generated for test.", "STAGE")]
Folds = Annotated[
    int | None, option("Cross-validate over all of the studies; to report, never to tune.", "K")
]
