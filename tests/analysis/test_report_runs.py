"""Reports on run folders: what is grouped, named, counted and compared."""

import shutil

import pytest
from pytest import approx
from report_samples import by_name, diverged, refusal, report, write_group, write_table
from scipy import stats

import rlrun

LOW, HIGH = [10.0, 12, 14, 16], [30.0, 33, 36, 41]


def test_the_numbers_of_a_comparison(tmp_path):
    write_group(tmp_path, LOW)
    write_group(tmp_path, HIGH, algo="sac")
    data = report(tmp_path)
    ppo, (pair,) = data["groups"][0], data["comparisons"]
    assert [ppo[key] for key in ("name", "env", "n", "failed")] == ["ppo", "Hopper-v5", 4, 0]
    assert [ppo[key] for key in ("mean", "median", "iqm", "min", "max")] == [13, 13, 13, 10, 16]
    assert ppo["std"] == approx((20 / 3) ** 0.5)
    assert ppo["mean_ci"] == approx(list(stats.ttest_1samp(LOW, 0).confidence_interval()))
    assert [pair[key] for key in ("a", "b", "verdict", "difference")] == ["ppo", "sac", "b", -22]
    assert pair["p"] == approx(stats.ttest_ind(LOW, HIGH, equal_var=False).pvalue)
    assert (pair["ks_statistic"], pair["ks_p"]) == approx((1, 2 / 70))
    assert pair["text"] == "sac is better"
    assert data["notes"] == []


def test_the_correction_covers_the_whole_report(tmp_path):
    for env in ("A-v0", "B-v0", "C-v0"):
        write_group(tmp_path, LOW, env=env)
        write_group(tmp_path, [each + 5 for each in LOW], algo="sac", env=env)
    assert report(tmp_path, "--where", "env=A")["comparisons"][0]["verdict"] == "b"
    for pair in report(tmp_path)["comparisons"]:
        assert pair["p"] < 0.05 < pair["p_adjusted"] == approx(3 * pair["p"])
        assert pair["verdict"] == "undecided"
        assert f"about {pair['seeds_needed']} seeds" in pair["text"]
        assert pair["seeds_needed"] > 4


def test_a_few_close_seeds_borrow_no_freedom_from_a_large_group(tmp_path):
    # t is 2.6: enough for Welch's 9 degrees of freedom, but not for the guard's 2.4.
    table = write_table(tmp_path / "t.csv", {"few": [6.9, 7, 7.1], "many": range(10)})
    (pair,) = report(table)["comparisons"]
    assert pair["p_adjusted"] < 0.05 and pair["verdict"] == "undecided"
    assert "unequal size" in pair["text"]


def test_one_seed_gets_no_interval_and_no_verdict(tmp_path):
    write_group(tmp_path, [1000.0])
    write_group(tmp_path, HIGH, algo="sac")
    data = report(tmp_path)
    assert (data["groups"][0]["mean"], data["groups"][0]["mean_ci"]) == (1000, None)
    assert [data["comparisons"][0][key] for key in ("p", "verdict")] == [None, "undecided"]


def test_names_hold_only_the_settings_that_differ(tmp_path):
    write_group(tmp_path, LOW, workers=1)
    write_group(tmp_path, LOW, reward_norm={"kind": "return", "clip": 10.0}, workers=2)
    assert list(by_name(tmp_path)) == ["reward_norm=none", "reward_norm=return"]
    write_group(tmp_path, LOW, algo="sac", lr=0.5)
    assert list(by_name(tmp_path)) == ["ppo reward_norm=none", "ppo reward_norm=return", "sac"]


def test_where_much_differs_a_name_holds_what_is_unusual(tmp_path):
    usual = dict.fromkeys("abcde", 0)
    for change in ({}, *({key: 1} for key in usual)):
        write_group(tmp_path, LOW, obs_norm=usual | change)
    assert list(by_name(tmp_path)) == [*(f"obs_norm.{key}=1" for key in usual), "ppo"]


def test_a_swept_setting_is_named_on_every_task(tmp_path):
    for env, lr in (("A-v0", 0.1), ("A-v0", 0.2), ("B-v0", 0.1)):
        write_group(tmp_path, LOW, env=env, lr=lr)
    assert [each["name"] for each in report(tmp_path)["groups"]] == ["lr=0.1", "lr=0.2", "lr=0.1"]


