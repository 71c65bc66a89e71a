"""Returns, losses, distributions, optimisers and normalisers against independent values."""

import copy

import numpy as np
import pytest
import torch
from gymnasium.wrappers.utils import RunningMeanStd
from torch import distributions as reference
from torch.testing import assert_close

from rlrun.algos.policy_gradient.trpo import conjugate_gradient
from rlrun.base.streams import Stream, reset_seed
from rlrun.envs.normalizers import ObsNormalizer, RewardNormalizer
from rlrun.envs.settings import ObsNormSettings, RewardNormSettings
from rlrun.nn.distributions import Categorical, Gaussian
from rlrun.nn.layers import MLP, Initializer, LayerNorm, NetworkSettings, Target
from rlrun.nn.optimizers import Adam, RMSprop
from rlrun.ops.losses import clipped_surrogate, huber, value_error
from rlrun.ops.returns import discounted_sums, generalized_advantages
from rlrun.ops.rows import explained_variance, standardize

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def network(seeds, hidden=(5,), activation="tanh", **options):
    settings = NetworkSettings(hidden=hidden, activation=activation)
    return MLP(Initializer(seeds, "test", CPU), 3, 2, settings, **options)


@pytest.mark.parametrize("length", [1, 2, 7, 64, 100])
def test_discounted_sums_match_the_recurrence(length):
    values, decay = (
        torch.randn(2, length, 3),
        torch.rand(2, length, 3) * (torch.rand(2, length, 3) > 0.1),
    )
    expected = values.clone()
    for step in reversed(range(length - 1)):
        expected[:, step] += decay[:, step] * expected[:, step + 1]
    assert_close(discounted_sums(values, decay), expected)


def test_advantages_by_hand():
    def column(*values):
        return torch.tensor(values)[None, :, None]

    advantages = generalized_advantages(
        reward=column(1.0, 1.0, 1.0, 1.0, 1.0),
        value=column(2.0, 4.0, 2.0, 4.0, 2.0),
        next_value=column(4.0, 10.0, 4.0, torch.nan, 6.0),
        terminated=column(False, False, False, True, False),
        truncated=column(False, True, False, True, False),
        gamma=0.5,
        gae_lambda=0.5,
    )
    # The errors are 1, 2, 1, -3 and 2, and the trace carries a quarter within an episode.
    assert advantages.flatten().tolist() == [1.5, 2, 0.25, -3, 2]


def test_losses_and_their_gradients_match_the_textbook_forms():
    x, y = (torch.rand(200) * 3).requires_grad_(), torch.randn(200)
    pairs = [
        (clipped_surrogate(x, y, 0.2), torch.minimum(x * y, x.clamp(0.8, 1.2) * y)),
        (huber(x - y), torch.nn.functional.huber_loss(x, y, reduction="none")),
    ]
    for found, expected in pairs:
        assert_close(found, expected)
        assert_close(torch.autograd.grad(found.sum(), x), torch.autograd.grad(expected.sum(), x))


def test_value_clipping_by_hand():
    value, target, old = torch.tensor([[1.0, -1.0], [2.0, 2.0], [0.0, 0.0]])
    assert value_error(value, target, old, None).tolist() == [1, 9]
    assert value_error(value, target, old, 0.5).tolist() == [2.25, 9]


def test_row_statistics():
    assert_close(
        standardize(torch.tensor([[1.0, 2, 3], [10, 30, 50]])), torch.tensor([[-1.0, 0, 1]] * 2)
    )
    target = torch.tensor([[0.0, 2], [0, 2], [1, 1]])
    assert explained_variance(torch.tensor([[5, 7], [0.5, 1.5], [0, 3]]), target).tolist() == [
        1,
        0.75,
        0,
    ]


