"""Where CheXbert's files are. Finding them needs no torch."""

from pathlib import Path

from metrics.base import hub

_FILE = "chexbert.pth"
_TOKENIZER = "google-bert/bert-base-uncased"
ON_HUB = f"{hub.SCORERS}/{_FILE}"


def from_hub() -> Path:
    return hub.hub_file(hub.SCORERS, _FILE)


def tokenizer_folder(checkpoint: Path) -> Path:
    """A vocab.txt beside the checkpoint saves the download on a machine with no network."""
    if (checkpoint.parent / "vocab.txt").is_file():
        return checkpoint.parent
    return hub.hub_file(_TOKENIZER, "vocab.txt").parent
