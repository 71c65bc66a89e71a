"""wandb, through its real client: offline files are read back, and online runs stay on loopback."""

import json
import os
import shutil
import signal
import socket
import statistics
from pathlib import Path

import pytest
import yaml
from support import outcome, record, rows, small, start, train, wait_until
from wandb_support import Service, offline_runs

from rlrun import cli
from rlrun.config.catalog import SWEEPS_DIR
from rlrun.store.run import RunFolder
from rlrun.tracking.history import history

KEY = "5ec2e7" + "0" * 34
JOB = f"{small('ppo')} env=probes:Drift-v0 eval.episodes=2 device=cpu"


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    """No account of this machine is used, and the only address is a closed loopback port."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{unused.getsockname()[1]}")
    for name in ("WANDB_MODE", "WANDB_API_KEY", "NETRC", "WANDB_IDENTITY_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("WANDB_CONFIG_DIR", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def service(monkeypatch, _own_home):
    with Service() as server:
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", KEY)
        yield server
        server.shutdown()


def run(line):
    return cli.main(line.split())


def assert_whole(sent, folder, seed):
    """The history holds each logged row of the folder once."""
    steps = [each["env_steps"] for each in sent]
    assert steps == sorted(set(steps))
    episodes = [float(each["return"]) for each in rows(folder, seed, "episodes")]
    windows = [each for each in sent if "train/return" in each]
    assert sum(each["train/episodes"] for each in windows) == len(episodes)
    total = sum(each["train/return"] * each["train/episodes"] for each in windows)
    assert total == pytest.approx(sum(episodes))
    entropies = {each["env_steps"]: each.get("metrics/entropy") for each in sent}
    logged = {int(each["step"]): float(each["entropy"]) for each in rows(folder, seed, "metrics")}
    assert {step: each for step, each in entropies.items() if each is not None} == logged


def test_history_by_hand(tmp_path):
    folder = RunFolder(tmp_path)
    folder.episodes.write(("step", "return", "length"), [(3, 1, 3), (10, 4, 7), (11, 9, 1)])
    folder.evals.write(("step", "episode", "return", "length"), [(10, 0, 2, 5), (10, 1, 4, 7)])
    folder.metrics.write(("step", "seconds", "loss"), [(8, 0.5, None), (10, 1, 0.25)])
    assert [row for _, row in history(folder, budget=5000, last_step=12)] == [
        {"env_steps": 8, "metrics/seconds": 0.5},
        {
            "env_steps": 10, "metrics/seconds": 1, "metrics/loss": 0.25,
            "train/episodes": 2, "train/return": 2.5, "train/length": 5,
            "eval/episodes": 2, "eval/return": 3, "eval/length": 6,
        },
        {"env_steps": 12, "train/episodes": 1, "train/return": 9, "train/length": 1},
    ]  # fmt: skip


def test_two_rates_and_three_seeds_are_six_runs_in_two_groups(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    monkeypatch.setenv("WANDB_TAGS", "from-env")
    monkeypatch.setenv("WANDB_ENTITY", "lab")
    monkeypatch.setenv("WANDB_RUN_ID", "left-over")
    line = f"-m {JOB} algo.lr=0.1,0.01 seeds=3 steps=2k wandb=offline wandb.project=p wandb.tags=a"
    assert run(line) == 0
    runs = offline_runs(tmp_path)
    assert len({each.head["run_id"] for each in runs}) == len(runs) == 6
    groups = {(each.head["run_group"], each.config["algo"]["lr"]) for each in runs}
    assert len(groups) == len({name for name, _ in groups}) == 2
    for each in runs:
        seed, head = each.config["seed"], each.head
        (folder,) = tmp_path.glob(f"outputs/*/*{head['run_group'][-10:]}")
        assert f"lr={each.config['algo']['lr']}" in each.name and each.name.endswith(f"seed {seed}")
        assert (head["project"], head["entity"], head["tags"]) == ("p", "lab", ["a", "from-env"])
        assert any(metric.get("step_metric") == "env_steps" for metric in each.metrics)
        assert (each.summary["score"], each.exit_code) == (record(folder, seed)["score"], 0)
        assert_whole(each.history, folder, seed)
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and KEY.encode() in f.read_bytes()]
    assert {each.name for each in tmp_path.iterdir()} <= {"outputs", "home"}

    plain = train(f"{JOB} algo.lr=0.1 seeds=3 steps=2k", tmp_path / "plain")
    (logged,) = tmp_path.glob(f"outputs/*/{plain.name}")
    assert outcome(plain, 2) == outcome(logged, 2)


def test_failures_are_marked_and_stop_no_other_job(tmp_path, capsys):
    faults = "env.kwargs.fault=null,raise,reward,crash env.kwargs.victim=0"
    assert run(f"-m {JOB} {faults} steps=1k wandb=offline") == 1
    assert "the motor burnt out" in capsys.readouterr().out
    states = {
        each.config["env"]["kwargs"]["fault"]: (each.summary["status"], each.exit_code)
        for each in offline_runs(tmp_path)
    }
    assert states == {
        None: ("finished", 0), "raise": ("failed", 1), "reward": ("diverged", 1),
        "crash": ("failed", 1),
    }  # fmt: skip


def test_sync_twice_makes_no_duplicates(tmp_path, monkeypatch, capsys):
    folder = train(f"{JOB} seeds=2 steps=1k", tmp_path / "outputs")
    assert f"rlrun sync {folder}" in capsys.readouterr().out
    assert not offline_runs(tmp_path)
    monkeypatch.setenv("WANDB_MODE", "offline")
    assert (run("sync outputs"), run(f"sync {folder}/seed-1")) == (0, 0)
    assert capsys.readouterr().out.splitlines() == [
        "wandb runs: 2 written offline.",
        "wandb runs: 1 already up to date.",
    ]
    assert [each.config["seed"] for each in offline_runs(tmp_path)] == [0, 1]


def crash_after_a_checkpoint(mode, cwd):
    """Kill all but wandb's process, and go back a checkpoint, so that wandb is ahead of it."""
    line = f"{JOB} steps=2500 env.kwargs.delay=0.001 checkpoint.every_seconds=0.3 wandb={mode}"
    process = start(line, cwd, env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)})
    wait_until(lambda: len(list(cwd.glob("outputs/*/*/*/checkpoint-*"))) > 1)
    seed = RunFolder(next(cwd.glob("outputs/*/*/seed-0")))
    wait_until(lambda: seed.read_record().steps == seed.checkpoint_steps()[0])
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()  # returns once wandb's process has let go of the pipe too
    seed.remove_checkpoints(after=seed.checkpoint_steps()[-1])
    return seed.path.parent