def test_gaussian_matches_torch():
    mean, other_mean, action = torch.randn(3, 2, 5, 3)
    log_std, other_log_std = torch.randn(2, 2, 1, 3) * 0.5
    ours, theirs = Gaussian(mean, log_std), reference.Normal(mean, log_std.exp())
    assert_close(ours.log_prob(action), theirs.log_prob(action).sum(-1))
    assert_close(ours.entropy().expand(2, 5), theirs.entropy().sum(-1))
    kl = reference.kl_divergence(theirs, reference.Normal(other_mean, other_log_std.exp()))
    assert_close(ours.kl(Gaussian(other_mean, other_log_std)), kl.sum(-1))
    squash = reference.TanhTransform(cache_size=1)
    expected = squash(mean + log_std.exp() * action * 10)
    density = reference.TransformedDistribution(theirs, squash).log_prob(expected).sum(-1)
    assert_close(ours.squashed_sample(action * 10), (expected, density))


def test_categorical_matches_torch():
    logits, other = torch.randn(2, 2, 5, 3, 4)
    action = torch.randint(4, (2, 5, 3))
    ours, theirs = Categorical.from_logits(logits), reference.Categorical(logits=logits)
    assert_close(ours.log_prob(action.float()), theirs.log_prob(action).sum(-1))
    assert_close(ours.entropy(), theirs.entropy().sum(-1))
    kl = reference.kl_divergence(theirs, reference.Categorical(logits=other))
    assert_close(ours.kl(Categorical.from_logits(other)), kl.sum(-1))
    draws = Categorical(torch.tensor([0.1, 0.2, 0.7]).log()).sample(torch.rand(20_000, 3))
    assert_close(draws.long().bincount() / 20_000, torch.tensor([0.1, 0.2, 0.7]), atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("ours", "theirs"), [(Adam, torch.optim.Adam), (RMSprop, torch.optim.RMSprop)]
)
def test_optimisers_match_torch_seed_by_seed(ours, theirs):
    stacked, singles = network([0, 1]), [network([0]), network([1])]
    optimizer = ours(stacked, eps=1e-3, max_grad_norm=0.5)
    references = [theirs(each.parameters(), lr=0.01, eps=1e-3) for each in singles]
    for step in range(30):
        x = torch.randn(2, 8, 3) * torch.tensor([0.1, 10])[:, None, None]
        active = torch.tensor([step % 3 > 0, True])  # seed 0 sits out, and its step count with it
        norms = optimizer.step(stacked(x).square().mean((1, 2)), 0.01, active)
        for seed in active.nonzero().flatten().tolist():
            references[seed].zero_grad()
            singles[seed](x[seed : seed + 1]).square().mean().backward()
            norm = torch.nn.utils.clip_grad_norm_(singles[seed].parameters(), 0.5)
            assert_close(norms[seed], norm, atol=1e-4, rtol=1e-3)
            references[seed].step()
    for seed, single in enumerate(singles):
        for found, expected in zip(stacked.parameters(), single.parameters(), strict=True):
            assert_close(found[seed], expected[0], atol=1e-4, rtol=1e-3)


def test_each_network_can_have_its_own_learning_rate():
    slow, fast = network([0]), network([0])
    before = slow.head.bias.clone()
    x = torch.randn(1, 4, 3)
    Adam(slow, fast, lr_factors=(1, 3)).step((slow(x) + fast(x)).sum((1, 2)), 0.01)
    assert_close(before - slow.head.bias, torch.full_like(before, 0.01))
    assert_close(before - fast.head.bias, torch.full_like(before, 0.03))


def test_layers_match_torch():
    x, functional = torch.randn(1, 6, 3), torch.nn.functional
    for name in ("tanh", "relu", "leaky_relu", "elu"):
        assert_close(network([0], activation=name).activation(x), getattr(functional, name)(x))
    assert_close(LayerNorm(Initializer([0], "test", CPU), 3)(x), functional.layer_norm(x, (3,)))
    orthogonal = network([0], head_gain=0.5)
    hidden, head = orthogonal.layers[0].weight[0], orthogonal.head.weight[0]
    assert_close(hidden @ hidden.T, 2 * torch.eye(3))
    assert_close(head.T @ head, 0.25 * torch.eye(2))


def test_a_target_trails_its_network():
    online = network([0])
    target, before = Target(online), copy.deepcopy(online.head.bias)
    online.head.bias.data += 1
    target.update(0.25)
    assert_close(target.network.head.bias, before + 0.25)
    target.update(1)
    assert torch.equal(target.network.head.bias, online.head.bias)


