"""The user's own env: how it is named and found, and what is said when it breaks the API."""

import shutil
import sys
from pathlib import Path

import pytest
import torch
import yaml
from support import command, outcome, record, request_for, rows, small, train, trainer_for

from rlrun import cli
from rlrun.config.checks import check_task, read_request
from rlrun.config.composition import Composer
from rlrun.config.study import read_study
from rlrun.envs.api_check import find_breach
from rlrun.store.configuration import ConfigurationFolder
from rlrun.study.identity import identify

TINY = f"{small('ppo')} steps=64 eval.episodes=1"
SMALL_MAZE = f"{small('ppo')} env=small eval.episodes=1"
MAZE = """\
import gymnasium as gym, numpy as np
from .rules import PAY

class Maze(gym.Env):
    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)
    def __init__(self, size):
        self.size = size
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1), {}
    def step(self, action):
        return self.np_random.uniform(-1, 1, 1), PAY * self.size, False, False, {}
"""
MAZE_YAML = """\
entry_point: mazes:Maze
kwargs: {size: 7}
wrappers:
  - entry_point: FrameStackObservation
    kwargs: {stack_size: 3}
max_episode_steps: 5
budget: 64
"""


def write(files, folder=Path()):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A working folder with a package and its YAML file."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    package = {"__init__": "from .maze import Maze", "maze": MAZE, "rules": "PAY = 2"}
    write({f"mazes/{name}.py": text for name, text in package.items()})
    write({"conf/env/Small.yaml": MAZE_YAML})
    yield tmp_path
    for name in [each for each in sys.modules if each.startswith("mazes")]:
        del sys.modules[name]


def composed(line, *folders):
    study = read_study(line.split(), False, [*folders])
    return Composer(folders).compose(study.jobs[0].overrides)


def refusal(line, capsys):
    assert cli.main(line.split()) == 2
    (printed,) = capsys.readouterr().err.splitlines()
    assert not Path("outputs").exists()
    return printed


def test_a_yaml_env_trains_and_its_folder_needs_no_yaml(project):
    folder = train(SMALL_MAZE, project / "outputs")
    assert folder.parent.name == "Small"
    assert {(row["return"], row["length"]) for row in rows(folder, 0, "episodes")} == {
        ("70.0", "5")
    }
    assert ConfigurationFolder(folder).run(0).read_policy()["obs_norm.moments.mean"].size == 3
    assert {"mazes.maze", "mazes.rules"} <= ConfigurationFolder(folder).read_identity().code.keys()
    shutil.rmtree("conf")
    assert cli.main(["verify", str(folder)]) == 0
    expected = outcome(folder, 0)
    shutil.rmtree(folder / "seed-0")
    assert cli.main(["resume", str(folder)]) == 0
    assert outcome(folder, 0) == expected


@pytest.mark.slow
def test_a_yaml_env_trains_alike_in_a_cluster_job_and_a_spawned_worker(project, monkeypatch):
    forked = train(SMALL_MAZE, project / "forked")
    result = command(f"{SMALL_MAZE} device=cpu hydra/launcher=submitit_local", project)
    assert (result.returncode, result.stderr) == (0, "")
    assert outcome(project / "outputs/Small" / forked.name, 0) == outcome(forked, 0)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)  # which rules out forking
    assert outcome(train(SMALL_MAZE, project / "spawned"), 0) == outcome(forked, 0)
    assert cli.main(["env=own_envs:Unseedable", f"output_dir={project}/refused"]) == 2


def test_an_installed_package_brings_its_env_and_its_yaml(project, monkeypatch):
    site = project / "site-packages"
    shutil.move("mazes", site / "mazes")
    shutil.move("conf", site / "mazes/conf")
    monkeypatch.syspath_prepend(site)
    line = f"{small('ppo')} --config-dir pkg://mazes.conf env=Small eval.episodes=1"
    folder = train(line, project / "outputs")
    assert record(folder, 0)["score"] == 70
    assert "mazes.rules" in ConfigurationFolder(folder).read_identity().code


@pytest.mark.parametrize(
    ("line", "env_id"),
    [
        ("env=mazes:Maze", "Maze"),
        ("env.entry_point=mazes.maze:Maze", "Maze"),
        ("env.entry_point=mazes.maze.Maze env.id=Big-v2", "Big-v2"),
    ],
)
def test_a_class_needs_no_file(line, env_id, project):
    request = read_request(composed(f"{line} env.kwargs.size=1").values)
    assert (request.env.id, request.steps, check_task(request).spaces.obs_size) == (env_id, 1e6, 1)


def test_a_class_is_not_taken_for_a_stock_env_but_gives_way_to_its_own_registration():
    assert check_task(request_for("env=own_envs:Pendulum")).spaces.choices == (2,)
    assert check_task(request_for("env=probes:Drift")).spaces.time_limit == 15


