"""Whether a method's pretrained weights load without a network, and fetching them if not."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import constants
from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError, OfflineModeIsEnabled

from bench.doctor.check import Check
from bench.doctor.system import unwritable
from bench.runs.experiment import Experiment
from methods.weights import hub_names, is_downloaded, revisions
from metrics.base.errors import one_line


@contextmanager
def offline() -> Iterator[None]:
    """As if HF_HUB_OFFLINE were set, which the hub's client reads only when it is imported."""
    before, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, True
    try:
        yield
    finally:
        constants.HF_HUB_OFFLINE = before


def check_weights(experiment: Experiment, fetch: bool) -> Check:
    """Uses the method's own `check`, so what is fetched is exactly what a run loads."""
    name, config = f"{experiment.entry.name} weights", experiment.config
    with offline():
        error = _load(experiment)
    if error and fetch and not constants.HF_HUB_OFFLINE:
        if error := _load(experiment):
            remedy = "fetch on a node with a network, or give a folder with --set"
            return Check(name, "failed", one_line(error, 400), remedy)
        with offline():
            error = _load(experiment)
    if error is None:
        at_hand = [f"{model} at {commit[:7]}" for model, commit in revisions(config).items()]
        at_hand += [path for key, path in config.weights().items() if Path(path).exists()]
        detail = f"load offline: {', '.join(at_hand)}" if at_hand else "nothing to download"
        return Check(name, "ok", detail)

    absent = [model for model in hub_names(config).values() if not is_downloaded(model)]
    if not _needs_download(error, absent):
        remedy = "correct the setting, or delete a damaged download and repeat with --fetch"
        return Check(name, "failed", one_line(error, 400), remedy)
    detail = f"not downloaded: {', '.join(absent) or one_line(error)}"
    remedy = f"on a node with a network, repeat with --preset {experiment.preset} --fetch"
    if constants.HF_HUB_OFFLINE:
        detail += "; HF_HUB_OFFLINE forbids downloads"
        return Check(name, "failed", detail, f"{remedy} and HF_HUB_OFFLINE unset")
    if reason := unwritable(Path(constants.HF_HUB_CACHE)):
        return Check(name, "failed", f"{detail}; {reason}", "set HF_HOME to a writable folder")
    return Check(name, "note", f"{detail}; a run will need a network to get them", remedy)


def _load(experiment: Experiment) -> Exception | None:
    try:
        experiment.entry.cls(experiment.config).check()
    except Exception as error:  # a plug-in's check may raise any kind
        return error
    return None


def _needs_download(error: BaseException | None, absent: list[str]) -> bool:
    """Whether loading failed for want of a file that a network could supply."""
    while error is not None:
        if isinstance(error, LocalEntryNotFoundError | OfflineModeIsEnabled):
            return True
        if isinstance(error, HFValidationError):  # such as the path of a folder that is not there
            return False
        # transformers and Stanza report some absent files with errors of their own.
        if error.__cause__ is None and isinstance(error, OSError):
            is_stanzas = type(error).__module__.startswith("stanza")
            return is_stanzas or any(model in str(error) for model in absent)
        error = error.__cause__
    return False
