"""`rlrun tune`, on tasks where the answer is known."""

import json
import os
import signal
import statistics
from pathlib import Path

import pytest
import yaml
from support import outcome, record, small, start, wait_until

from rlrun import cli

JOB = f"{small('ppo')} steps=640 eval.episodes=20 device=cpu tune.seeds=2 tune.final_seeds=5"
RATES = (
    "env: probes:Match-v0\nalgo.lr: 1e-7\nsearch:\n  algo.lr: {low: 1e-4, high: 1e-1, log: true}"
)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    return cli.main(line.split())


def trials_in(output_dir):
    (folder,) = Path(output_dir).glob("sweeps/*")
    return folder, json.loads((folder / "trials.json").read_text())


def test_a_search_finds_the_winner_and_survives_a_kill(tmp_path, capsys):
    Path("rates.yaml").write_text(RATES)
    line = f"tune rates.yaml {JOB} tune.trials=8 tune.finalists=1"
    assert run(line) == 0
    assert "Winner: trial-" in capsys.readouterr().out
    folder, trials = trials_in("outputs")
    pruned = [each for each in trials if each["state"] == "pruned"]
    assert pruned and all(record(folder / each["folder"], 100)["steps"] <= 320 for each in pruned)
    assert not list(folder.rglob("checkpoint-*"))

    assert yaml.safe_load((folder / "winner.yaml").read_text())["algo.lr"] > 1e-5
    report = json.loads((folder / "report.json").read_text())
    assert [[seed["seed"] for seed in each["seeds"]] for each in report["groups"]] == [
        [*range(5)]
    ] * 2
    assert run(f"sweep={folder}/winner.yaml seeds=5 --dry-run") == 0
    assert "5 already done" in capsys.readouterr().out
    assert run("report outputs --json") == 0  # the seeds that chose the winner stay out of it
    assert [each["n"] for each in json.loads(capsys.readouterr().out)["groups"]] == [5, 5]

    process = start(f"{line} output_dir=killed workers=1", tmp_path)
    wait_until(lambda: len(list(tmp_path.glob("killed/sweeps/*/trials/*/*/seed-100/run.json"))) > 5)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    finished = {each: each.stat().st_mtime_ns for each in Path("killed").rglob("policy.npz")}
    assert finished and run(f"{line} output_dir=killed") == 0
    assert trials_in("killed")[1] == trials
    assert finished == {each: each.stat().st_mtime_ns for each in finished}


def test_a_setting_without_effect_has_no_winner(capsys):
    """The wrapper has state that a resume cannot restore, and pruning must not bend the trials."""
    Path("idle.yaml").write_text(
        "env: probes:Drift-v0\nenv.wrappers: [NormalizeObservation]\n"
        "search: {algo.kl_target: {low: 0.1, high: 1}}"
    )
    assert run(f"tune sweep=idle.yaml {JOB} tune.trials=3 tune.finalists=1") == 0
    assert "No winner" in capsys.readouterr().out
    folder, trials = trials_in("outputs")
    assert not (folder / "winner.yaml").exists()

    (best,) = folder.glob("trial-*.yaml")
    assert run(f"sweep={best} seeds=[100,101] output_dir=again") == 0
    (again,) = Path("again").glob("probes*/*")
    score = statistics.fmean(record(again, seed)["score"] for seed in (100, 101))
    trial = trials[int(best.stem.removeprefix("trial-"))]
    assert (score, outcome(again, 100)) == (trial["score"], outcome(folder / trial["folder"], 100))


@pytest.mark.parametrize(
    ("search", "line", "message"),
    [
        ("{}", "", "nothing to search"),
        ("{algo.lrr: [1, 2]}", "", "Did you mean algo.lr?"),
        ("{algo.lr: 3}", "", "should be a list, or a range"),
        ("{algo.lr: {low: 1, hi: 3}}", "", "should be a list, or a range"),
        ("{algo.lr: {low: 0.1, high: 0.01}}", "", "low should be below high"),
        ("{algo.lr: {low: 0.0, high: 0.1, log: true}}", "", "search.algo.lr"),
        ("{algo.gamma: {low: 0, high: 1}}", "", "0.0 for all between"),
        ("{algo.gamma: {low: 0.9, high: 1.5}}", "", "algo.gamma=1.5"),
        ("{env: [Hopper, Ant]}", "", "cannot be searched"),
        ("{algo.lr: [1, 2]}", "env=Hopper,Ant", "one configuration"),
        ("{algo.lr: [1, 2]}", "seeds=5", "tune.seeds"),
        ("{algo.lr: [1, 2]}", "tune.trails=5", "Did you mean tune.trials?"),
        ("{algo.lr: [1, 2]}", "tune.final_seeds=101", "tune.final_seeds"),
        ("{algo.lr: [1, 2]}", "eval.episodes=0", "cannot be 0"),
    ],
)
def test_a_bad_search_gets_one_line_and_no_folder(search, line, message, capsys):
    Path("bad.yaml").write_text(f"algo: ppo\nsearch: {search}")
    assert run(f"tune bad.yaml {line}") == 2
    (printed,) = capsys.readouterr().err.splitlines()
    assert message in printed
    assert os.listdir() == ["bad.yaml"]
