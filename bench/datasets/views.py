"""View positions, and putting a study's images in order by them."""

from collections.abc import Sequence

from bench.datasets.samples import Sample

_FRONTAL = {"PA", "AP", "FRONTAL", "POSTERO_ANTERIOR", "ANTERO_POSTERIOR"}


def is_frontal(position: str) -> bool:
    return position.upper() in _FRONTAL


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