def test_an_offline_run_loses_no_row_in_a_crash(tmp_path):
    folder = crash_after_a_checkpoint("offline", tmp_path)
    (killed,) = offline_runs(tmp_path)
    assert (killed.summary["status"], killed.exit_code) == ("interrupted", 255)
    assert run("resume outputs") == 0
    (resumed,) = offline_runs(tmp_path)
    assert (resumed.head["run_id"], resumed.exit_code) == (killed.head["run_id"], 0)
    assert_whole(resumed.history, folder, 0)


def test_an_online_run_loses_no_row_and_repeats_none(tmp_path, service):
    folder = crash_after_a_checkpoint("online", tmp_path)
    (run_id,) = service.runs
    assert service.runs[run_id]["exit_code"] == 255

    requests, settings = service.requests, folder / "config.yaml"
    settings.write_text(settings.read_text().replace("mode: 'off'", "mode: online"))
    assert "mode: online" in settings.read_text()
    assert run("resume outputs") == 0
    assert service.requests == requests  # a folder alone never asks for anything to be sent
    assert service.history(run_id)[-1]["env_steps"] > record(folder, 0)["resumed_at"][0]
    assert run("sync outputs") == 0
    assert_whole(service.history(run_id), folder, 0)

    shutil.rmtree(folder / "wandb")  # as on another machine: only the server knows what it has
    assert run("sync outputs") == 0
    assert ([*service.runs], service.runs[run_id]["exit_code"]) == ([run_id], 0)
    assert_whole(service.history(run_id), folder, 0)
    summary = json.loads(service.runs[run_id]["wandb-summary.json"][-1])
    assert (summary["score"], summary["status"]) == (record(folder, 0)["score"], "finished")


def test_nothing_is_sent_unless_rlrun_is_asked(service, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "online")
    assert run(f"{JOB} steps=64") == run(f"{JOB} steps=96 wandb=offline") == 0
    monkeypatch.setenv("WANDB_MODE", "offline")
    assert run(f"{JOB} steps=128 wandb=online") == 0
    assert (service.requests, len(offline_runs("outputs"))) == (0, 2)


def test_a_later_command_keeps_where_the_runs_went(monkeypatch):
    with monkeypatch.context() as first:
        first.setenv("WANDB_PROJECT", "walker")
        assert run(f"{JOB} steps=64 wandb=offline") == 0
    assert run(f"{JOB} steps=64 seeds=2") == run("sync outputs wandb=offline") == 0
    assert [each.head["project"] for each in offline_runs("outputs")] == ["walker"] * 2


def test_a_missing_key_is_refused_before_training(tmp_path, capsys):
    assert run(f"{JOB} steps=64 wandb=online") == 2
    (printed,) = capsys.readouterr().err.splitlines()
    assert "WANDB_API_KEY" in printed
    assert not (tmp_path / "outputs").exists()


def test_an_unreachable_server_harms_no_training(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "2")
    folder = train(f"{JOB} steps=1k seeds=3 wandb=online", tmp_path / "outputs")
    printed = capsys.readouterr().out
    assert "3 not sent" in printed and "rlrun sync" in printed
    assert record(folder, 2)["status"] == "finished"
    assert run("sync outputs") == 1


def test_an_agents_trial_gets_the_mean_over_its_seeds(tmp_path, monkeypatch):
    sweep = yaml.safe_load((SWEEPS_DIR / "wandb_agent.yaml").read_text())
    drawn = {"algo.lr": 1e-4, "algo.epochs": 4, "algo.kl_stop": None}
    assert drawn.keys() == sweep["parameters"].keys()
    parameters = tmp_path / "drawn.yaml"
    parameters.write_text(yaml.safe_dump({key: {"value": each} for key, each in drawn.items()}))
    agents = {"RUN_ID": "trial1", "SWEEP_ID": "sweep1", "SWEEP_PARAM_PATH": parameters}
    for name, value in (agents | {"MODE": "offline"}).items():
        monkeypatch.setenv(f"WANDB_{name}", str(value))
    words = [*sweep["command"][2:-1], *(f"{key}={each}" for key, each in drawn.items())]
    folder = train(" ".join([*words, "steps=64 algo.rollout_steps=64"]), tmp_path / "outputs")

    trial, *seeds = offline_runs(tmp_path)
    assert (trial.head["run_id"], trial.head["sweep_id"]) == ("trial1", "sweep1")
    assert trial.config["algo.epochs"] == 4
    assert [each.head.get("sweep_id") for each in seeds] == [None] * 5
    mean = statistics.fmean(record(folder, seed)["score"] for seed in range(100, 105))
    assert trial.summary[sweep["metric"]["name"]] == pytest.approx(mean)
