"""A replay against plain torch, on values other than those it was recorded with."""

import numpy as np
import pytest
import torch

from rlrun.nn.capture import Captured
from rlrun.nn.capture.recording import CaptureError

CPU = torch.device("cpu")


def with_gradient(function):
    def both(x, y):
        x = x.clone().requires_grad_()
        value = function(x, y)
        return [value, torch.autograd.grad((value * value).sum(), x)[0]]

    return both


DIFFERENTIABLE = [
    lambda x, y: (x + y) * (x - 2) / (y.abs() + 1) - (3 - x),
    lambda x, y: torch.add(x, y, alpha=2) + torch.rsub(x, y, alpha=3),
    lambda x, y: (x.abs() + 0.1).log() + x.exp() + (x * x + 1).sqrt() + 2 / (x.square() + 1) + x**3,
    lambda x, y: x.tanh() + x.relu() + x.sigmoid() + torch.nn.functional.softplus(x),
    lambda x, y: x.clamp(-0.5, 0.5) + x.clamp(min=0) + x.clamp(max=y),
    lambda x, y: torch.minimum(x, y) * torch.maximum(x, -y) + torch.where(x > y, x, 0.5),
    lambda x, y: torch.bmm(x, y.transpose(1, 2)),
    lambda x, y: torch.baddbmm(y[:, :1], x.transpose(1, 2), y),
    lambda x, y: torch.baddbmm(y[:, :1], x.transpose(1, 2), y, beta=0.5),
    lambda x, y: x.sum(1, keepdim=True) + x.sum(-1, keepdim=True) + x.sum() + x.sum(0),
    lambda x, y: x.mean(1) + x.mean((1, 2))[:, None] + x.amax(1) + x.amin(-1).mean(),
    lambda x, y: torch.cat([x, y], -1) * torch.stack([x, y], -1).flatten(2),
    lambda x, y: x.cumsum(1) + x.max(1, keepdim=True).values + x.log_softmax(-1),
    lambda x, y: x.gather(-1, y.argmax(-1, keepdim=True)) + x.index_select(1, y[0].argmax(0)[:1]),
    lambda x, y: x * torch.tensor([1.0]).add_(y.mean()) * torch.zeros_like(y).add_(y),
    lambda x, y: x * ((y > 0) & ~(y > 1) | (y < -1)).sum(-1, keepdim=True) * ((y * 9).long() % 4),
    lambda x, y: x * (2 / (y > 0).sum(1, keepdim=True).clamp(min=1) + (y * y).byte().sqrt()),
    lambda x, y: x.relu().sqrt().clamp(min=0.1) + x[:, :0].sum(1, keepdim=True) + x.sum().sum(0),
    lambda x, y: torch.bmm(x, y.mT).mT + torch.bmm(y, x.mT),
]


@pytest.mark.parametrize("function", DIFFERENTIABLE)
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 9, 1), (3, 1, 4), (2, 7, 3), (3, 70, 33)])
def test_values_and_gradients_match_torch(function, shape):
    rng, plain = np.random.default_rng(0), with_gradient(function)
    captured = Captured(plain, CPU)
    for _ in range(3):
        x, y = rng.standard_normal((2, *shape), np.float32)
        expected = plain(torch.tensor(x), torch.tensor(y))
        for found, wanted in zip(captured(x, y), expected, strict=True):
            tolerance = 1e-4 * max(1, wanted.abs().max().item())
            torch.testing.assert_close(found, wanted.detach(), atol=tolerance, rtol=1e-4)


def test_a_product_that_is_reshaped_and_transposed_keeps_its_order():
    function = Captured(lambda x, y: torch.bmm(x, y).view(1, 3, 2).mT * 1, CPU)
    found = function.numpy(np.eye(2)[None], np.arange(6.0).reshape(1, 2, 3))
    assert found.tolist() == [[[0, 2, 4], [1, 3, 5]]]


def test_the_first_call_changes_state_once():
    total = torch.zeros(2)
    add = Captured(lambda amount: total.add_(amount).mul_(2), CPU)
    add(1.0)
    assert total.tolist() == [2, 2]
    add(3.0)
    assert total.tolist() == [10, 10]


def test_each_shape_and_flag_has_its_own_recording():
    function = Captured(lambda x, negate: -x if negate else x + 1, CPU)
    assert function.numpy(np.ones(2), True).tolist() == [-1, -1]
    assert function.numpy(np.ones(3), False).tolist() == [2, 2, 2]
    assert function.numpy(np.full(2, 5.0), True).tolist() == [-5, -5]


@pytest.mark.parametrize(
    "function",
    [lambda x: x.sum().item(), lambda x: x[x > 0], lambda x: x + torch.randn(2), torch.nonzero],
)
def test_what_a_replay_could_not_repeat_is_refused(function):
    with pytest.raises(CaptureError):
        Captured(function, CPU)(np.ones(2))


def test_an_integer_that_keeps_changing_is_refused():
    function = Captured(lambda x, step: x * step, CPU)
    with pytest.raises(CaptureError, match="ever new"):
        for step in range(100):
            function(np.ones(2), step)


def test_denormals_work_again_after_a_call():
    Captured(lambda x: x + 1, CPU)(np.ones(2))
    assert np.float32(1e-38) / np.float32(100) > 0