def test_unequal_lengths_a_crash_a_duplicate_and_another_env_version(tmp_path):
    crashed = {"status": "failed", "steps": 100, "failure": {"step": 100, "cause": "OSError: gone"}}
    killed = {"status": "running", "steps": 200}
    folder = write_group(tmp_path / "here", [*LOW, crashed, killed, None])
    write_group(tmp_path / "here", HIGH, steps=800)
    write_group(tmp_path / "here", HIGH, env="Hopper-v4")
    shutil.copytree(folder.path, tmp_path / "there" / "copy")
    data = report(tmp_path)
    keys = ("env", "name", "n", "failed", "unfinished", "mean")
    assert [[group[key] for key in keys] for group in data["groups"]] == [
        ["Hopper-v4", "steps=400", 4, 0, 0, 35],
        ["Hopper-v5", "steps=400", 4, 1, 2, 13],
        ["Hopper-v5", "steps=800", 4, 0, 0, 35],
    ]
    assert [pair["env"] for pair in data["comparisons"]] == ["Hopper-v5"]
    for words in (
        "Hopper-v4, Hopper-v5 are separate tasks",
        "400 to 800 steps",
        "seed 4: failed; left out",
        "seed 4: at step 100: OSError: gone",
        "seed 5: interrupted; left out",
        "seed 6: not started; left out",
        "seed 0: its duplicate in",
    ):
        assert any(words in note for note in data["notes"]), words


def test_a_path_given_twice_or_in_another_order_changes_nothing(tmp_path):
    first, second = write_group(tmp_path, LOW).path, write_group(tmp_path, HIGH, lr=0.1).path
    assert report(second, first / "seed-2", tmp_path, first) == report(tmp_path)


@pytest.mark.parametrize(
    ("identity", "name", "note"),
    [
        ({"versions": {"mujoco": "4.3.0"}}, "mujoco=4.3.0", "the version of mujoco"),
        ({"device": "cuda"}, "device=cuda", "differ in device"),
        ({"code": {"loop": "b"}}, "code=", "the code of loop"),
    ],
)
def test_other_code_versions_or_devices_are_never_pooled(tmp_path, identity, name, note):
    write_group(tmp_path, LOW)
    write_group(tmp_path, HIGH, identity=identity)
    data = report(tmp_path)
    assert sorted(group["mean"] for group in data["groups"]) == [13, 35]
    assert any(group["name"].startswith(name) for group in data["groups"])
    assert note in data["notes"][0]


def test_a_diverged_seed_scores_as_a_random_policy_and_may_change_the_verdict(tmp_path):
    write_group(tmp_path, [30.0, 31, diverged(-7)])
    write_group(tmp_path, LOW, algo="sac")
    data = report(tmp_path)
    ppo, (pair,) = data["groups"][0], data["comparisons"]
    assert [ppo[key] for key in ("n", "failed", "diverged", "mean")] == [3, 1, 1, 18]
    assert (pair["verdict"], pair["verdict_without_diverged"]) == ("undecided", "a")
    assert pair["text"].endswith("without the diverged seeds, ppo is better")
    assert "seed 2: at step 200: the reward is not finite" in " ".join(data["notes"])


def test_a_missing_random_return_is_borrowed_or_else_the_lowest_level(tmp_path):
    write_group(tmp_path, [400.0, diverged(None)])
    # The diverged seed's own first episodes, 25 and 50, are the lowest level on the task.
    assert by_name(tmp_path)["ppo"]["min"] == 37.5
    write_group(tmp_path, [diverged(3)], algo="sac")
    assert by_name(tmp_path)["ppo"]["min"] == 3