def test_an_env_on_the_command_line_replaces_the_class_in_a_sweep_file(project):
    write({"sweeps/own.yaml": "env: {id: Big, entry_point: 'mazes:Maze'}"})
    assert composed("sweep=own").values["env"]["entry_point"] == "mazes:Maze"
    env = composed("sweep=own env=Acrobot").values["env"]
    assert (env["id"], env.get("entry_point")) == ("Acrobot-v1", None)


def test_the_working_folder_adds_names_and_replaces_none(project, capsys):
    write(
        {
            "conf/config.yaml": "database: another program's",
            "conf/device/gpu.yaml": "cards: 8",
            "conf/env/cartpole.yaml": "name: not rlrun's",
            "conf/algo/ppo.yaml": "lr: 9",
            "conf/algo/notes.yml": "",
            "conf/algo/mine.yaml": "# Mine\ndefaults: [trpo, _self_]\ngamma: 0.5",
            "conf/tuned/ppo/Small.yaml": "algo: {lr: 0.25}",
        }
    )
    usual = composed("algo=ppo env=cartpole overlays=false device=cpu")
    assert (usual.values["algo"]["lr"], usual.values["env"]["id"]) == (3e-4, "CartPole-v1")
    assert sorted(each.split()[0] for each in usual.notices) == [
        "conf/algo/ppo.yaml",
        "conf/env/cartpole.yaml",
    ]
    assert composed("algo=mine").values["algo"]["gamma"] == 0.5
    assert composed("env=Small").values["algo"]["lr"] == 0.25
    assert cli.main(["list", "algo"]) == cli.main(["--dry-run"]) == 0
    printed = capsys.readouterr().out
    assert "Mine" in printed and "add --config-dir conf" in printed


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffentry_point: mazes:Maze\r\nkwargs:\r\n  size: 7\r\nwrappers:\r\n",
        "---\nentry_point: 'mazes.maze.Maze'  # as Hydra writes it\nkwargs: {size: 7}",
    ],
)
def test_yaml_as_people_save_it(text, project):
    write({"conf/env/Small.yaml": text})
    request = read_request(composed("env=Small").values)
    assert (request.env.kwargs, check_task(request).spaces.obs_size) == ({"size": 7}, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("entrypoint: mazes:Maze", "Did you mean env.entry_point?"),
        ("_target_: mazes.Maze", "Write entry_point instead"),
        ("budget: 1M", "must set entry_point"),
        ("id: mazes:Maze", "write entry_point: mazes:Maze"),
        ("entry_point: mazes:Maez", "__init__.py has no class Maez. Did you mean"),
        ("entry_point: Maze", "should be module:Class"),
        ("entry_point: mazes/maze.py:Maze", "a module, not a file"),
        ("entry_point: mazez:Maze", "must be in the working folder"),
        ("entry_point: mazes:Maze", "missing 1 required positional argument: 'size'"),
        ("entry_point: mazes:Maze\nsize: 7", "unknown setting 'env.size'"),
        ("entry_point: mazes:Maze\nid: CartPole-v1", "is a Gymnasium id"),
        ("entry_point: mazes:Maze\nid: my maze", "cannot name an env"),
        ("entry_point: mazes:Maze\nwrappers: [mazez:Bonus]", "the wrapper mazez:Bonus cannot be"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, message, project, capsys):
    write({"conf/env/Small.yaml": text})
    assert message in refusal("env=Small", capsys)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("env=conf/env/Small.yaml", "conf/env/Small.yaml, and write env=Small."),
        ("algo=mine", "Keep the file as conf/algo/mine.yaml"),
        ("algo=mine:Mine", "`agent: mine:Mine`"),
        ("env=mazes:Mase", "has no class Mase"),
        ("env=mazes.typo:Maze", "NameError: name 'gym' is not defined, at typo.py:2"),
        ("--config-dir pkg://mazez.conf", "No module named 'mazez'"),
        ("env=own_envs:Stranger", "must inherit from the gymnasium.Env class"),
        ("env=own_envs:Spaceless", "env=Spaceless breaks the Gymnasium API: it has no observation"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(line, message, project, capsys):
    write({"conf/algo/mine.yml": "", "mazes/typo.py": "\nclass Maze(gym.Env): ..."})
    assert message in refusal(line, capsys)


def settings_of(name, wrappers=(), **kwargs):
    env = request_for("env=own_envs:Scripted env.max_episode_steps=9").env
    changes = {"entry_point": f"own_envs:{name}", "kwargs": kwargs, "wrappers": wrappers}
    return type(env).model_validate(env.model_dump() | changes)


@pytest.mark.parametrize("wrappers", [(), ("RecordEpisodeStatistics",)])
@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("four_values", "step returns 4 values, as in the old gym"),
        ("six_values", "step returns 6 values"),
        ("no_return", "step returns None"),
        ("no_info", "reset returns the observation alone"),
        ("dict_no_info", "reset returns the observation alone"),
        ("reset_nothing", "reset returns None"),
        ("short_reset", "is of shape (2,) and type float32, but observation_space says"),
        ("no_last_obs", "the observation of step is None"),
        ("text_obs", "is ['a', 'b', 'c'], but observation_space says numbers of shape (3,)"),
        ("no_reward", "the reward is None, not one number"),
        ("two_rewards", "the reward is of shape (2,)"),
        ("flag_array", "terminated is of shape (2,)"),
        ("flag_dict", "truncated is {'agent': False}, not a bool"),
        ("swapped", "terminated is -0.5"),
        ("dict_lacking", "lacks the part ['b']"),
        ("dict_outside", "['c'] of ['b'] of the observation of step is 2, but"),
        ("cell_fraction", "is 0.5, but observation_space says Discrete(4)"),
        ("Unseedable", "Unseedable.reset cannot be called (got an unexpected keyword argument"),
        ("Stepless", "Stepless lacks the method step(self, action)"),
        ("Counted", "its action_space is of type int"),
    ],
)
def test_a_breach_is_named(kind, words, wrappers):
    name, kwargs = (kind, {}) if kind[0].isupper() else ("Scripted", {"kind": kind})
    assert words in find_breach(settings_of(name, wrappers, **kwargs))


