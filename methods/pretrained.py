"""Pretrained models by hub name or folder. Missing weights are an error, never random."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from metrics.base.errors import InputError, one_line

NO_CODE = {"trust_remote_code": False}
"""A run folder names its encoder, so a model that brings code is refused, not asked about."""


@contextmanager
def loading(setting: str, name: str) -> Iterator[None]:
    """Turn any failure to get a model into one line that names the setting to change."""
    try:
        yield
    except Exception as error:  # hub clients, timm and transformers each raise their own kinds
        raise InputError(
            f"cannot load {name!r}: give another hub name or a folder with "
            f"--set {setting}=… ({one_line(error, 160)})"
        ) from error


@contextmanager
def quiet_transformers() -> Iterator[Any]:
    """transformers, without its table of unused classifier weights and its progress bars."""
    import transformers

    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def transformers_model(name: str, pretrained: bool) -> Any:
    """The bare model in fp32, without the pooler, which nothing here reads."""
    with quiet_transformers() as library:
        if pretrained:
            model, report = library.AutoModel.from_pretrained(
                name, output_loading_info=True, **NO_CODE
            )
            missing = sorted(key for key in report["missing_keys"] if "pooler" not in key)
            if missing:
                raise ValueError(f"its checkpoint lacks {len(missing)} weights, e.g. {missing[0]}")
        else:
            config = library.AutoConfig.from_pretrained(name, **NO_CODE)
            model = library.AutoModel.from_config(config, **NO_CODE)
    if getattr(model, "pooler", None) is not None and list(model.pooler.parameters()):
        model.pooler = None
    return model.float()
