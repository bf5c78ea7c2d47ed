"""The ways to get CheXpert labels, behind `metrics.Labeler`."""

from pathlib import Path

from metrics.base.errors import InputError, one_line, unknown
from metrics.clinical.labelers.chexbert import ON_HUB, CheXbert
from metrics.clinical.labels import Labeler

_KINDS = ("builtin", "chexbert", "official", "command", "csv")


def load_labeler(spec: str = "builtin") -> Labeler:
    """The labeler that `spec` names: `builtin`, `builtin:chexpert`, `chexbert[:FILE]`,
    `official:CHECKOUT`, `command:COMMAND` or `csv:FILE[,FILE]`."""
    kind, _, argument = spec.partition(":")
    if kind not in _KINDS or (kind == "builtin" and argument not in ("", "chexpert")):
        raise unknown("labeler", spec, (*_KINDS, "builtin:chexpert"))
    if kind == "builtin" and argument:
        from metrics.clinical.labelers.rules import RuleLabeler

        return RuleLabeler()
    if kind == "builtin":
        from metrics.clinical.labelers.meaning import MeaningLabeler

        return MeaningLabeler()
    if kind == "chexbert":
        return _loaded_chexbert(argument)
    if not argument.strip():
        raise InputError(f"the {kind} labeler needs a value after a colon, as in {kind}:…")
    from metrics.clinical.labelers import official

    if kind == "csv":
        return official.SavedLabels([Path(name).expanduser() for name in argument.split(",")])
    if kind == "official":
        return official.OfficialLabeler.from_checkout(Path(argument).expanduser())
    return official.OfficialLabeler.from_command(argument)


def _loaded_chexbert(file: str) -> CheXbert:
    try:
        return CheXbert(file).loaded()
    except Exception as error:  # the hub, torch and transformers each raise their own kinds
        raise InputError(
            f"cannot load CheXbert from {file or ON_HUB}; "
            f"name a checkpoint with --labeler chexbert:FILE ({one_line(error, 160)})"
        ) from error
