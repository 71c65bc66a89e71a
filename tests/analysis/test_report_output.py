"""The installed command, and the files that it writes."""

import csv
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from markdown_it import MarkdownIt
from pytest import approx
from report_samples import by_name, call, diverged, installed, refusal, write_group, write_table

from rlrun.analysis.curves import TRAINING, make_curve
from rlrun.analysis.output.charts import make_charts
from rlrun.analysis.reading.sources import Sources
from rlrun.analysis.report import Options, build_report

MARKUP = "</script><img src=x onerror=alert(1)>"
FORMULA = "=1+1"
SIGNS = r"_a|*b* $\frac$ 5% & #{c}~^ [d](e) --é"
ODD_NAMES = (MARKUP, FORMULA, SIGNS)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    for env in ("Hopper-v5", "Walker2d-v5"):
        write_group(root / "outputs", [30.0, 32, 34, diverged(-8)], env=env)
        write_group(root / "outputs", [10.0, 11, 15], env=env, lr=0.01)
    write_table(root / "odd.csv", {name: [1, 2, 4] for name in ODD_NAMES})
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = installed(
        "report", "outputs", "odd.csv", "--metric", "kl", cwd=root, env=os.environ | ascii_only
    )
    assert (result.returncode, result.stderr) == (0, "")
    (root / "terminal.txt").write_text(result.stdout)
    return root


def test_the_terminal_shows_scores_verdicts_and_notes(study):
    text = " ".join((study / "terminal.txt").read_text().split())
    assert "Hopper-v5 ppo lr=0.01 3 0 0 12.00 [5.43, 18.57] 2.65 11.00" in text
    assert "without the diverged seeds, ppo lr=0.001 is better" in text
    assert "seed 3: diverged; scored as a random policy" in text


def test_figures_come_as_pdf_and_png_with_no_type_3_font(study):
    for name in (
        "training",
        "time",
        "scores",
        "differences",
        "across-tasks",
        "profiles",
        "metric-kl",
    ):
        assert (study / "report" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        pdf = (study / "report" / f"{name}.pdf").read_bytes()
        assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_csv_holds_full_numbers_and_no_formula(study):
    with (study / "report" / "groups.csv").open(encoding="utf-8-sig") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    assert {MARKUP, f"'{FORMULA}", SIGNS} <= rows.keys()
    assert float(rows[MARKUP]["mean"]) == 7 / 3
    assert by_name(study / "report" / "scores.csv")["ppo lr=0.001"]["mean"] == 22


def test_names_stay_text_in_markdown(study):
    source = (study / "report" / "tables.md").read_text(encoding="utf-8")
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source)
    parts = [part for token in tokens for part in token.children or []]
    assert {part.type for part in parts} == {"text"}
    assert {*ODD_NAMES} <= {part.content for part in parts}


