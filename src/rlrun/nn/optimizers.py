"""Optimisers that keep every statistic, step count and gradient norm per seed."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rlrun.base.state import Stateful


class FlatWeights:
    """Moves the parameters of networks into one [seed, weight] tensor that they are views of."""

    def __init__(self, *networks: nn.Module) -> None:
        self.parameters = [each for network in networks for each in network.parameters()]
        self.values = _join([each.detach() for each in self.parameters])
        sizes = [each[0].numel() for each in self.parameters]
        for parameter, part in zip(self.parameters, self.values.split(sizes, 1), strict=True):  # type: ignore[no-untyped-call]
            parameter.data = part.view(parameter.shape)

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
        return _join(parts)


def _join(parts: Sequence[Tensor]) -> Tensor:
    return torch.cat([each.flatten(1) for each in parts], 1)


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
            self._lr_factors = _join(
                [
                    torch.full_like(parameter[:1], factor)
                    for network, factor in zip(networks, lr_factors, strict=True)
                    for parameter in network.parameters()
                ]
            )
        self.squares = torch.zeros_like(self._weights.values)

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
        self.gradients = torch.zeros_like(self.squares)
        self.gradients_weight = torch.zeros_like(self.squares[:, :1])
        self.squares_weight = torch.zeros_like(self.gradients_weight)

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
