"""Saving a policy for ONNX or torch.export, and measuring how well the saved file agrees."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from rlrun.base.errors import InputError, describe
from rlrun.base.experience import Array
from rlrun.base.streams import reset_seed
from rlrun.policies.graph import WholePolicy
from rlrun.policies.loading import Policy
from rlrun.policies.parts import parts_of
from rlrun.policies.trained import Trained

CHECKED_OBSERVATIONS = 100
_OPSET = 18


class Export:
    def __init__(self, trained: Trained, seed: int) -> None:
        self._parts, self._action_space = parts_of(trained.observation_space), trained.action_space
        self._inputs, self._actions = _play(Policy(trained, seed))
        module = WholePolicy(
            trained.learner((seed,)), trained.observation_space, trained.action_space
        )
        example = tuple(torch.tensor(each[:2]) for each in self._inputs)
        batches = tuple({0: torch.export.Dim.DYNAMIC} for _ in self._parts)
        with _translating("torch.export"):
            self._program = torch.export.export(module.eval(), example, dynamic_shapes=(batches,))
        for node in self._program.graph.nodes:
            node.meta.pop("stack_trace", None)  # it names this machine's folders

    def signature(self) -> Iterator[str]:
        """A line for each input, in order, and one for the output."""
        inputs = [(f"input {part.name}", part.space) for part in self._parts]
        for name, space in [*inputs, ("output action", self._action_space)]:
            yield f"{name}: {space.dtype} [{', '.join(map(str, ['batch', *(space.shape or ())]))}]"

    def write(self, path: Path) -> float:
        """Save in the format of the suffix, and return the file's largest error in an action."""
        actions = self._through_onnx(path) if path.suffix == ".onnx" else self._through_torch(path)
        return float(np.abs(actions - self._actions).max())

    def _through_torch(self, path: Path) -> Array:
        with _translating("torch.export"):
            torch.export.save(self._program, path)
            module = torch.export.load(path).module()
            return np.asarray(module(*map(torch.tensor, self._inputs)))

    def _through_onnx(self, path: Path) -> Array:
        import onnxruntime

        names = [part.name for part in self._parts]
        with _translating("ONNX"):
            program = torch.onnx.export(
                self._program,
                input_names=names,
                output_names=["action"],
                dynamic_shapes=tuple({0: "batch"} for _ in names),  # only names the axis
                opset_version=_OPSET,
                verbose=False,
            )
            assert program is not None
            program.save(path, external_data=False)
            session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
            return np.asarray(session.run(None, dict(zip(names, self._inputs, strict=True)))[0])


def _play(policy: Policy) -> tuple[list[Array], Array]:
    """Observations that the policy meets in its env, as a batch of each part, and its actions."""
    parts = parts_of(policy.observation_space)
    inputs = [np.empty((CHECKED_OBSERVATIONS, *part.shape), part.space.dtype) for part in parts]
    actions, ended = [], True
    try:
        with policy.make_env() as env:
            for row in range(CHECKED_OBSERVATIONS):
                if ended:
                    obs, _ = env.reset(seed=reset_seed(policy.seed, 0, row, evaluation=True))
                for part, batch in zip(parts, inputs, strict=True):
                    batch[row] = np.reshape(part.of(obs), part.shape)
                action = policy(obs)
                actions.append(np.array(action, np.float64))
                obs, _, terminated, truncated, _ = env.step(action)
                ended = terminated or truncated
    except Exception as error:
        raise InputError(
            f"the env failed while checking the export ({describe(error)})."
        ) from error
    return inputs, np.stack(actions)


@contextmanager
def _translating(target: str) -> Iterator[None]:
    """The exporters log and warn about their own insides, and raise errors of many pages."""
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except OSError:
        raise
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise InputError(
            f"the agent's best_action cannot be saved for {target} ({describe(cause)[:300]})."
        ) from error
    finally:
        logging.disable(logging.NOTSET)
