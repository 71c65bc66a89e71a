"""Other codebases' files, as people save them."""

import csv

import numpy as np
import pytest
from pytest import approx
from report_samples import by_name, refusal, report, write_group, write_table

from rlrun.analysis.reading.sources import Sources

LONG = "algo,env,seed,return\nCafé,Hop,0,1200.5\nCafé,Hop,1,-3.25\n"
WIDE = ",Café\n0,1200.5\n1,-3.25\n"
EUROPEAN = LONG.replace(",", ";").replace(".", ",")


def saved(tmp_path, content, name="file.csv"):
    path = tmp_path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def monitor(returns, env='"Hop-v1"', start=0):
    rows = [f"{each},100,{start + at + 1}\r\n" for at, each in enumerate(returns)]
    return f'#{{"t_start": 1.5, "env_id": {env}}}\nr,l,t\r\n' + "".join(rows)


@pytest.mark.parametrize(
    "content",
    [
        LONG,
        LONG.encode("utf-8-sig"),
        LONG.encode("cp1252"),
        LONG.replace(",", "\t").encode("utf-16"),
        LONG.replace("\n", "\r"),
        LONG.replace("\n", ",\r\n") + ",,,,\r\n",
        LONG.replace("é", "e\N{COMBINING ACUTE ACCENT}", 1),
        LONG.replace("algo,env", " Algo , ENV").replace(",0,", ", 0.0 ,"),
        LONG.replace("1200.5", '"1,200.5"').replace("-", "\N{MINUS SIGN}"),
        "Results of May\n\n" + LONG,
        "sep=;\n" + EUROPEAN,
        EUROPEAN.replace("1200", "1.200"),
        EUROPEAN.replace("1200", "1\N{NO-BREAK SPACE}200"),
        WIDE,
        "Results of May,\n" + WIDE,
        "Trial" + WIDE,
        "Café\n1200.5\n-3.25",
        "seed;Café;Notes\n0;1200,5;checked\n1;-3,25;\n",
    ],
)
def test_every_spelling_gives_the_same_scores(tmp_path, content):
    (group,) = report(saved(tmp_path, content))["groups"]
    assert (group["name"], group["min"], group["max"], group["n"]) == ("Café", -3.25, 1200.5, 2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (bytes(range(256)) * 4, "not a CSV file"),
        ("algo,env,seed,return\n", "no rows below its header"),
        (LONG.replace("return", "reward"), "line 1: there is no column return"),
        (LONG.replace("-3.25", "#DIV/0!"), "line 3: '#DIV/0!' is not a number"),
        (LONG.replace("1200.5", "1200,5"), "line 2: there are more cells"),
        (LONG.replace("1200.5", "1e300"), "too large to test"),
        (LONG.replace(",1,", ",0,"), "line 3: a duplicate of the seed on line 2"),
        (LONG.replace("Café", "CAFÉ", 1), "is almost"),
        (LONG + "Total,,,1197.25\n", "line 4: the seed is empty"),
        ("PPO;SAC\n1,234;5,678\n", "'1,234' can be read in two ways"),
        ("method,task,score\nppo,Hop,3\n", "'ppo' is not a number"),
        (WIDE + "Mean,598.6\n", "'Mean' in column 1 is not the number of a seed"),
        ("A,B\n1,2\n3,5\n5,8\n9,15\n", "line 5: this row is the total"),
        ("A,B\n100,10\n230,120\n400,150\n243,93.3\n", "line 5: this row is the total or mean"),
        ("A,B\n1,10\n2,12\n6,\n\n3,11\n2.6,1.4\n", "line 6: this row is the total or mean"),
        (LONG + "Café,Hop,Mean,598.6\n", "line 4: 'Mean' is not a seed"),
        ("seed,A\n0,1\n0,4\n", "line 3: a duplicate of the seed on line 2"),
        ("timesteps,PPO\n0,1\n10,2\n", "the header is not understood"),
        ("time/total_timesteps,rollout/ep_rew_mean\n0,1\n10,2\n", "the header is not understood"),
        ("env,mean,std\nHop,10,1\n", "the header is not understood"),
        ("A,B\n1,\n3,\n", "the column B holds no returns"),
        ("1.5,2.5\n3.5,4.5\n", "the header is not understood"),
        ("step,PPO\n0,1\n10,2\n", "the header is not understood"),
        (monitor([1, 2]).replace("r,l,t", "r,t"), "columns r, l and t"),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(tmp_path, content, cause):
    assert cause in refusal(saved(tmp_path, content))


def test_the_decimal_mark_can_be_given(tmp_path):
    path = saved(tmp_path, "PPO;SAC\n1,234;5,678\n")
    assert by_name(path, "--decimal", "comma")["PPO"]["mean"] == 1.234
    assert by_name(path, "--decimal", "point")["PPO"]["mean"] == 1234


@pytest.mark.parametrize("seed", range(40))
def test_any_name_and_number_survive_any_delimiter(tmp_path, seed):
    generator = np.random.default_rng(seed)
    name = "".join(generator.choice([*"ab,;\"'=%éßüλЖ学🙂"], generator.integers(1, 8))) + "x"
    scores = (generator.normal(size=3) * 10.0 ** generator.integers(-6, 9)).tolist()
    with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [[name, "Hop", at, each] for at, each in enumerate(scores)]
        writer = csv.writer(file, delimiter=",;\t"[seed % 3])
        writer.writerows([["algo", "env", "seed", "return"], *rows])
    runs = Sources().read([tmp_path / "t.csv"])
    assert [(run.setup.algo, run.final) for run in runs] == [(name, each) for each in scores]


def test_batches_of_columns_are_pooled_but_a_copy_is_not(tmp_path):
    saved(tmp_path, ",A,B\n0,1,10\n1,2,\n", "first.csv")
    saved(tmp_path, ",A,B\n0,1,10\n1,2,\n", "first copy.csv")
    saved(tmp_path, ",A\n0,3\n1,6\n", "second.csv")
    data = report(tmp_path, "--env", "Hop")
    assert [(e["env"], e["n"], e["mean"]) for e in data["groups"]] == [
        ("Hop", 4, 3),
        ("Hop", 1, 10),
    ]
    assert "is a duplicate of" in data["notes"][0]


def test_a_copy_saved_another_way_is_counted_once(tmp_path):
    saved(tmp_path, "A,B\n1,10\n4,12\n", "a.csv")
    saved(tmp_path, "A;B\r\n1;10\r\n4;12\r\n", "b.csv")
    assert by_name(tmp_path)["A"]["n"] == 2


def test_files_that_name_no_task_are_not_pooled_or_kept_apart_silently(tmp_path):
    ant = saved(tmp_path, "A,3-step\n1,10\n4,12\n", "ant.csv")
    hopper = saved(tmp_path, "A\n100\n400\n", "hopper.csv")
    assert f"{ant}, {hopper} name no task, so their rows are pooled" in report(tmp_path)["notes"][0]
    assert report(tmp_path, "--env", "Hop")["notes"] == []
    (note,) = report(write_group(tmp_path, [1.0, 2]).path, ant)["notes"]
    assert "3-step, A name no task" in note and "--env" in note


def test_a_gap_in_a_column_is_a_failed_seed_but_its_end_is_not(tmp_path):
    groups = by_name(saved(tmp_path, "seed,A,B\n0,1,10\n1,,12\n2,NA,NA\n3,9,\n"))
    assert [(each["n"], each["failed"]) for each in groups.values()] == [(2, 2), (2, 0)]


def test_a_numbered_seed_may_equal_the_mean(tmp_path):
    assert by_name(saved(tmp_path, "seed,A,B\n0,1,4\n1,2,5\n2,3,6\n3,2,5\n"))["A"]["n"] == 4


def test_an_ignored_column_that_looks_like_a_setting_is_named(tmp_path):
    rows = "".join(f"A,H,{seed},{seed},{seed // 2},{seed}\n" for seed in range(4))
    (note,) = report(saved(tmp_path, "algo,env,seed,return,lr,minutes\n" + rows))["notes"]
    assert "pooled, though the column lr differs" in note


def test_a_duplicate_that_diverged_is_named(tmp_path):
    write_table(tmp_path / "a.csv", {"A": ["nan"]})
    write_table(tmp_path / "b.csv", {"A": [3]})
    assert "not counted, though it diverged" in report(tmp_path)["notes"][0]


def test_curves_score_their_last_point_and_a_short_one_is_unfinished(tmp_path):
    points = ["0,200,5", "0,0,0", "0,100,9", "1,0,0", "1,100,3", "1,200,6", "2,0,0", "2,100,50"]
    path = saved(tmp_path, "algo,env,seed,step,return\n" + "\n".join(f"A,H,{e}" for e in points))
    data = report(path)
    assert [data["groups"][0][key] for key in ("n", "unfinished", "mean")] == [2, 1, 5.5]
    assert "seed 2: ends at step 100 of 200" in " ".join(data["notes"])
    assert by_name(path, "--score", "best")["A"]["mean"] == (9 + 6) / 2
    peak = report(path, "--score", "peak")
    assert peak["groups"][0]["mean"] == (9 + 3) / 2
    assert "overstates" in peak["notes"][0]


def test_nan_is_a_divergence_and_an_empty_cell_a_failure(tmp_path):
    path = write_table(tmp_path / "t.csv", {"A": [10, 20, "nan", ""], "B": [3, 5]})
    group = by_name(path)["A"]
    assert [group[key] for key in ("n", "failed", "diverged", "mean")] == [3, 2, 1, 11]


def test_a_table_is_not_pooled_with_runs_of_the_same_name(tmp_path):
    write_group(tmp_path, [1.0, 2])
    table = write_table(tmp_path / "t.csv", {"ppo": [5, 6]})
    assert list(by_name(tmp_path, table)) == ["ppo", "ppo (table)"]
    assert list(by_name(tmp_path, f"theirs={table}")) == ["ppo", "theirs"]
    (tmp_path / "other").mkdir()
    elsewhere = write_table(tmp_path / "other" / "t.csv", {"ppo": [5, 6]}, env="Ant-v5")
    assert report(tmp_path, elsewhere)["across_tasks"] is None
    assert f"Not read: {table}" in report(tmp_path)["notes"][0]


@pytest.mark.parametrize(
    "layout",
    [
        "td3/Hop-v1_{}/0.monitor.csv",
        "td3-Hop-v1-seed{}.monitor.csv",
        "td3/seed_{}/monitor.csv",
        "td3_{}/monitor.csv",
    ],
)
def test_monitor_files_are_grouped_by_their_paths(tmp_path, layout):
    for seed in (1, 2):
        saved(tmp_path, monitor([0, 10 * seed, 20 * seed]), layout.format(seed))
    group = by_name(tmp_path, "--episodes", 2)["td3"]
    assert (group["env"], group["n"], group["mean"]) == ("Hop-v1", 2, approx(22.5))


def test_a_setting_in_a_monitors_path_is_no_seed(tmp_path):
    for size in (64, 128):
        saved(tmp_path, monitor([size]), f"ppo_batch_{size}/monitor.csv")
    assert list(by_name(tmp_path)) == ["ppo_batch_64", "ppo_batch_128"]


@pytest.mark.parametrize(
    ("layout", "name"),
    [
        ("a{}x/seed{}/logs/monitor.csv", "a{}x logs"),
        ("a{}x/seed{}/train.monitor.csv", "a{}x train"),
        ("lr{}/ppo/Hop-v1_{}/0.monitor.csv", "lr{} ppo"),
        ("ppo/epochs_{}/seed_{}/monitor.csv", "epochs_{}"),
        ("batch/{}/{}/monitor.csv", "{}"),
    ],
)
def test_monitors_whose_paths_differ_in_more_than_the_seed_are_not_pooled(tmp_path, layout, name):
    for setting in (4, 8):
        for seed in (1, 3):
            saved(tmp_path, monitor([10 * setting + seed]), layout.format(setting, seed))
    means = {key: group["mean"] for key, group in by_name(tmp_path).items()}
    assert means == {name.format(4): 42, name.format(8): 82}


def test_numbered_monitor_files_are_one_runs_envs_in_the_order_of_time(tmp_path):
    saved(tmp_path, monitor([1, 3], "null") + "9,100,0.", "0.monitor.csv")
    saved(tmp_path, monitor([2, 4], "null", start=0.5) + "9,10", "1.monitor.csv")
    (run,) = Sources(env="Hop").read([f"SB3={tmp_path}"])
    assert (run.setup.algo, run.setup.env) == ("SB3", "Hop")
    assert np.array(run.training()).tolist() == [[100, 200, 300, 400], [1, 2, 3, 4]]


def test_a_monitor_with_a_nan_return_has_diverged(tmp_path):
    assert report(saved(tmp_path, monitor([1, "nan"])))["groups"][0]["diverged"] == 1
