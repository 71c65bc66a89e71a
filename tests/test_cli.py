"""The command line: composition, checks and what is printed."""

import os
import pty
import subprocess
import sys

import pytest
import torch
import yaml
from support import (
    ALGORITHMS,
    ENVIRONMENT,
    RLRUN,
    command,
    outcome,
    record,
    request_for,
    small,
    train,
)

from rlrun import cli
from rlrun.config.catalog import CONF_DIR, GROUPS, description, options
from rlrun.config.checks import check_task, read_request
from rlrun.config.composition import Composer
from rlrun.config.overrides import expand, parse

TINY = f"{small('ppo')} steps=64 eval.episodes=1"


def compose(line, *folders):
    return Composer(folders).compose([parse(word) for word in line.split()])


def requests(line, multirun=False):
    composer = Composer()
    return [read_request(composer.compose(each).values) for each in expand(line.split(), multirun)]


@pytest.mark.parametrize("multirun", [False, True])
@pytest.mark.parametrize(
    ("line", "seeds"),
    [
        ("", (0,)), ("seeds=3", (0, 1, 2)), ("seed=3", (3,)), ("seeds=[3]", (3,)),
        ("seeds=[7,3]", (3, 7)), ("seeds=3,7", (3, 7)), ("seed=0,1,2", (0, 1, 2)),
        ("seeds=range(100,102)", (100, 101)),
    ],
)  # fmt: skip
def test_forms_of_seeds(line, seeds, multirun):
    assert [each.seeds for each in requests(line, multirun)] == [seeds]


@pytest.mark.parametrize("steps", ["1e6", "1M", "1000k", "1_000_000", "1.0m", "1000000"])
def test_forms_of_steps(steps):
    assert requests(f"steps={steps}")[0].steps == 1_000_000


@pytest.mark.parametrize("env", ["halfcheetah", "HalfCheetah-v5", "HALFCHEETAH-V5"])
def test_env_aliases_compose_alike(env):
    assert compose(f"env={env}").overlays == ["ppo/HalfCheetah"]
    assert requests(f"env={env}") == requests("env=HalfCheetah")


def test_an_id_without_a_file_works():
    assert check_task(requests("env=FrozenLake8x8-v1")[0]).spaces.obs_size == 64


def test_every_shipped_file_composes():
    composer = Composer()

    def compose(line):
        return composer.compose([parse(word) for word in line.split()])

    for group in GROUPS:
        for name, file in options(group).items():
            assert description(file)
            assert read_request(compose(f"{group}={name}").values)
    overlays = sorted((CONF_DIR / "tuned").glob("*/*.yaml"))
    assert overlays
    families = {"mujoco": "Reacher", "toy_text": "Blackjack", "classic_control": "Acrobot"}
    families |= {"box2d": "LunarLander", "atari": "ALE/Pong-v5", "minatar": "MinAtar/Breakout-v1"}
    for file in overlays:  # a misnamed overlay would never be picked
        if not file.stem.startswith("_"):
            composed = compose(f"algo={file.parent.name} env={families.get(file.stem, file.stem)}")
            assert f"{file.parent.name}/{file.stem}" in composed.overlays
            check_task(read_request(composed.values))


@pytest.mark.parametrize(
    ("preset", "base", "env", "differences"),
    [
        ("double_dqn", "dqn", "CartPole", {"double"}),
        ("dueling_dqn", "dqn", "MountainCar", {"dueling"}),
        ("per_dqn", "dqn", "Taxi", {"prioritized"}),
        ("npg", "trpo", "Swimmer", {"backtracks"}),
    ],
)
def test_presets_get_the_overlays_of_their_base(preset, base, env, differences):
    ours, theirs = compose(f"algo={preset} env={env}"), compose(f"algo={base} env={env}")
    assert ours.overlays == theirs.overlays != []
    differing = {
        key for key, value in ours.values["algo"].items() if theirs.values["algo"][key] != value
    }
    assert differing == {"name", *differences}


