"""`rlrun.train`, and what type checkers and the hash of the training code see of the package."""

import ast
import importlib
import inspect
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import probes
import pytest
from support import ENVIRONMENT, outcome, record, small, train, wait_until

import rlrun
from rlrun.store.run import RunFolder
from rlrun.study.fingerprint import fingerprint

JOB = f"{small('ppo')} eval.episodes=2 device=cpu"
SCRIPT = f"""\
import threading, torch, rlrun
torch.set_num_threads(4)
torch.rand(300, 300) @ torch.rand(300, 300)

def work():
    results = rlrun.train({JOB!r}, {{"algo.lr": 1e-3}}, env="CartPole", steps=200, seed=3)
    print("RESULT", results.path, results.runs.seed.tolist(), results.runs.score.item())

threading.Thread(target=work).start()
"""


def test_a_thread_of_a_script_without_a_main_guard_gets_the_bytes_of_the_command(tmp_path):
    line = f"{JOB} algo.lr=1e-3 env=CartPole steps=200"
    expected = train(f"{line} seed=3", tmp_path / "command")
    train(f"{line} seed=5", tmp_path / "outputs")  # which the results must leave out
    (tmp_path / "script.py").write_text(SCRIPT)
    threaded = {key: value for key, value in ENVIRONMENT.items() if "_NUM_THREADS" not in key}
    result = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, env=threaded, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    folder = Path("outputs/CartPole-v1", expected.name)
    assert result.stdout.count("ppo on CartPole-v1") == 1
    assert result.stdout.endswith(f"RESULT {folder} [3] {record(expected, 3)['score']}\n")
    assert outcome(tmp_path / folder, 3) == outcome(expected, 3)


def test_a_list_is_a_sweep_and_a_diverged_seed_warns(tmp_path, capsys):
    with pytest.warns(RuntimeWarning, match="seed 1 diverged .* the reward is not finite"):
        results = rlrun.train(
            JOB,
            env={"id": "Own", "entry_point": probes.Drift, "max_episode_steps": np.int64(5)},
            reward_norm=["none", "sign"],
            seeds=range(2),
            steps=128,
            output_dir=tmp_path / "my runs",
            quiet=True,
            **{"env.kwargs": {"fault": "reward", "episode": 3}},
        )
    found = results.runs[["env", "reward_norm", "seed", "status"]].to_numpy().tolist()
    assert found == [
        ["Own", norm, *run]
        for norm in ("none", "sign")
        for run in enumerate(["finished", "diverged"])
    ]
    assert results.episodes["length"].max() == 5
    assert (results.path / "report.html").exists()
    assert capsys.readouterr().out == ""


def test_a_failed_seed_raises_and_keeps_the_others(tmp_path):
    line = f"{JOB} env=probes:Drift-v0 env.kwargs.fault=raise env.kwargs.episode=1 steps=64"
    with pytest.raises(rlrun.TrainingError, match=r"seed 1 failed .* motor burnt out") as raised:
        rlrun.train(line, seeds=2, output_dir=tmp_path)
    assert raised.value.results.runs["status"].tolist() == ["finished", "failed"]


def test_an_interrupt_saves_before_it_reaches_the_caller(tmp_path):
    line = f"{JOB} env=probes:Drift-v0 env.kwargs.delay=0.002 steps=1M"
    process = subprocess.Popen(
        [sys.executable, "-c", f"import rlrun; rlrun.train({line!r})"],
        cwd=tmp_path,
        env=ENVIRONMENT,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    logs = "outputs/*/*/seed-0/metrics.csv"
    try:
        wait_until(lambda: any(RunFolder(log.parent).logged_steps() for log in tmp_path.glob(logs)))
    finally:
        process.send_signal(signal.SIGINT)
    assert process.communicate()[1].endswith(b"KeyboardInterrupt\n")
    (folder,) = tmp_path.glob("outputs/*/*")
    assert record(folder, 0)["status"] == "interrupted"
    assert RunFolder(folder / "seed-0").checkpoint_steps() == [record(folder, 0)["steps"]]


IN_A_NOTEBOOK = type("Maze", (probes.Drift,), {"__module__": "__main__"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["seed=1", {"seeds": 3}], r"^give either seed or seeds, not both\.$"),
        ([{"env": "Here-v0"}], "registered in this process only"),
        ([{"env": IN_A_NOTEBOOK}], "Maze cannot be imported by name.*%%writefile"),
        (["algo.agent=__main__:Mine"], "cannot be imported by name.*%%writefile"),
        ([{"env.wrappers": [lambda env: env]}], "<lambda> cannot be imported"),
        ([{"env": probes.Drift()}], "an instance of Drift.*give its class"),
        (["report outputs"], "takes settings"),
        (["algo='ppo"], "no closing quotation"),
        ([["algo=ppo"]], "neither a command line nor"),
    ],
)
def test_bad_input_raises_one_line(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(gym.registry, "Here-v0", gym.envs.registration.EnvSpec("Here-v0"))
    with pytest.raises(rlrun.InputError, match=message):
        rlrun.train(*arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("package", ["rlrun", "rlrun.testing"])
def test_type_checkers_see_what_the_package_offers(package):
    module = importlib.import_module(package)
    stub = ast.parse(Path(module.__file__).with_suffix(".pyi").read_text())
    declared = {each.names[0].asname: each.module for each in stub.body}
    offered = {name: inspect.getmodule(getattr(module, name)).__name__ for name in module.__all__}
    assert declared == offered


def test_the_hash_of_the_training_code_leaves_out_the_api_and_the_suite():
    hashed = fingerprint(["rlrun.training.trainer", "rlrun.testing.probes"])[0]
    layers = {name.split(".")[1] for name in hashed if "." in name}
    assert "rlrun" in hashed
    assert layers.isdisjoint({"api", "analysis", "policies", "config", "study"})
