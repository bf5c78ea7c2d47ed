"""What the tests of the readers share."""

from PIL import Image

from bench.datasets.inputs import given
from methods import Runtime


def write_image(path, shade):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (8, 8), shade).save(path, quality=100)


def shades(split):
    """Each study's views, by the one grey of each."""
    return split.images(Runtime()).images(slice(None))[:, :, 0, 0].tolist()


def context(dataset, name):
    """What a method that asks for everything is given of each study, by id."""
    studies = given(dataset, name, {"originals", "indication", "prior"}, Runtime())
    return {
        study: (each.positions, each.indication, each.prior and each.prior.report)
        for study, each in zip(dataset.splits[name].ids, studies.context, strict=True)
    }
