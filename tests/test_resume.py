"""Signals, kills, damage, locks, failures and changed code, on real processes."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess

import psutil
import pytest
import torch
from support import (
    ENVIRONMENT,
    RLRUN,
    command,
    outcome,
    record,
    request_for,
    rows,
    small,
    start,
    train,
    wait_until,
)  # fmt: skip

from rlrun import cli
from rlrun.config.checks import check_task
from rlrun.study.execution import run_study
from rlrun.study.launching import LocalLauncher
from rlrun.study.planning import configure, group_by_start, make_plan

DRIFT = f"{small('ppo')} env=probes:Drift-v0 eval.episodes=2"
SLOW = f"{DRIFT} env.kwargs.delay=0.001 steps=1200 seeds=3 eval.every=500"


def checkpoints(root):
    return sorted(root.glob("**/checkpoint-*.npz"))


def only_folder(root):
    (folder,) = root.glob("outputs/*/*")
    return folder


def logged_rows(root):
    return [each.read_bytes().count(b"\n") for each in root.glob("outputs/*/*/seed-*/episodes.csv")]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train(SLOW, tmp_path_factory.mktemp("unbroken"))


@pytest.fixture(scope="module")
def stopped_once(tmp_path_factory):
    root = tmp_path_factory.mktemp("stopped")
    process = start(f"{SLOW} workers=1 checkpoint.every_seconds=0.2", root)
    wait_until(lambda: len(checkpoints(root)) >= 6)
    process.terminate()
    assert process.wait() == 130
    return root


@pytest.fixture
def stopped(stopped_once, tmp_path):
    shutil.copytree(stopped_once / "outputs", tmp_path / "outputs")
    return only_folder(tmp_path)


def assert_same(folder, unbroken, seeds=range(3)):
    for seed in seeds:
        assert outcome(folder, seed) == outcome(unbroken, seed)
        assert rows(folder, seed, "evals") == rows(unbroken, seed, "evals")
        assert record(folder, seed)["inexact"] == []
    assert not checkpoints(folder)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGKILL"])
def test_a_signal_saves_stops_and_changes_nothing(name, unbroken, tmp_path):
    process = start(f"{SLOW} workers=2", tmp_path)
    wait_until(lambda: sum(count > 2 for count in logged_rows(tmp_path)) == 3)
    workers = psutil.Process(process.pid).children(recursive=True)
    # Ctrl-C reaches the whole process group; the others reach only the parent.
    (os.killpg if name == "SIGINT" else os.kill)(process.pid, getattr(signal, name))
    output = process.communicate(timeout=30)[0]
    wait_until(lambda: all(map(is_gone, workers)), seconds=15)
    assert process.returncode == (-9 if name == "SIGKILL" else 130)
    assert "Traceback" not in output
    folder = only_folder(tmp_path)
    stops = [record(folder, seed) for seed in range(3)]
    assert [each["status"] for each in stops] == ["interrupted"] * 3

    train(f"{SLOW} workers=3", tmp_path / "outputs")
    assert [record(folder, seed)["resumed_at"] for seed in range(3)] == [
        [each["steps"]] for each in stops
    ]
    assert_same(folder, unbroken)


@pytest.mark.parametrize(
    "line",
    [
        "algo=ppo env=Walker2d algo.rollout_steps=256 steps=5k",
        f"{small('sac')} env=Pendulum steps=6k",
        f"{small('per_dqn')} env=CartPole steps=8k",
        "algo=ppo env=BipedalWalker algo.num_envs=2 algo.rollout_steps=128 steps=3k",
    ],
    ids=["ppo-Walker2d", "sac-Pendulum", "per_dqn-CartPole", "ppo-BipedalWalker"],
)
def test_kills_at_random_moments_change_nothing(line, tmp_path):
    line += " seeds=2 eval.episodes=1"
    reference, rng = train(line, tmp_path / "reference"), random.Random(0)
    for workers in (1, 2):
        before = set(checkpoints(tmp_path))
        process = start(f"{line} workers={workers} checkpoint.every_seconds=0.03", tmp_path)
        wait_until(lambda: len(set(checkpoints(tmp_path)) - before) >= 2)  # noqa: B023
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(rng.uniform(0, 0.05))
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    folder = train(line, tmp_path / "outputs")
    assert any(record(folder, seed)["resumed_at"] for seed in range(2))
    assert_same(folder, reference, range(2))


@pytest.mark.parametrize("damage", ["cut", "flipped", "both empty", "rows lost"])
def test_damage_falls_back_to_what_is_sound(damage, stopped, unbroken, capsys):
    older, newer = sorted(checkpoints(stopped / "seed-1"), key=lambda each: int(each.stem[11:]))
    data = newer.read_bytes()
    if damage == "rows lost":
        (stopped / "seed-1/episodes.csv").write_text("step,return,length\n")
    elif damage == "both empty":
        older.write_bytes(b"")
        newer.write_bytes(b"")
    else:
        at = data.index(b"acting_noise.uniforms.values") + 1000
        newer.write_bytes(
            data[:at] + (b"" if damage == "cut" else bytes([data[at] ^ 1]) + data[at + 1 :])
        )
    assert cli.main(["resume", str(stopped)]) == 0
    assert f"{newer.name} cannot be read" in capsys.readouterr().out
    expected = [int(older.stem[11:])] if damage in ("cut", "flipped") else []
    assert record(stopped, 1)["resumed_at"] == expected
    assert_same(stopped, unbroken)


def test_a_failing_write_is_a_clear_error_and_keeps_what_was_there(stopped, unbroken, tmp_path):
    before = {each: each.read_bytes() for each in checkpoints(stopped)}
    result = command(
        f"{SLOW} checkpoint.every_seconds=0.1",
        tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert result.returncode == 1
    assert "cannot write" in result.stderr
    assert "Traceback" not in result.stderr
    assert {each: each.read_bytes() for each in checkpoints(stopped)} == before
    assert_same(train(SLOW, tmp_path / "outputs"), unbroken)


def test_a_duplicate_meets_a_lock_and_other_work_does_not(tmp_path, capsys):
    line = f"{DRIFT} env.kwargs.delay=0.01 steps=1M"
    process = start(line, tmp_path)
    try:
        wait_until(lambda: logged_rows(tmp_path))
        assert cli.main([*line.split(), "device=cpu", f"output_dir={tmp_path}/outputs"]) == 2
        assert "is locked" in capsys.readouterr().err
        assert "running" in command("status", tmp_path).stdout
        assert cli.main([*DRIFT.split(), "steps=64", f"output_dir={tmp_path}/outputs"]) == 0
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    wait_until(lambda: "its process died" in command("status", tmp_path).stdout)


@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        ("reward", "diverged", "the reward is not finite"),
        ("observation", "diverged", "the observation is not finite"),
        ("raise", "failed", "RuntimeError: the motor burnt out"),
        ("crash", "failed", "SIGKILL"),
    ],
)
def test_one_seed_cannot_hurt_another(fault, status, cause, tmp_path, capsys):
    line = f"{DRIFT} steps=600 seeds=3 workers=1"
    healthy = train(line, tmp_path / "healthy")
    folder = train(f"{line} env.kwargs.fault={fault}", tmp_path / "faulty", expect=1)
    assert_same(folder, healthy, seeds=(0, 2))
    victim, printed = record(folder, 1), capsys.readouterr().out
    assert victim["status"] == status
    assert cause in victim["failure"]["cause"]
    assert f"seed 1 {status} at step {victim['failure']['step']}" in printed
    assert "over 2 of 3 seeds" in printed
    assert (victim["random_return"] is not None) == (status == "diverged")
    if fault != "crash":
        played = rows(folder, 1, "episodes")
        assert len(played) >= 12
        assert played == [
            row for row in rows(healthy, 1, "episodes") if int(row["step"]) < victim["steps"]
        ]


@pytest.mark.parametrize(
    "task", ["algo=ppo env=Pendulum", "algo=ppo env=CartPole", "algo=dqn env=CartPole"]
)
def test_a_huge_learning_rate_diverges(task, tmp_path):
    folder = train(f"{task} overlays=false algo.lr=1e6 steps=5k", tmp_path, expect=1)
    assert record(folder, 0)["status"] == "diverged"
    assert record(folder, 0)["failure"]["step"] < 2100


@pytest.mark.parametrize("fault", ["raise", "evaluation"])
def test_a_failed_seed_is_tried_again(fault, tmp_path):
    faulty = f"env.kwargs.fault={fault} env.kwargs.episode=1 env.kwargs.unless={tmp_path}/mended/"
    line = f"{DRIFT} steps=200 seed=1"
    folder = train(f"{line} {faulty}", tmp_path / "outputs", expect=1)
    (tmp_path / "mended").mkdir()
    assert cli.main(["resume", str(folder)]) == 0
    assert record(folder, 1)["failure"] is None
    assert_same(folder, train(line, tmp_path / "healthy"), seeds=[1])


def test_an_env_that_cannot_be_restored_goes_on_and_says_so(tmp_path):
    line = f"{small('ppo')} env=probes:Unseeded-v0 env.kwargs.delay=0.002 steps=800"
    process = start(line, tmp_path)
    wait_until(lambda: any(count > 2 for count in logged_rows(tmp_path)))
    process.terminate()
    process.communicate()
    folder = train(line, tmp_path / "outputs")
    assert "could not be restored exactly" in record(folder, 0)["inexact"][0]
    assert "inexact" in command("status", tmp_path).stdout
    assert "inexact" in command("report outputs", tmp_path).stdout


OWN_ENV = '''"""{doc}"""
import gymnasium, probes
from own_rules import DELAY
gymnasium.register("Own-v0", lambda: probes.Drift(delay=DELAY), max_episode_steps=15)  # {doc}
'''


def test_changed_code_gets_a_fresh_folder_and_resume_must_be_asked(tmp_path):
    (tmp_path / "own.py").write_text(OWN_ENV.format(doc="One"))
    (tmp_path / "own_rules.py").write_text("DELAY = 0.002")
    line = f"{small('ppo')} env=own:Own-v0 steps=800 eval.episodes=1"
    process = start(line, tmp_path)
    wait_until(lambda: any(count > 2 for count in logged_rows(tmp_path)))
    process.terminate()
    process.communicate()
    old = only_folder(tmp_path)
    stopped_at = record(old, 0)

    (tmp_path / "own.py").write_text(OWN_ENV.format(doc="Only words have changed"))
    (tmp_path / "own_rules.py").write_text("DELAY = 0")
    assert "code in own_rules. Starting a fresh folder" in command(line, tmp_path).stdout
    assert len(list(old.parent.iterdir())) == 2
    refused = command(f"resume {old}", tmp_path)
    assert (refused.returncode, "--accept-changes" in refused.stderr) == (2, True)
    assert record(old, 0) == stopped_at
    assert command(f"resume {old} --accept-changes", tmp_path).returncode == 0
    assert record(old, 0)["inexact"] == [
        f"resumed at step {stopped_at['steps']} with a change of code in own_rules"
    ]


def test_a_variant_of_a_stock_env_is_hashed_with_its_module(tmp_path, monkeypatch):
    entry = "gymnasium.envs.classic_control:PendulumEnv"
    (tmp_path / "moon.py").write_text(f"import gymnasium\ngymnasium.register('Moon-v0', '{entry}')")
    monkeypatch.syspath_prepend(tmp_path)
    assert request_for("env=moon:Moon-v0").env.id == "moon:Moon-v0"
    assert "moon" in identity_of("env=moon:Moon-v0").code


def test_a_spawned_worker_gives_the_same_bytes_and_refuses_edited_code(
    tmp_path, monkeypatch, capsys
):
    line = f"{DRIFT} steps=64"
    forked = train(line, tmp_path / "forked")
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)  # which rules out forking
    assert outcome(train(line, tmp_path / "spawned"), 0) == outcome(forked, 0)
    configuration = configuration_for(f"{line} output_dir={tmp_path}/edited")
    configuration.job.code["probes"] = "as it was when the command started"
    assert run_study([configuration], LocalLauncher()) == 1
    assert "probes was edited" in capsys.readouterr().err


def configuration_for(line):
    request = request_for(line)
    return configure(request, check_task(request), "label", "", LocalLauncher().has_gpu)


def identity_of(line):
    return configuration_for(line).identity


def test_the_hash_covers_what_a_run_uses_and_no_more():
    ppo = identity_of("algo=ppo env=Hopper")
    assert ppo == identity_of(
        "algo=ppo env=Hopper seeds=4 workers=1 eval.every=5 checkpoint.every_seconds=1"
    )
    assert ppo != identity_of("algo=ppo env=Hopper env.reward_scale=2")
    used = {"algos.policy_gradient.ppo", "nn.capture.kernels", "ops.returns", "envs.mujoco_tasks"}
    assert {f"rlrun.{name}" for name in used} <= ppo.code.keys()
    assert not [
        name for name in ppo.code if any(each in name for each in ("dqn", "store", "evaluation"))
    ]
    assert ppo.versions.keys() == {"torch", "numpy", "gymnasium", "mujoco"}
    assert "Box2D" in identity_of("env=LunarLander").versions


def test_a_changed_library_version_gets_a_fresh_folder(tmp_path):
    line = f"{DRIFT} steps=64"
    train(line, tmp_path / "outputs")
    (tmp_path / "lib/gymnasium-99.dist-info").mkdir(parents=True)
    (tmp_path / "lib/gymnasium-99.dist-info/METADATA").write_text("Name: gymnasium\nVersion: 99")
    environment = ENVIRONMENT | {"PYTHONPATH": f"{tmp_path}/lib:{ENVIRONMENT['PYTHONPATH']}"}
    result = subprocess.run(
        [RLRUN, *line.split()], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert "-> 99. Starting a fresh folder" in result.stdout


def test_verify_finds_the_first_difference(unbroken, stopped, tmp_path, capsys):
    copy = shutil.copytree(unbroken, tmp_path / "copy")
    assert cli.main(["verify", str(copy)]) == 0
    assert cli.main(["verify", str(stopped)]) == 0
    assert capsys.readouterr().out.count("\nidentical\n") == 2

    lines = (copy / "seed-1/episodes.csv").read_text().splitlines()
    step = int(lines[20].partition(",")[0])
    lines[20] = f"{step},0.5,3"
    (copy / "seed-1/episodes.csv").write_text("\n".join(lines) + "\n")
    (copy / "seed-1/run.json").write_text(
        json.dumps(record(copy, 1) | {"hardware": {"cpu": "other"}})
    )
    assert cli.main(["verify", str(copy / "seed-1"), "--steps", str(step - 1)]) == 0
    assert cli.main(["verify", str(copy / "seed-1"), "--steps", "600"]) == 1
    printed = capsys.readouterr().out
    assert f"first differs at step {step}: episodes.csv has return 0.5" in printed
    assert "cpu other -> " in printed

    shutil.copy(copy / "seed-0/policy.npz", copy / "seed-2/policy.npz")
    assert cli.main(["verify", str(copy / "seed-2")]) == 1
    assert cli.main(["verify", str(copy / "seed-2"), "--steps", "1"]) == 2


def plan_for(line, tmp_path):
    return make_plan([configuration_for(f"{line} output_dir={tmp_path}")])


def test_a_job_too_large_for_memory_is_split_or_refused(tmp_path, capsys):
    images = "algo=dqn env=probes:AnySpace-v0 env.kwargs.image=[84,84] seeds=5 workers=2 steps=1M"
    assert (
        cli.main([*images.split(), "algo.replay_size=1M", "memory_gb=7", f"output_dir={tmp_path}"])
        == 2
    )
    assert "and 7.00 GB is available" in capsys.readouterr().err
    plan = plan_for(f"{images} algo.replay_size=1M memory_gb=8", tmp_path)
    assert (plan.workers, [stack.seeds for stack in plan.stacks]) == (
        1,
        [(seed,) for seed in range(5)],
    )


def test_workers_follow_the_allowed_cores(tmp_path):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert [len(stack.seeds) for stack in plan_for("seeds=10", tmp_path).stacks] == [10]
    finally:
        os.sched_setaffinity(0, allowed)
    assert [len(stack.seeds) for stack in plan_for("seeds=10 workers=3", tmp_path).stacks] == [
        3,
        3,
        4,
    ]


def test_seeds_a_checkpoint_ahead_stay_with_their_stack():
    steps = {0: [300, 200], 1: [200, 100], 2: [250], 3: []}
    assert group_by_start(steps) == {200: (0, 1), 250: (2,), 0: (3,)}
