"""Stored folders keep opening, and reading one runs nothing from it."""

import os
import pickle
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import yaml
from support import command, record

from rlrun import cli
from rlrun.store.configuration import find_configurations
from rlrun.store.files import DamagedFileError, read_arrays, replacing, write_arrays
from rlrun.store.run import digest

STORED = Path(__file__).parent / "stored" / "format-1"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def test_a_format_1_folder_opens_whole(stored, capsys):
    ((folder, _),) = find_configurations(stored)
    run = folder.run(0)
    assert folder.read_settings()["env"]["id"] == "CartPole-v1"
    assert folder.read_identity().device == "cpu"
    assert digest(run.read_policy()) == run.read_record().weights_sha256
    assert np.mean([row[2] for row in run.evals.read()[1]]) == run.read_record().score
    assert sum(row[2] for row in run.episodes.read()[1]) == run.episodes.last_step() > 0
    assert run.metrics.read()[0][:2] == ["step", "seconds"]
    assert cli.main(["status", str(stored)]) == 0
    assert "Runs: 1 finished, 1 interrupted." in capsys.readouterr().out


def test_a_format_1_checkpoint_resumes(stored):
    (step,) = find_configurations(stored)[0][0].run(1).checkpoint_steps()
    assert cli.main(["resume", str(stored), "--accept-changes"]) == 0
    assert record(stored, 1)["resumed_at"] == [step]


def test_a_newer_format_and_a_damaged_record_are_named(stored, capsys):
    (stored / "seed-0/run.json").write_text('{"format": 99}')
    (stored / "seed-1/run.json").write_text("{")
    assert cli.main(["status", str(stored)]) == 0
    printed = capsys.readouterr().out
    assert "needs a newer rlrun" in printed
    assert "Runs: 2 damaged." in printed


def test_reading_imports_nothing_that_a_folder_names(stored, tmp_path):
    (tmp_path / "named.py").write_text("open('imported', 'w')")
    settings = yaml.safe_load((stored / "config.yaml").read_text())
    settings["algo"]["agent"], settings["env"]["id"] = "named:Agent", "named:Env-v0"
    (stored / "config.yaml").write_text(yaml.safe_dump(settings))
    assert command("status stored", tmp_path).returncode == 0
    assert command("report stored", tmp_path).returncode == 0
    assert not (tmp_path / "imported").exists()


def test_pickles_are_refused(tmp_path):
    np.savez(tmp_path / "inside.npz", weights=np.array([{}]))
    (tmp_path / "bare.npz").write_bytes(pickle.dumps({}))
    for name in ("inside.npz", "bare.npz"):
        with pytest.raises(DamagedFileError):
            read_arrays(tmp_path / name)


def test_a_folder_holds_nothing_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "a-secret-key")
    monkeypatch.chdir(tmp_path)
    assert cli.main(["algo.num_envs=1", "algo.rollout_steps=32", "steps=64"]) == 0
    content = b"".join(each.read_bytes() for each in tmp_path.glob("outputs/**/*.*"))
    assert b"weights_sha256" in content
    assert not [each for each in (b"a-secret-key", os.fsencode(tmp_path)) if each in content]


def test_a_write_that_breaks_off_leaves_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(OSError, match="file"), replacing(path) as file:
        file.write(b"half of the new")
        raise OSError(28, "No space left on device")
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"file": "old"}


def test_a_large_array_is_checked_without_being_loaded(tmp_path):
    path, rng = tmp_path / "state.npz", np.random.default_rng(0)
    large = rng.random((3001, 2000), np.float32)
    arrays = {"before": np.arange(3), "rows": large, "columns": large.T, "after": np.ones(2)}
    write_arrays(path, arrays)
    tracemalloc.start()
    found = read_arrays(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < large.nbytes
    assert all(np.array_equal(found[name], each) for name, each in arrays.items())
    with path.open("r+b") as file:
        file.seek(10**7)
        file.write(b"damage")
    with pytest.raises(DamagedFileError, match="CRC"):
        read_arrays(path)