def test_the_order_of_composition(tmp_path):
    files = {
        "algo/mine.yaml": "defaults: [ppo, _self_]\nlr: 0.1\nepochs: 1\nclip: 0.1\ngamma: 0.1",
        "tuned/ppo/mujoco.yaml": "\ufeff# @package _global_\r\n"
        "algo: {epochs: 2, clip: 0.2, gamma: 0.2}",
        "exp.yaml": "defaults: [config, _self_]\nalgo: {clip: 0.5}",
        "tuned/ppo/ant-v5.yaml": "defaults: [{override /reward_norm: sign}]\n"
        "algo: {clip: 0.3, gamma: 0.3}\nobs_norm: {clip: 3}",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    def settings(line):
        found = read_request(compose(f"algo=mine env=Ant {line}", tmp_path).values)
        algo = found.algo
        return (
            algo.name,
            algo.lr,
            algo.epochs,
            algo.clip,
            algo.gamma,
            found.reward_norm.kind,
            found.obs_norm.clip,
        )

    assert settings("algo.gamma=0.4") == ("mine", 0.1, 2, 0.3, 0.4, "sign", 3)
    assert settings("reward_norm=none obs_norm=running")[5:] == ("none", 10)
    assert Composer([tmp_path], "exp").compose([parse("env=Ant")]).values["algo"]["clip"] == 0.5
    assert settings("overlays=false") == ("mine", 0.1, 1, 0.1, 0.1, "return", 10)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("algo.lrr=1", "unknown setting 'algo.lrr'. Did you mean algo.lr?"),
        ("+algo.lrr=1", "Did you mean algo.lr?"),
        ("++algo.policy.hiden=[3]", "Did you mean algo.policy.hidden?"),
        ("lr=1e-4", "Did you mean algo.lr?"),
        ("alg=ppo", "Did you mean algo?"),
        ("evals.episodes=3", "Did you mean eval.episodes?"),
        ("algo=ppoo", "Did you mean ppo?"),
        ("reward_norm=retrun", "Did you mean return?"),
        ("env=Walker", "Did you mean Walker2d?"),
        ("env=CartPole-v9", "Did you mean CartPole-v1?"),
        ("env=no_such_package:Thing-v0", "No module named 'no_such_package'"),
        ("env.kwargs.wings=2", "wings"),
        ("env.wrappers=[ClipRewrd]", "Did you mean ClipReward?"),
        ("algo.gamma=1.5", "algo.gamma=1.5: should be less than or equal to 1"),
        ("algo.lr=-1", "algo.lr=-1: should be greater than 0"),
        ("algo.lr=nan", "finite"),
        ("algo.lr=true", "should be a number"),
        ("algo.objective=clp", "Did you mean clip?"),
        ("algo.policy.hidden=[0]", "algo.policy.hidden"),
        ("algo=per_dqn algo.replay=false", "needs replay=true"),
        ("seeds=[1,2,1]", "1 is a duplicate"),
        ("seeds=0", "seed=N is one seed"),
        ("seeds=1e9", "10000"),
        ("seeds=range(0,1000000000)", "limit"),
        ("seed=-1", "seed=-1"),
        ("seed=1 seeds=3", "not both"),
        ("steps=1.5", "whole number"),
        ("steps=100", "too small for one update"),
        ("algo=dqn steps=500", "too small for one update"),
        ("workers=0", "or auto"),
        ("algo=ppo,trpo", "add -m"),
        ("-m algo=ppo,td3 env=CartPole", "algo=td3 cannot"),
        ("algo = ppo", "unknown command"),
        ("algo=ppo seeds 3", "key=value"),
        ("algo.lr=[", "cannot read"),
        ("algo.lr=${nowhere}", "nowhere"),
        ("~algo.lr", "algo.lr has no value"),
        ("--seeds 3", "unrecognized"),
        ("--config-dir nowhere", "does not exist"),
        ("hydra.run.dir=x", "output_dir"),
        ("stauts", "Did you mean status?"),
        ("resume nowhere", "not a folder"),
        ("verify .", "no runs"),
        ("verify . --steps 0", "at least 1"),
        ("output_dir=/dev/null/x", "cannot write"),
        ("algo.policy.hidden=[1M,1M]", "GB"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(line, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert cli.main(line.split()) == 2
    (printed,) = capsys.readouterr().err.splitlines()
    assert message in printed
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_is_refused(tmp_path, capsys):
    assert cli.main(["device=cuda", f"output_dir={tmp_path}"]) == 2
    assert "no CUDA device" in capsys.readouterr().err


def test_a_missing_extra_gets_its_install_command(tmp_path):
    (tmp_path / "Box2D.py").write_text("raise ImportError")
    result = subprocess.run(
        [RLRUN, "env=LunarLander"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, 'pip install "gymnasium[box2d]"' in result.stderr) == (2, True)


@pytest.mark.parametrize("argument", ["--help", "list"])
def test_help_and_list_import_nothing_heavy(argument):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", RLRUN, argument], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "rlrun.cli" in imported
    assert imported.isdisjoint({"torch", "numpy", "hydra", "gymnasium", "wandb"})
    assert all(
        name in result.stdout for name in (ALGORITHMS if argument == "list" else cli.COMMANDS)
    )


def test_hydra_flags(tmp_path):
    shown = yaml.safe_load(command("env=hopper --cfg job algo.lr=0.5", tmp_path).stdout)
    assert (shown["env"]["id"], shown["algo"]["lr"], shown["steps"]) == ("Hopper-v5", 0.5, "1M")
    assert "hydra_bash_completion" in command("-sc install=bash", tmp_path).stdout
    for typed, expected in [
        ("rlrun env=Wal", "env=Walker2d"),
        ("rlrun algo=dqn algo.dou", "algo.double="),
    ]:
        completions = subprocess.run(
            [RLRUN, "-sc", "query=bash"],
            env=ENVIRONMENT | {"COMP_LINE": typed},
            capture_output=True,
            text=True,
        )
        assert completions.stdout.split() == [expected]
    assert not list(tmp_path.iterdir())


def test_a_sweep_writes_the_documented_folders_and_nothing_else(tmp_path):
    result = command(f"{TINY} -m env=HalfCheetah,CartPole seeds=3,7 overlays=false", tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert [each.name for each in tmp_path.iterdir()] == ["outputs"]
    for env in ("HalfCheetah-v5", "CartPole-v1"):
        (folder,) = (tmp_path / "outputs" / env).iterdir()
        assert folder.name in result.stdout
        files = {each.name for each in (folder / "seed-7").glob("[!.]*")}
        assert files == {"run.json", "episodes.csv", "evals.csv", "metrics.csv", "policy.npz"}
        assert record(folder, 3).keys() >= {
            "format", "status", "seed", "steps", "seconds", "weights_sha256", "command",
            "versions", "hardware", "git_commit",
        }  # fmt: skip
        assert ("mujoco" in record(folder, 3)["versions"]) == (env == "HalfCheetah-v5")
    assert "\x1b" not in result.stdout


def test_folders_are_named_by_what_changed(tmp_path):
    folder = train(
        "overlays=false steps=3k reward_norm=none algo.lr=1e-4 algo.clip=0.2 eval.episodes=1",
        tmp_path,
    )
    assert folder.name[:-11] == "ppo-lr=0.0001,reward_norm=none,steps=3k"


def test_a_stored_config_runs_again(tmp_path):
    first = train(f"{TINY} env=HalfCheetah", tmp_path / "first")
    second = train(f"--config-dir {first}", tmp_path / "second")
    assert (first.name[-10:], outcome(first, 0)) == (second.name[-10:], outcome(second, 0))


def test_an_output_folder_may_have_any_name(tmp_path):
    odd = tmp_path / "my runs, (é) [2]"
    assert cli.main([*TINY.split(), f"output_dir={odd}"]) == 0
    assert len(list(odd.glob("*/*/seed-0/run.json"))) == 1


def test_a_terminal_gets_live_progress(tmp_path):
    screen, terminal = pty.openpty()
    line = f"{small('ppo')} env=probes:Drift-v0 env.kwargs.delay=0.003 steps=500 eval.episodes=0"
    environment = ENVIRONMENT | {"TERM": "xterm", "COLUMNS": "100"}
    process = subprocess.Popen(
        [RLRUN, *line.split()], cwd=tmp_path, env=environment, stdout=terminal
    )
    os.close(terminal)
    shown = b""
    while b"Results" not in shown:
        shown += os.read(screen, 4096)
    assert process.wait() == 0
    assert all(each in shown for each in (b"\x1b[", b"0/1 seeds", b"steps/s", b"return", b"left"))


def test_default_budgets_come_from_the_task():
    assert (request_for("env=Walker2d").steps, request_for("env=CartPole").steps) == (
        10**6,
        200_000,
    )
