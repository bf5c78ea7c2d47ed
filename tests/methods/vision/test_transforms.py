import numpy as np
import torch

from methods.vision.transforms import augment


def test_each_view_gets_its_own_crop_and_flip():
    torch.manual_seed(0)
    ramp = torch.arange(256, dtype=torch.uint8).expand(40, 2, 256, 256)
    rows = (augment(ramp, 224, crop=True, flip=True)[:, :, 0] * 255).round().numpy()
    steps = np.diff(rows)
    assert (abs(steps.sum(-1)) == 223).all()
    assert (steps[:, 0, 0] != steps[:, 1, 0]).any()
    assert len(np.unique(rows.min(-1))) > 20