def test_conjugate_gradient_solves_each_seed_and_survives_a_zero_target():
    roots = torch.randn(3, 4, 4, dtype=torch.float64)
    matrices = roots @ roots.mT + torch.eye(4)
    target = torch.randn(3, 4, dtype=torch.float64) * torch.tensor([1e-6, 0, 1e3])[:, None]
    solution = conjugate_gradient(lambda x: (matrices @ x[..., None])[..., 0], target, 10)
    assert_close(solution, torch.linalg.solve(matrices, target), atol=0, rtol=1e-4)


def test_observation_statistics_match_numpy():
    obs = np.random.default_rng(0).normal(1000, [1, 0.01], (50, 2, 3, 2))
    normalizer, out = (
        ObsNormalizer(ObsNormSettings(kind="running", clip=1.5), 2, 2),
        np.zeros((2, 3, 2)),
    )
    for each in obs:
        normalizer.observe(each, out)
    mean, variance = obs.mean((0, 2))[:, None], obs.var((0, 2))[:, None]
    expected = ((obs[-1] - mean) / np.sqrt(variance + 1e-8)).clip(-1.5, 1.5)
    np.testing.assert_allclose(out, expected, atol=1e-8)
    np.testing.assert_allclose(normalizer.scaling().apply(obs[-1]), expected, atol=1e-8)


def reward_normalizer(kind, clip=None, scale=1.0, width=1):
    return RewardNormalizer(RewardNormSettings(kind=kind, clip=clip), scale, 0.9, 1, width)


def test_the_running_return_starts_again_with_each_episode():
    first = np.array([True, False, False, True])[None, :, None]
    returns = reward_normalizer("return").discounted_returns(np.ones((1, 4, 1)), first)
    np.testing.assert_allclose(returns.ravel(), [1, 1.9, 2.71, 1])


@pytest.mark.parametrize("kind", ["return", "standardize"])
@pytest.mark.parametrize("scale", [1e-6, 1, 100])
def test_reward_normalisation_matches_gymnasiums_statistics_at_any_scale(kind, scale):
    rng = np.random.default_rng(0)
    reward, first = rng.normal(3, 2, (1, 40, 2)), rng.random((1, 40, 2)) < 0.2
    normalizer = reward_normalizer(kind, scale=scale, width=2)
    found = [normalizer(reward[:, part], first[:, part])[1] for part in (np.s_[:15], np.s_[15:])]
    statistics, running, expected = RunningMeanStd(epsilon=0), np.zeros(2), []
    for now, starts in zip(reward[0], first[0], strict=True):
        running = now + 0.9 * running * ~starts
        statistics.update(running if kind == "return" else now)
        expected.append((now - (kind == "standardize") * statistics.mean) / np.sqrt(statistics.var))
    np.testing.assert_allclose(np.concatenate(found, 1)[0], expected, rtol=1e-8)


def test_reward_clip_sign_and_scale():
    reward, first = np.array([[[-3.0], [0.0], [0.25]]]), np.zeros((1, 3, 1), bool)
    assert reward_normalizer("clip", 1, scale=2)(reward, first)[1].ravel().tolist() == [-1, 0, 0.5]
    assert reward_normalizer("sign")(reward, first)[1].ravel().tolist() == [-1, 0, 1]
    assert reward_normalizer("none", scale=2)(reward, first)[1].ravel().tolist() == [-6, 0, 0.5]


def test_streams_differ_by_seed_and_purpose_but_not_by_neighbour():
    def draws(seeds, purpose):
        stream = Stream(seeds, purpose)
        return np.concatenate([stream.normal(size) for size in (3, 1000, 5000) * 5], 1)

    alone, among = draws([3], "act")[0], draws([2, 3], "act")
    assert np.array_equal(alone, among[1])
    assert len(np.unique(alone)) > 0.99 * len(alone)
    assert abs(np.corrcoef(alone, among[0])[0, 1]) < 0.03
    assert abs(np.corrcoef(alone, draws([3], "learn")[0])[0, 1]) < 0.03
    assert reset_seed(2**62, 3, 10**9, True) < 2**31
