"""The first page of help, without typer, whose import alone takes several Python starts. A test
holds it equal to what typer prints."""

import shutil
import sys

TITLE = "Train, score and rank chest X-ray report generators."
PROGRAM = "cxr-bench" if sys.argv[0].endswith(("cxr-bench", "cxr-bench.exe")) else "python -m bench"
WIDEST = 100
_NARROWEST = 60  # below which typer wraps the other lines too
_COMMANDS = {
    "run": "Train, generate, score and rank.",
    "sweep": "Try a grid of settings, rank them on validation, and test only the winner.",
    "ablate": "Run the rows of an ablation that have no result yet, and write its table.",
    "evaluate": "Test trained models on another dataset, or score them again on their own.",
    "generate": "Write a report for new images from a run folder.",
    "probe": "Show whether a trained model uses its parts, by swapping each between validation "
    "studies.",
    "export": "Write a run's reports as ordinary prose, for other tools to score.",
    "score": "Score anyone's predictions, with 95% intervals.",
    "compare": "Test the differences between systems, over the studies and the seeds.",
    "label": "Write the 14 CheXpert labels of each report, in the official labeler's columns.",
    "leaderboard": "Rebuild tables, plots and the HTML page from result records.",
    "table": "Write a paper's table as LaTeX and Markdown, with a paragraph on how it was made.",
    "check": "Exit with status 1 if results have drifted from a baseline, or noise could hide it.",
    "doctor": "Say what works here, before you queue a job.",
    "list": "List the methods, datasets, presets, metrics and ablations, or one method's settings.",
    "review": "Draw a blind reader study, and read its ratings.",
    "data": "Download or check a dataset.",
}
_HEAD = f"""Usage: {PROGRAM} [OPTIONS] COMMAND [ARGS]...

  {TITLE}

Options:
  --version   Show the version and exit.
  -h, --help  Show this message and exit.

Commands:"""


def overview() -> str | None:
    """The page for this terminal, unless it is too narrow."""
    if (columns := min(shutil.get_terminal_size().columns, WIDEST)) < _NARROWEST:
        return None
    lines, indent = [_HEAD], max(map(len, _COMMANDS))
    room = columns - indent - 8
    for name, text in _COMMANDS.items():
        short = text if len(text) <= room else text[: room - 2].rpartition(" ")[0] + "..."
        lines.append(f"  {name:{indent}}  {short}")
    return "\n".join(lines)