def test_names_stay_text_in_latex(study):
    source = (study / "report" / "tables.tex").read_text(encoding="utf-8")
    assert (
        r"\_a\textbar{}{*}b{*} \$\textbackslash{}frac\$ 5\% \& \#\{c\}"
        r"\textasciitilde{}\textasciicircum{} {[}d{]}(e) -{}-é & $3$"
    ) in source


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(study, tmp_path):
    shutil.copy(study / "report" / "tables.tex", tmp_path)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{tables}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert result.returncode == 0 and b"Overfull" not in result.stdout, result.stdout[-800:]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_in_a_browser(study):
    from playwright.sync_api import sync_playwright

    address, problems, requests = (study / "report" / "report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert {*ODD_NAMES} <= {*page.locator("#table-groups td").all_inner_texts()}
        assert {*ODD_NAMES} <= {*page.locator("#chart-scores text").all_text_contents()}
        assert page.locator("img").count() == 0
        assert "algo.lr" in page.inner_text("#table-settings")
        assert "abc1234" in page.inner_text("#table-provenance")

        curves = page.locator("#chart-curves > div").first
        assert [curves.locator(each).count() for each in (".mean", ".band", ".seed")] == [2, 2, 7]
        page.uncheck("[name=seeds]")
        assert curves.locator(".seed").count() == 0
        page.select_option("[name=quantity]", label="kl")
        page.select_option("[name=axis]", "seconds")
        assert "kl, wall time" in curves.locator("svg").first.get_attribute("aria-label")
        curves.locator("svg").first.hover()  # between 1 and 2 seconds: the point at step 200
        assert curves.locator("output").all_inner_texts() == ["0.005", "0.005"]
        curves.locator("button").first.click()
        assert curves.locator(".mean").count() == 1
    assert (problems, requests) == ([], [address])


def test_curves_count_the_seeds_that_the_tables_do(tmp_path):
    write_group(tmp_path, [40.0, 80, diverged(-30), {"status": "interrupted", "steps": 100}])
    (summary,) = build_report(Sources().read([tmp_path]), Options()).summaries
    curve = make_curve(summary.scored, TRAINING, points=2)
    assert (curve.steps.tolist(), curve.seconds.tolist()) == ([200, 400], [2, 4])
    np.testing.assert_array_equal(curve.seeds, [[15, 35], [30, 70], [37.5, -30], [25, np.nan]])
    assert curve.mean.value == approx([27.5, 25])


def test_groups_in_one_panel_never_look_alike(tmp_path):
    write_table(tmp_path / "a.csv", {f"g{at}": [1] for at in range(28)}, env="A")
    write_table(tmp_path / "b.csv", {"g0": [1], "new": [2]}, env="B")
    panels = make_charts(build_report(Sources().read([tmp_path]), Options())).others["scores"]
    assert [len({bar.style for bar in panel.bars}) for panel in panels] == [28, 2]


def test_tables_are_still_read_from_a_folder_that_holds_their_report(tmp_path):
    write_table(tmp_path / "t.csv", {"A": [1, 2]})
    assert call(tmp_path, "--out", tmp_path)[0] == 0
    assert by_name(tmp_path)["A"]["n"] == 2


def test_a_second_report_gives_the_same_bytes_and_replaces_only_its_own_files(tmp_path):
    table, out = write_table(tmp_path / "t.csv", {"A": [1, 2, 4], "B": [5, 7, 8]}), tmp_path / "out"

    def written(*flags):
        assert call(table, "--out", out, *flags)[0] == 0
        return {path.name: path.read_bytes() for path in out.iterdir()}

    first = written()
    assert written() == first
    (out / "mine.txt").write_text("mine")
    fewer = written("--where", "algo=A")
    assert "differences.pdf" in first.keys() - fewer.keys() and fewer["mine.txt"] == b"mine"

    assert "is an input" in refusal(out / "scores.csv", "--out", out)
    assert "cannot be a folder" in refusal(table, "--out", table / "inside")
    (out / "comparisons.csv").write_text("mine")
    assert "was not made by a report" in refusal(table, "--out", out)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == fewer | {
        "comparisons.csv": b"mine"
    }


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["--score", "threshold"], "go together"),
        (["--threshold", "high"], "should be a return"),
        (["--threshold", "Ant=3"], "Hopper-v5 has no threshold"),
        (["--threshold", "Hoper=3", "--threshold", "9"], "names Hoper, but the tasks are"),
        (["--where", "algo=ppo,sca"], "no run has algo=sca"),
        (["--episodes", "0"], "above 0"),
        (["--where", "ppo"], "should read KEY=VALUE"),
        (["--where", "algo!=ppo"], "no run meets"),
        (["--metric", "kll", "--out", "out"], "Did you mean kl?"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(tmp_path, monkeypatch, flags, cause):
    monkeypatch.chdir(tmp_path)
    assert "there are no runs" in refusal(".")
    write_group(tmp_path / "outputs", [1.0, 2])
    assert cause in refusal("outputs", *flags)
    assert os.listdir() == ["outputs"]


def test_a_report_imports_nothing_that_a_folder_names(tmp_path):
    (tmp_path / "planted.py").write_text("")
    write_group(tmp_path / "outputs", [1.0, 2], env="planted:Env-v0", lr="${oc.env:HOME}")
    script = (
        "import sys, rlrun.cli\n"
        "assert not {'pandas', 'numpy'} & sys.modules.keys()\n"
        "assert rlrun.cli.main(['report']) == 0\n"
        "assert rlrun.load('outputs').runs['algo.lr'][0] == '${oc.env:HOME}'\n"
        "assert not {'planted', 'torch', 'gymnasium', 'hydra'} & sys.modules.keys()\n"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)


def test_a_real_study_in_which_one_learning_rate_diverges(tmp_path):
    words = "-m algo=ppo env=CartPole algo.lr=3e-4,1e6 algo.rollout_steps=128 steps=256 seeds=2"
    trained = installed(*words.split(), "workers=1", "overlays=false", cwd=tmp_path)
    assert trained.returncode == 1, trained.stderr
    data = json.loads(installed("report", "outputs", "--json", cwd=tmp_path).stdout)
    records = [json.loads(path.read_text()) for path in tmp_path.glob("outputs/*/*/*/run.json")]
    for group, key, failed in zip(data["groups"], ("score", "random_return"), (0, 2), strict=True):
        assert (group["n"], group["failed"]) == (2, failed)
        assert group["mean"] == approx(np.mean([e[key] for e in records if e[key] is not None]))
    assert data["groups"][0]["name"] == "lr=0.0003"
    assert not (tmp_path / "report").exists()
