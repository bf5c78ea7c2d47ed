"""The two JSON files of ReXrank's inference protocol: the program's input, and its answers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from methods.interface import Context, Original, Studies
from methods.vision.frontal import symmetry, view_kind
from metrics.base.errors import InputError, first_few
from metrics.base.files import read_json
from metrics.base.storage import digest, write_json

ANSWER = "model_prediction"
"""The key of a report."""
_SYMMETRY_SIDE = 64


def write_input(studies: Studies, file: Path, image_folder: Path) -> list[str]:
    """Write the studies and copies of their images, and return the id that each was given.

    Neither an id nor a file's name is the dataset's, so a program cannot look a report up by them.
    """
    if studies.original_views is None or studies.context is None:
        raise InputError("external needs each study's original images")
    image_folder.mkdir()
    entries = [
        _entry(views, context, image_folder)
        for views, context in zip(studies.original_views, studies.context, strict=True)
    ]
    ids = [digest(entry)[:16] for entry in entries]
    write_json(file, dict(zip(ids, entries, strict=True)))
    return ids


def read_answers(file: Path, ids: Sequence[str]) -> list[str]:
    if not file.is_file():
        raise InputError("the program wrote nothing to --save_json_file")
    content = read_json(file)
    if not isinstance(content, dict):
        raise InputError("the program must write one JSON object, with each study under its id")
    answers = {name: each.get(ANSWER) for name, each in content.items() if isinstance(each, dict)}
    if missing := [name for name in ids if not isinstance(answers.get(name), str)]:
        raise InputError(
            f"the program gave no text under {ANSWER} for {len(missing):,} of {len(ids):,} "
            f"studies: {first_few(missing)}"
        )
    return [str(answers[name]) for name in ids]


def _entry(views: Sequence[Original], context: Context, folder: Path) -> dict[str, Any]:
    reason = context.indication
    entry = _images(views, context.positions, folder) | {
        "context": f"Indication: {reason}" if reason else "",
        # Programs that were written for ReXrank read these, if only to copy them.
        "section_findings": "",
        "section_impression": "",
        "report": "",
    }
    if prior := context.prior:
        earlier = _images(prior.original_views, prior.positions, folder)
        return entry | {"prior": earlier | {"report": prior.report}}
    return entry


def _images(views: Sequence[Original], positions: Sequence[str], folder: Path) -> dict[str, Any]:
    names, likeness = [f"{view.checksum:016x}.png" for view in views], []
    for view, name in zip(views, names, strict=True):
        image = view.open()
        image.save(folder / name, compress_level=1)
        likeness.append(symmetry(np.asarray(image.resize((_SYMMETRY_SIDE, _SYMMETRY_SIDE)))))
    kinds = [view_kind(position) for position in positions] or ["Unknown"] * len(names)
    if "Frontal" in kinds:
        key = names[kinds.index("Frontal")]
    else:
        ranks = [(kind != "Lateral", score) for kind, score in zip(kinds, likeness, strict=True)]
        key = names[ranks.index(max(ranks))] if names else ""
    return {"image_path": names, "frontal_lateral": kinds, "key_image_path": key}
