"""Optimisers that keep every statistic, step count and gradient norm per seed."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rlrun.base.state import Stateful


class FlatWeights:
    """Moves the parameters of networks into one [seed, weight] tensor that they are views of."""

    def __init__(self, *networks: nn.Module) -> None:
        self.parameters = [each for network in networks for each in network.parameters()]
        sizes = [math.prod(each.shape[1:]) for each in self.parameters]
        self.values = _zeros(self.parameters[0], sum(sizes))
        for parameter, part in zip(self.parameters, self.values.split(sizes, 1), strict=True):  # type: ignore[no-untyped-call]
            parameter.data = part.view(parameter.shape).copy_(parameter.detach())

    def gradient(
        self, loss: Tensor, keep_graph: bool = False, create_graph: bool = False
    ) -> Tensor:
        """The gradient of each seed's loss, laid out as `values`."""
        # Summing over seeds leaves each seed exactly the gradient it would have alone.
        parts = torch.autograd.grad(
            loss.sum(),
            self.parameters,
            retain_graph=keep_graph or create_graph,
            create_graph=create_graph,
            materialize_grads=True,
        )
        return torch.cat([each.flatten(1) for each in parts], 1)


def _zeros(like: Tensor, width: int) -> Tensor:
    # On the meta device, zeros_like and cat import torch's compiler, which takes a second.
    return torch.zeros(len(like), width, dtype=like.dtype, device=like.device)


def dot(left: Tensor, right: Tensor) -> Tensor:
    """The inner product of [seed, weight] tensors, shaped [seed, 1]."""
    return torch.bmm(left[:, None], right[:, :, None])[:, 0]


class Optimizer(Stateful):
    """`lr_factors` multiplies the learning rate network by network."""

    def __init__(
        self,
        *networks: nn.Module,
        eps: float = 1e-8,
        max_grad_norm: float | None = None,
        lr_factors: Sequence[float] = (),
    ) -> None:
        self._weights = FlatWeights(*networks)
        self._eps = eps
        self._max_grad_norm = max_grad_norm
        self._lr_factors = None
        if any(factor != 1 for factor in lr_factors):
            sizes = [sum(each[0].numel() for each in net.parameters()) for net in networks]
            factors = torch.tensor(lr_factors).repeat_interleave(torch.tensor(sizes))
            self._lr_factors = factors[None].to(self._weights.values.device)
        self.squares = _zeros(self._weights.values, self._weights.values.shape[1])

    def step(self, loss: Tensor, lr: Tensor | float, active: Tensor | None = None) -> Tensor:
        """Descend one loss for each seed, and return the gradient norms before clipping.

        A seed that is not `active` keeps its weights and its optimiser state as they are.
        """
        gradient = self._weights.gradient(loss)
        norm = dot(gradient, gradient).sqrt()
        if self._max_grad_norm is not None:
            gradient *= (self._max_grad_norm / (norm + 1e-6)).clamp(max=1)
        if active is None:
            self._descend(gradient, lr)
        else:
            # A zero gradient would not stop momentum, and zero times NaN is NaN.
            state = [self._weights.values, *(tensor for _, tensor in self._parts())]
            before = [tensor.clone() for tensor in state]
            self._descend(gradient, lr)
            for tensor, old in zip(state, before, strict=True):
                tensor.copy_(torch.where(active[:, None], tensor, old))
        return norm[:, 0]

    def _descend(self, gradient: Tensor, lr: Tensor | float) -> None:
        change = self._change(gradient, lr)
        if self._lr_factors is not None:
            change *= self._lr_factors
        self._weights.values.sub_(change)

    def _change(self, gradient: Tensor, lr: Tensor | float) -> Tensor:
        raise NotImplementedError


class Adam(Optimizer):
    """Keeps decayed sums and their total weights, whose ratios are Adam's corrected averages."""

    def __init__(
        self,
        *networks: nn.Module,
        eps: float = 1e-8,
        max_grad_norm: float | None = None,
        lr_factors: Sequence[float] = (),
    ) -> None:
        super().__init__(*networks, eps=eps, max_grad_norm=max_grad_norm, lr_factors=lr_factors)
        self.gradients = _zeros(self.squares, self.squares.shape[1])
        self.gradients_weight = _zeros(self.squares, 1)
        self.squares_weight = _zeros(self.squares, 1)

    def _change(self, gradient: Tensor, lr: Tensor | float) -> Tensor:
        self.gradients.mul_(0.9).add_(gradient)
        self.gradients_weight.mul_(0.9).add_(1)
        self.squares.mul_(0.999).add_(gradient.square_())
        root = self.squares_weight.mul_(0.999).add_(1).sqrt()
        # The weights are folded into per-seed scalars, which saves passes over the parameters.
        change = self.gradients / self.squares.sqrt().add_(self._eps * root)
        return change.mul_(lr * root / self.gradients_weight)


class RMSprop(Optimizer):
    def _change(self, gradient: Tensor, lr: Tensor | float) -> Tensor:
        self.squares.mul_(0.99).add_(gradient.square().mul_(0.01))
        return gradient.div_(self.squares.sqrt().add_(self._eps)).mul_(lr)
