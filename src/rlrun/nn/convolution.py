"""Convolution as a batched matrix product. Images are [seed, row, height, width, channel].

Torch's grouped convolution would make a seed's bits depend on the size of its stack.
"""

from itertools import product
from typing import Any

import torch
from torch import Tensor


def convolve(images: Tensor, weight: Tensor, bias: Tensor, kernel: int, stride: int) -> Tensor:
    """No padding. `weight` is [seed, kernel * kernel * channel, output]; images may be bytes."""
    rows: Tensor = _Convolution.apply(images, weight, bias, kernel, stride)  # type: ignore[no-untyped-call]
    height, width = (output_length(each, kernel, stride) for each in images.shape[2:4])
    return rows.unflatten(1, (-1, height, width))  # type: ignore[no-any-return,no-untyped-call]


def output_length(length: int, kernel: int, stride: int) -> int:
    return (length - kernel) // stride + 1


class _Convolution(torch.autograd.Function):
    """Cuts the patches again for the backward pass: they are several times the images' size."""

    @staticmethod
    def forward(
        ctx: Any, images: Tensor, weight: Tensor, bias: Tensor, kernel: int, stride: int
    ) -> Tensor:
        ctx.save_for_backward(images, weight)
        ctx.geometry = (kernel, stride)
        return torch.baddbmm(bias, _patches(images, kernel, stride, weight.dtype), weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        images, weight = ctx.saved_tensors
        kernel, stride = ctx.geometry
        of_weight = _patches(images, kernel, stride, weight.dtype).mT.bmm(gradient)
        of_images = None
        if ctx.needs_input_grad[0]:
            of_images = _sum_patches(gradient.bmm(weight.mT), images.shape, kernel, stride)
        return of_images, of_weight, gradient.sum(1, keepdim=True), None, None


def _windows(images: Tensor, kernel: int, stride: int) -> Tensor:
    """A view shaped [seed, row, y, x, kernel, kernel, channel]."""
    return images.unfold(2, kernel, stride).unfold(3, kernel, stride).movedim(4, -1)


def _patches(images: Tensor, kernel: int, stride: int, dtype: torch.dtype) -> Tensor:
    """One row for each window."""
    return _windows(images.to(dtype), kernel, stride).contiguous().flatten(4).flatten(1, 3)


def _sum_patches(patches: Tensor, shape: torch.Size, kernel: int, stride: int) -> Tensor:
    """Add each patch to the place that it was cut from."""
    images = patches.new_zeros(()).expand(shape).clone()  # a recording keeps one zero, not all
    windows = _windows(images, kernel, stride)
    patches = patches.view(windows.shape)
    for top, left in product(range(0, kernel, stride), repeat=2):
        block = (..., slice(top, top + stride), slice(left, left + stride), slice(None))
        windows[block].add_(patches[block])  # blocks as wide as the stride never overlap
    return images
