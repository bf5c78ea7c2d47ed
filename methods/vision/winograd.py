"""3 × 3 convolutions by Winograd's F(4 × 4, 3 × 3), as in Lavin and Gray (CVPR 2016).

On a CPU, training a `compact` run is mostly these convolutions, which torch already does at close
to the core's peak. This form gives the same values, to rounding, from a third of the arithmetic.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

_INPUT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_KERNEL = [
    [1 / 4, 0, 0],
    [-1 / 6, -1 / 6, -1 / 6],
    [-1 / 6, 1 / 6, -1 / 6],
    [1 / 24, 1 / 12, 1 / 6],
    [1 / 24, -1 / 12, 1 / 6],
    [0, 0, 1],
]
_OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
_POINTS = 36
_SIDES = (7, 8)
"""The maps that it is quicker for: those that four tiles cover with little to spare."""


class Convolution(nn.Conv2d):
    """Only training takes the quick way, so that a saved model's reports never depend on it."""

    def forward(self, x: Tensor) -> Tensor:
        is_plain = x.device.type == "cpu" and not torch.is_autocast_enabled("cpu")
        fits = x.shape[2] == x.shape[3] and x.shape[2] in _SIDES
        if not (self.training and is_plain and fits) or torch.compiler.is_compiling():
            return super().forward(x)
        cells = x.permute(0, 2, 3, 1).flatten(1, 2)
        kernels = self.weight.permute(0, 2, 3, 1).flatten(1, 2)
        result = _Winograd.apply(cells, kernels, x.shape[2])
        return result.unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)


def speed_up(module: nn.Module) -> None:
    """Make each plain 3 × 3 convolution in `module` a `Convolution`, with the same weights."""
    for name, old in list(module.named_modules()):
        if type(old) is nn.Conv2d and old.bias is None and old.padding_mode == "zeros":
            shape = (old.kernel_size, old.stride, old.padding, old.dilation, old.groups)
            if shape == ((3, 3), (1, 1), (1, 1), (1, 1), 1):
                new = Convolution(
                    old.in_channels, old.out_channels, 3, padding=1, bias=False, device="meta"
                )
                new.weight = old.weight
                module.set_submodule(name, new.train(old.training))


class _Winograd(torch.autograd.Function):
    """Maps (B, side², C) and kernels (outputs, 9, C) → (B, side², outputs). The gradient is written
    out because autograd's would copy each of these large tensors into another order."""

    @staticmethod
    def forward(context: Any, cells: Tensor, kernels: Tensor, side: int) -> Tensor:
        spread, widen, gather = _transforms(side)
        tiles, weights = _by_point(spread, cells), _by_point(widen, kernels)
        context.side = side
        context.save_for_backward(tiles, weights)
        return _product(gather, tiles, weights.mT)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        tiles, weights = context.saved_tensors
        spread, widen, gather = _transforms(context.side)
        outputs = _by_point(gather.T, gradient)
        return _product(spread.T, outputs, weights), _product(widen.T, outputs.mT, tiles), None


def _by_point(transform: Tensor, x: Tensor) -> Tensor:
    """Transform x (N, cells, C), and view it as a matrix for each of a tile's points."""
    transformed = torch.bmm(transform.expand(len(x), -1, -1), x)
    return transformed.view(-1, _POINTS, x.shape[2]).transpose(0, 1)


def _product(transform: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Multiply each point's matrices, and transform the result back to (N, cells, C)."""
    points = left.new_empty(left.shape[1], _POINTS, right.shape[2])
    for point in range(_POINTS):
        torch.mm(left[point], right[point], out=points[:, point])
    points = points.view(-1, transform.shape[1], right.shape[2])
    return torch.bmm(transform.expand(len(points), -1, -1), points)


@cache
def _transforms(side: int) -> tuple[Tensor, Tensor, Tensor]:
    """From a map to its four padded tiles, from a kernel to a tile, and from tiles to a map."""
    spread, gather = torch.zeros(2, 6, 10), torch.zeros(8, 2, 6)
    for tile in range(2):
        spread[tile, :, 4 * tile : 4 * tile + 6] = torch.tensor(_INPUT)
        gather[4 * tile : 4 * tile + 4, tile] = torch.tensor(_OUTPUT)
    spread, gather, kernel = spread[..., 1 : side + 1], gather[:side], torch.tensor(_KERNEL)
    return (
        torch.einsum("tay,ubx->tuabyx", spread, spread).reshape(-1, side**2),
        torch.kron(kernel, kernel),
        torch.einsum("yta,xub->yxtuab", gather, gather).reshape(side**2, -1),
    )
