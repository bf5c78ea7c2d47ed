"""View positions, and putting a study's images in order by them."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from bench.datasets.samples import Sample
from methods.vision.frontal import is_frontal

COLUMNS = ("view", "views", "view_position", "viewposition")
"""What a user's file may call them."""


def frontal_first(sample: Sample) -> Sample:
    """The frontal images and then the others, each in the order that they had."""
    positions = sample.positions
    if len(positions) < 2:
        return sample
    return with_images(
        sample, sorted(range(len(positions)), key=lambda n: not is_frontal(positions[n]))
    )


def with_images(sample: Sample, order: Sequence[int]) -> Sample:
    """`sample` with the images at these places alone, and their positions."""
    images, positions = sample.images, sample.positions
    return sample._replace(
        images=[images[n] for n in order],
        positions=tuple([positions[n] for n in order]) if positions else (),
    )


@cache
def shared_view(positions: tuple[str, ...]) -> tuple[tuple[str, ...], Mapping[str, str]]:
    """One copy of these positions and of their attribute, for hundreds of thousands of rows."""
    return (positions, {"view": "+".join(positions)}) if any(positions) else ((), {})


def view_lists(row: Mapping[str, Any]) -> dict[str, str]:
    """The positions that a row of JSON has as a list, as text, which an attribute must be."""
    return {
        key: "+".join(view.strip() if isinstance(view, str) else "" for view in value)
        for key, value in row.items()
        if isinstance(value, list) and key.lower() in COLUMNS
    }
