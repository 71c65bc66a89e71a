"""examples/ works, and the tutorial shows it as it is."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ENVIRONMENT, RLRUN, record, train

import rlrun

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
