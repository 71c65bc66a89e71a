"""Hydra's submitit launchers, run through submitit's local executor."""

import shutil
import signal

import psutil
import pytest
from support import command, outcome, record, small, start, train, wait_until

from rlrun import cli
from rlrun.config.composition import Composer
from rlrun.config.launchers import choose_launcher
from rlrun.config.study import read_study
from rlrun.store.run import RunFolder

JOB = f"{small('ppo')} env=probes:Drift-v0 eval.episodes=2 device=cpu"
LOCAL = "hydra/launcher=submitit_local"


def test_jobs_share_an_output_folder_and_stack_their_seeds(tmp_path):
    line = f"-m {JOB} steps=640 seeds=3 env.kwargs.fault=raise,null {LOCAL}"
    result = command(line, tmp_path)
    assert (result.returncode, result.stderr) == (1, "")
    assert "seed 1 failed" in result.stdout and "report.html" in result.stdout
    assert [each.name for each in tmp_path.iterdir()] == ["outputs"]
    here = train(f"{JOB} steps=640 seeds=3 env.kwargs.fault=null", tmp_path / "here")
    (there,) = tmp_path.glob(f"outputs/*/{here.name}")
    assert (record(there, 1)["stack"], outcome(there, 1)) == ([0, 1, 2], outcome(here, 1))


def test_a_preempted_job_saves_and_is_requeued(tmp_path):
    line = f"{JOB} steps=1200 seeds=2 env.kwargs.delay=0.001"
    process = start(f"{line} {LOCAL}", tmp_path)
    logs = "outputs/*/*/seed-1/metrics.csv"
    wait_until(lambda: any(RunFolder(each.parent).logged_steps() for each in tmp_path.glob(logs)))
    (controller,) = psutil.Process(process.pid).children()
    (task,) = controller.children()
    for number in (signal.SIGTERM, signal.SIGUSR2):  # as Slurm sends them
        task.send_signal(number)
    assert process.wait() == 0
    unbroken = train(line, tmp_path / "unbroken")
    (requeued,) = tmp_path.glob(f"outputs/*/{unbroken.name}")
    assert len(record(requeued, 1)["resumed_at"]) == 1
    assert outcome(requeued, 1) == outcome(unbroken, 1)


@pytest.mark.parametrize(
    ("setting", "has_gpu"),
    [
        ("cpus_per_task=4", False),
        ("gpus_per_node=1", True),
        ("gres='gpu:a100:1'", True),
        ("additional_parameters.gpus=1", True),
    ],
)
def test_the_device_follows_what_the_job_asks_for(setting, has_gpu):
    typed = ["hydra/launcher=submitit_slurm", f"hydra.launcher.{setting}"]
    words = read_study(typed, False, []).words("hydra")
    assert choose_launcher(Composer(), words, "outputs").has_gpu() == has_gpu


@pytest.mark.skipif(bool(shutil.which("srun")), reason="needs a machine without Slurm")
def test_slurm_without_slurm_is_refused(tmp_path, capsys):
    assert cli.main(["hydra/launcher=submitit_slurm", f"output_dir={tmp_path}/out"]) == 2
    assert "srun is not found" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