def test_inexact_damaged_and_unevaluated_runs_are_named(tmp_path):
    inexact = {"score": 5, "inexact": ["resumed on another CPU"], "evaluation": "other"}
    folder = write_group(tmp_path, [inexact, 7.0, 9.0, {"score": None}])
    (folder.path / "seed-1" / "run.json").write_text("{")
    (folder.path / "seed-2" / "episodes.csv").write_text("step,return\n1,two\n")
    data = report(tmp_path)
    assert [data["groups"][0][key] for key in ("n", "failed", "inexact", "mean")] == [2, 1, 1, 7]
    notes = " ".join(data["notes"])
    assert "seed 0: inexact: resumed on another CPU" in notes
    assert "run.json cannot be read" in notes and "episodes.csv cannot be read" in notes
    assert "seed 3: no evaluation; left out" in notes
    assert "evaluated under 2 different settings" in notes


@pytest.mark.parametrize("algo", ["3", "&itself {name: ppo, more: *itself}"])
def test_damaged_settings_are_refused(tmp_path, algo):
    path = write_group(tmp_path, LOW).path / "config.yaml"
    path.write_text(f"seeds: [0]\nenv: {{id: A-v0}}\nalgo: {algo}")
    assert "config.yaml cannot be read" in refusal(tmp_path)


def test_diverged_seeds_alone_do_not_score_a_group_with_no_evaluation(tmp_path):
    write_group(tmp_path, [{"score": None}, diverged(0), diverged(1)])
    assert by_name(tmp_path)["ppo"]["n"] == 0
    assert by_name(tmp_path, "--score", "last")["ppo"]["mean"] == (62.5 + 0 + 1) / 3


def test_a_seed_that_is_training_is_running(tmp_path):
    with write_group(tmp_path, [{"status": "running"}]).run(0).lock():
        assert by_name(tmp_path)["ppo"]["seeds"][0]["status"] == "running"


@pytest.mark.parametrize(
    ("flags", "score"),
    [
        (["--score", "last", "--episodes", 2], 35),
        (["--score", "auc"], (10 + 15 + 25 + 35) / 4),
        (["--threshold", 25, "--episodes", 2], 300),
        (["--threshold", "Hopper=10", "--threshold", 99, "--episodes", 1], 100),
    ],
)
def test_other_scores(tmp_path, flags, score):
    write_group(tmp_path, [40.0])  # its episodes return 10, 20, 30 and 40
    assert by_name(tmp_path, *flags)["ppo"]["mean"] == score


def test_fewer_steps_are_better_but_not_for_stopping_early(tmp_path):
    write_group(tmp_path, [100.0, 100, 100, 100, 70], steps=1600)
    write_group(tmp_path, [20.0, 20, 20, 20, 22], algo="sac", steps=1600)
    write_group(tmp_path, [1.0] * 5, algo="short")
    data = report(tmp_path, "--threshold", 50, "--episodes", 1)
    assert [group["mean"] for group in data["groups"]] == [220, 1000, 400]
    assert [pair["verdict"] for pair in data["comparisons"]] == ["a", "a", "undecided"]
    assert "never reached the threshold" in " ".join(data["notes"])


def test_filters_and_the_baseline(tmp_path):
    for lr in (1e-4, 1e-3, 1e-2):
        write_group(tmp_path, LOW, lr=lr)
    write_table(tmp_path / "theirs.csv", {"theirs": HIGH})
    paths = (tmp_path, tmp_path / "theirs.csv")
    kept = by_name(*paths, "--where", "lr=1e-4,0.01", "--where", "seed!=0")
    assert {name: group["n"] for name, group in kept.items()} == {
        "ppo lr=0.0001": 3,
        "ppo lr=0.01": 3,
        "theirs": 3,
    }
    for wanted, name in (("lr=1e-3", "ppo lr=0.001"), ("theirs", "theirs")):
        pairs = report(*paths, "--baseline", wanted)["comparisons"]
        assert [pair["b"] for pair in pairs] == [name] * 3
    assert "Did you mean lr?" in refusal(*paths, "--where", "lrr=1")
    assert "The values of algo are: ppo, theirs" in refusal(*paths, "--where", "algo=sac")
    assert "fits several groups" in refusal(*paths, "--baseline", "ppo")
    assert "Did you mean theirs?" in refusal(*paths, "--baseline", "their")


def test_among_many_groups_the_leader_meets_the_rest_under_the_full_correction(tmp_path):
    groups = {f"g{at}": [each + 20 * at for each in LOW] for at in range(14)}
    pairs = report(write_table(tmp_path / "many.csv", groups))["comparisons"]
    assert [pair["a"] for pair in pairs] == ["g13"] * 13
    assert pairs[0]["p_adjusted"] / pairs[0]["p"] == approx(14 * 13 / 2)