def test_a_wrapper_may_break_the_api_or_mend_it():
    assert "4 values" in find_breach(settings_of("Scripted", ["own_envs:Forgetful"]))
    assert find_breach(settings_of("modernized")) is None


@pytest.mark.parametrize(
    "kind", ["lists", "arrays", "tensors", "dict_extra", "cell_float", "one_no_info"]
)
def test_looseness_that_trains_correctly_passes(kind, tmp_path):
    folder = train(f"{TINY} env=own_envs:Scripted env.kwargs.kind={kind}", tmp_path)
    assert {(row["return"], row["length"]) for row in rows(folder, 0, "episodes")} == {("3.0", "3")}


@pytest.mark.parametrize(
    ("name", "cause"), [("Raising", "has no len(), at own_envs.py:"), ("Crashing", "SIGKILL")]
)
def test_other_errors_fail_the_seed(name, cause, tmp_path):
    folder = train(f"{TINY} env=own_envs:{name}", tmp_path, expect=1)
    assert cause in record(folder, 0)["failure"]["cause"]


def test_the_check_leaves_no_trace_in_the_workers(tmp_path):
    folder = train(f"{TINY} env=own_envs:Remembering algo.num_envs=1", tmp_path)
    assert rows(folder, 0, "episodes")[0]["return"] == "1.0"


def test_stored_settings_from_before_entry_points_keep_their_hash():
    folder = ConfigurationFolder(Path(__file__).parent / "stored" / "format-1")
    request = read_request(folder.read_settings())
    assert identify(request.training(), check_task(request)).settings == "080cea23be"
    assert "entry_point" not in yaml.safe_dump(request.model_dump())


def test_an_image_with_its_axes_in_another_order_is_a_breach():
    assert "shape (8, 9, 3)" in find_breach(request_for("env=own_envs:Swapped").env)


def test_a_function_that_makes_a_walker_keeps_its_arguments():
    trainer = trainer_for("env=own_envs:hardcore overlays=false")
    assert trainer.envs._own.envs[0].env.unwrapped.hardcore


def test_two_classes_of_one_name_are_not_one_task(tmp_path, capsys, monkeypatch):
    (tmp_path / "namesake.py").write_text("from own_envs import Scripted")
    monkeypatch.syspath_prepend(tmp_path)
    words = ["-m", "env=own_envs:Scripted,namesake:Scripted", "--dry-run", f"output_dir={tmp_path}"]
    assert cli.main(words) == 2
    assert "would both be the task Scripted" in capsys.readouterr().err


def test_eval_follows_a_new_id_and_passes_over_what_cannot_be_built(tmp_path, capsys):
    folder = train(f"{TINY} env=own_envs:Scripted env.max_episode_steps=5", tmp_path)
    assert cli.main(["eval", str(folder), "env.id=CartPole-v1"]) == 2
    assert "the changed env has" in capsys.readouterr().err
    stale = shutil.copytree(folder, folder.with_name("stale"))
    (stale / "config.yaml").write_text(
        (folder / "config.yaml").read_text().replace("Scripted", "Gone")
    )
    assert cli.main(["eval", str(tmp_path)]) == 1
    output = capsys.readouterr().out
    assert "stale\n  is left out" in output and "the same as stored" in output
