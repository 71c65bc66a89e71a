"""examples/ works, and the tutorial shows it as it is."""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import ENVIRONMENT, RLRUN, record, train

import rlrun
from rlrun.replay.uniform import Sample
from rlrun.testing.bench import Bench

TOP = Path(__file__).parent.parent
EXAMPLES = TOP / "examples"
TUTORIAL = (TOP / "docs/tutorial.md").read_text()
FILES = dict(re.findall(r"`([\w/.]+)`:\n\n```(?:python|yaml)\n(.*?)```", TUTORIAL, re.DOTALL))

sys.path.append(str(EXAMPLES))
import test_munchausen  # noqa: E402


class TestTheExample(test_munchausen.TestMunchausen):
    config_dir = EXAMPLES / "conf"


def test_the_tutorial_shows_each_example_as_it_is():
    files = [*EXAMPLES.glob("*.py"), *EXAMPLES.glob("conf/*/*")]
    assert {str(each.relative_to(EXAMPLES)): each.read_text() for each in files} == FILES
    assert len(FILES["munchausen.py"].splitlines()) < 80


def test_the_target_is_the_papers():
    line = "algo=munchausen algo.value.hidden=[] algo.temperature=2 algo.bonus_limit=2.5"
    trainer = Bench(EXAMPLES / "conf").trainer(f"{line} env=probes:Constant-v0")
    agent, log = trainer.learner.agent, math.log
    for network in (agent.q, agent.target.network):  # Q(0) = (0, 2 ln 3), and Q(1) = 1 + Q(0)
        weight, bias = (each.detach() for each in network.parameters())
        weight.fill_(1)
        bias.copy_(torch.tensor([0, 2 * log(3)]))
    zeros, action = torch.zeros(1, 2, 1), torch.tensor([[[0.0], [1.0]]])
    batch = Sample(zeros, action, torch.ones(1, 2), torch.full((1, 2), 0.5), zeros + 1)
    # The policy is (1/4, 3/4), so the soft value of the next state is 1 + 2 ln 4.
    plain = 1 + 0.5 * (1 + 2 * log(4))
    errors = [0 - (plain + 0.9 * -2.5), 2 * log(3) - (plain + 0.9 * 2 * log(3 / 4))]
    assert agent.loss(batch)[1][0].tolist() == pytest.approx(errors, abs=1e-5)


@pytest.mark.slow
def test_the_algorithm_learns_the_env(tmp_path):
    folder = train(f"--config-dir {EXAMPLES}/conf algo=munchausen env=Puck", tmp_path)
    # A puck that is left alone returns -77 on average: 100 steps at a mean distance of 0.77.
    assert record(folder, 0)["score"] > -30


@pytest.mark.slow
def test_the_tutorial_can_be_followed_in_an_empty_folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    path = os.pathsep.join([os.path.dirname(RLRUN), os.environ["PATH"]])
    commands = "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL))
    *_, check = re.findall(r"```python\n(.*?)```", TUTORIAL, re.DOTALL)
    for line in (["bash", "-ec", commands], [sys.executable, "-c", check]):
        subprocess.run(line, cwd=tmp_path, env=ENVIRONMENT | {"PATH": path}, check=True)
    assert rlrun.load(tmp_path / "outputs").runs.groupby("algo")["score"].median().min() > -10
