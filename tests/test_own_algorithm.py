"""The contract suite on a user's agent: it passes a sound one, and names each fault."""

import pytest

from rlrun import cli
from rlrun.testing import Contract

DISCRETE = "env.kwargs.continuous=false"
YAML = "{base: own, agent: 'own_agents:Sound', num_envs: 1, gamma: 0.99, lr: 1e-2, horizon: 512}"


@pytest.fixture(scope="module")
def conf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conf")
    (folder / "algo").mkdir()
    (folder / "algo/own.yaml").write_text(YAML)
    return folder


def suite(conf, agent, **facts):
    usual = {
        "algo": "own",
        "config_dir": conf,
        "small": f"algo.agent=own_agents:{agent} algo.horizon=2",
        "quick": "algo.lr=0.03",
        "value": lambda _, agent, obs: agent.net(obs).max(),
    }
    return type("Own", (Contract,), usual | facts)()


STACK = "a_seed_is_the_same_in_any_stack"
SAVED = "a_seed_saved_at_any_step_carries_on_in_another_stack"
UPDATES = "updates_move_every_weight_and_the_replay_agrees_with_plain_torch"
POLICY = "a_saved_policy_acts_as_the_trained_agent_does"
TIME_OUTS = "time_outs_are_not_deaths"


@pytest.mark.parametrize(
    ("agent", "check", "case", "message"),
    [
        ("CentresOverSeeds", STACK, DISCRETE, r"Seeds leak into each other.*agent\.net.*axis 0"),
        ("MasksByMultiplying", "nan_weights_stay_in_their_seed", DISCRETE, "NaNs in seed 1 change"),
        ("HidesItsSchedule", SAVED, DISCRETE, "Some state is not saved.*are not saved: _decay"),
        ("DiesAtTimeOuts", TIME_OUTS, "time-out", r"is 10, but .* learns [34]\..*not a death"),
        ("NeverDies", TIME_OUTS, "termination", "is 1, but .* learns (10|9).*do not bootstrap"),
        ("CountsInsideCapture", UPDATES, DISCRETE, "net.weight differs .* runs only once"),
        ("LearnsWhileActing", "acting_changes_no_weight", DISCRETE, "act changes net.bias"),
        ("ReadsACounter", POLICY, DISCRETE, "best_action reads 'turns'"),
        ("IgnoresGamma", "credits_an_action_for_a_later_reward", DISCRETE, "gamma is used"),
        ("PrefersTheWorst", "finds_the_best_action_for_each_observation", DISCRETE, r"\[-1\. -1\."),
    ],
)
def test_a_check_passes_the_sound_agent_and_names_the_fault(agent, check, case, message, conf):
    getattr(suite(conf, "Sound"), f"test_{check}")(case)
    with pytest.raises(AssertionError, match=message):
        getattr(suite(conf, agent), f"test_{check}")(case)


@pytest.mark.parametrize(
    ("agent", "facts", "check", "case", "message"),
    [
        ("CentresOverSeeds", {}, SAVED, DISCRETE, "Seeds leak into each other"),
        ("DrawsGlobally", {}, STACK, DISCRETE, "The same seed twice.*acting_noise"),
        ("ForgetsANetwork", {}, UPDATES, DISCRETE, "head.weight has not moved"),
        ("StaysOnTheHost", {}, "acting_and_updating_run_on_the_meta_device", DISCRETE, "devices"),
        ("Sound", {"small": ""}, STACK, DISCRETE, "after 1024 steps.*Set `small`"),
        ("Sound", {"value": Contract.value}, TIME_OUTS, "both", "cannot find the critic"),
    ],
)
def test_a_failure_names_its_deepest_cause(agent, facts, check, case, message, conf):
    with pytest.raises(AssertionError, match=message):
        getattr(suite(conf, agent, **facts), f"test_{check}")(case)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("algo.agent=own_agents:Misspelt", "no attribute 'learning_rate', at own_agents.py:"),
        ("algo.agent=own_agents:Unfinished", "best_action; the method learn; settings_type"),
        ("algo.agent=own_agents:Sond", "has no class Sond. Did you mean Sound?"),
        ("algo.agent=own_agents:SoundSettings", "is not a subclass of"),
        ("algo.horizn=3", "Did you mean algo.horizon?"),
        ("env=Pendulum", "algo=own cannot produce the continuous actions"),
    ],
)
def test_a_mistake_gets_one_line_and_no_folder(setting, message, conf, tmp_path, capsys):
    assert cli.main([f"--config-dir={conf}", "algo=own", setting, f"output_dir={tmp_path}"]) == 2
    (printed,) = capsys.readouterr().err.splitlines()
    assert message in printed
    assert not list(tmp_path.iterdir())


def test_a_buffer_is_saved_and_needs_the_seed_axis(conf, tmp_path, capsys):
    for check in (POLICY, SAVED):
        getattr(suite(conf, "KeepsABuffer"), f"test_{check}")(DISCRETE)
    words = ["algo=own", "algo.agent=own_agents:SharesABuffer", f"output_dir={tmp_path}"]
    assert cli.main([*words, f"--config-dir={conf}"]) == 2
    assert "net.lean lacks the seed axis" in capsys.readouterr().err