def test_across_tasks(tmp_path):
    runs = tmp_path / "runs"
    write_group(runs, [0.0, 20], env="A-v0")
    write_group(runs, [60.0, 100], env="A-v0", algo="sac")
    write_group(runs, [-10.0, -6], env="B-v0", lr=0.5)
    write_group(runs, [-8.0, 0], env="B-v0", algo="sac")
    write_group(runs, [1000.0, 2000], env="B-v0", algo="td3")
    data = report(runs)
    ppo, sac = data["across_tasks"]["groups"]  # 0, 0.2, 0, 0.4 and 0.6, 1, 0.2, 1
    assert (ppo["iqm"], sac["iqm"], sac["optimality_gap"]) == approx((0.1, 0.8, 0.3))
    assert data["across_tasks"]["improvements"][0]["probability"] == approx(1 / 8)
    assert "td3 on B-v0" in data["notes"][0] and "ppo differs in algo.lr" in data["notes"][1]

    ranges = tmp_path / "ranges.csv"
    ranges.write_text("env,low,high\nA,0,200\nB-v0,-10,10\n")
    assert report(runs, "--normalize", ranges)["across_tasks"]["groups"][1]["iqm"] == approx(0.4)
    ranges.write_text("env,low,high\nA,0,200\n")
    assert "no row for B-v0" in refusal(runs, "--normalize", ranges)


def test_a_rival_with_another_budget_does_not_split_a_method_across_tasks(tmp_path):
    for env in ("A-v0", "B-v0"):
        write_group(tmp_path, LOW, env=env)
    write_group(tmp_path, HIGH, env="B-v0", algo="sac", steps=800)
    data = report(tmp_path, "--baseline", "ppo")
    assert [each["name"] for each in data["groups"]] == ["ppo", "ppo steps=400", "sac steps=800"]
    assert [(each["name"], each["runs"]) for each in data["across_tasks"]["groups"]] == [("ppo", 8)]
    assert data["comparisons"][0]["b"] == "ppo steps=400"


def test_a_method_edited_between_tasks_is_noted(tmp_path):
    for env in ("A-v0", "B-v0"):
        write_group(tmp_path, LOW, env=env, identity={"code": {"loop": env}})
    assert report(tmp_path)["notes"] == ["From task to task, ppo differs in its code."]


def test_runs_behind_a_link_or_without_their_configuration_are_named(tmp_path):
    runs = tmp_path / "runs"
    write_group(runs, LOW)
    (runs / "link").symlink_to(write_group(tmp_path / "scratch", HIGH, algo="sac").path)
    stray = write_group(runs, [1.0], algo="td3").path
    (stray / "config.yaml").unlink()
    link_note, stray_note = report(runs)["notes"]
    assert f"Not read: {runs / 'link'}." in link_note
    assert f"Not read: {stray / 'seed-0'}." in stray_note
    assert list(by_name(runs, runs / "link")) == ["ppo", "sac"]
    assert "needs its configuration's config.yaml" in refusal(stray)


def test_load_gives_tidy_frames(tmp_path):
    write_group(tmp_path, [40.0, diverged(-7), None])
    write_group(tmp_path, [8.0], lr=0.1)
    frames = rlrun.load(tmp_path)
    assert frames.runs["status"].tolist() == ["finished", "diverged", "not started", "finished"]
    assert frames.runs.groupby("algo.lr")["score"].mean().to_dict() == {0.001: 16.5, 0.1: 8}
    last = frames.episodes.query("group == 'lr=0.1' and step == 400")
    assert last.to_numpy().tolist() == [["lr=0.1", "ppo", "Hopper-v5", 0, 400, 8.0, 100]]
    assert frames.episodes["step"].dtype.kind == "i" and len(frames.episodes) == 10
    assert frames.evals["return"].tolist() == [40, 8]
    assert frames.metrics.query("seed == 1")["kl"].tolist() == [0.01, 0.005]
    assert len(rlrun.load(write_table(tmp_path / "t.csv", {"theirs": LOW})).episodes) == 0
