"""Studies with one of their inputs taken from another study, or replaced by a neutral one."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bench.datasets.image_cache import in_memory
from bench.datasets.originals import originals_of_pixels
from methods.interface import Context, Studies

_MEAN_SIDE = 512  # originals differ in size, and their mean has no fine detail


def components(inputs: Collection[str]) -> list[str]:
    """Those of `image`, `indication` and `prior` that a method with these inputs reads."""
    image = ["image"] if "pixels" in inputs or "originals" in inputs else []
    return image + [name for name in ("indication", "prior") if name in inputs]


def swapped(studies: Studies, component: str, sources: NDArray[np.int64]) -> Studies:
    """Each study with the `component` of its row in `sources`."""
    return _with(studies, component, studies.take(sources))


def averaged(studies: Studies, component: str) -> Studies:
    """Every study with the mean image, or without its indication or its prior."""
    if component != "image":
        return _with(studies, component, replace(studies, context=[Context()] * len(studies)))
    mean, rows = replace(studies.take([0]), context=[Context()]), range(len(studies))
    if len(studies.pixels):
        total = sum(studies.images([row]).astype(np.float64) for row in rows)
        mean = replace(in_memory(np.rint(total / len(rows)).astype(np.uint8)), context=[Context()])
    if studies.original_views is not None:
        total = sum(_squares(studies, row) for row in rows)
        views = originals_of_pixels(in_memory(np.rint(total / len(rows)).astype(np.uint8)))
        mean = replace(mean, original_views=views, context=[Context(("",) * len(views[0]))])
    return _with(studies, component, mean.take([0] * len(rows)))


def _squares(studies: Studies, row: int) -> NDArray[np.float64]:
    """(1, views, side, side), of a study's originals."""
    own = [np.asarray(each.resize((_MEAN_SIDE, _MEAN_SIDE))) for each in studies.originals(row)]
    return np.array([[own[view % len(own)] for view in range(studies.views.shape[1])]], np.float64)


def _with(studies: Studies, component: str, donors: Studies) -> Studies:
    kept = donors if component == "image" else studies
    if studies.context is None or donors.context is None:
        return replace(kept, context=None)
    field = "positions" if component == "image" else component
    pairs = zip(studies.context, donors.context, strict=True)
    context = [replace(own, **{field: getattr(donor, field)}) for own, donor in pairs]
    return replace(kept, context=context)
