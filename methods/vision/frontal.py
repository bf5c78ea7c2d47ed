"""A study's frontal image: by its position, or by its pixels, since many datasets name no views."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from methods.interface import Studies

_BLOCK = 256
_SIDE = 32
_SHIFTS = range(-4, 5, 2)
_FRONTAL = {"PA", "AP", "FRONTAL", "POSTEROANTERIOR", "ANTEROPOSTERIOR"}
_LATERAL = {"LL", "RL", "LAT", "LATERAL", "LEFTLATERAL", "RIGHTLATERAL", "XTABLELATERAL"}


@cache
def view_kind(position: str) -> str:
    """Frontal, Lateral or Unknown. Datasets write antero-posterior, ANTERO_POSTERIOR and so on."""
    letters = "".join(filter(str.isalpha, position.upper()))
    if letters in _FRONTAL:
        return "Frontal"
    return "Lateral" if letters in _LATERAL else "Unknown"


def is_frontal(position: str) -> bool:
    return view_kind(position) == "Frontal"


def chosen_views(studies: Studies, view: str) -> Studies:
    """The same studies, with the images that the setting `view` asks for. The most symmetric
    counts as the frontal, and ties go to the first."""
    if view == "all" or studies.views.shape[1] == 1:
        return studies
    blocks = (slice(start, start + _BLOCK) for start in range(0, len(studies), _BLOCK))
    scores = np.concatenate([symmetry(studies.images(block)) for block in blocks])
    order = np.argsort(-scores, axis=1, kind="stable")[:, : 1 if view == "frontal" else None]
    return Studies(studies.pixels, np.take_along_axis(studies.views, order, 1), studies.key)


def symmetry(images: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(…, side, side) → (…): an image's correlation with its mirror image.

    Two lungs mirror each other, and a spine does not mirror a sternum. The mirror is also tried
    a little to each side, since patients are not always centred.
    """
    starts = np.unique(np.linspace(0, images.shape[-1], _SIDE, endpoint=False).astype(int))
    small = np.add.reduceat(np.add.reduceat(images, starts, -1, np.float32), starts, -2)
    # The borders are left out: black margins are symmetric in any view.
    inner = small[..., 4:-4, 4:-4]
    scores = []
    for shift in _SHIFTS:
        part = inner[..., max(shift, 0) : inner.shape[-1] + min(shift, 0)]
        part = part - part.mean(-1, keepdims=True)
        scores.append((part * part[..., ::-1]).sum((-1, -2)) / ((part**2).sum((-1, -2)) + 1e-6))
    return np.max(scores, axis=0)
