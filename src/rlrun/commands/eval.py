"""Play the final policies again. With no option, this repeats the stored final evaluation."""

import csv
import statistics
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.base.errors import InputError
from rlrun.commands.arguments import Parser

if TYPE_CHECKING:
    from rlrun.policies.scoring import Score
    from rlrun.policies.selection import Records
    from rlrun.policies.trained import Trained

_KEYS = ("eval.episodes", "eval.max_steps", "workers")


def main(argv: Sequence[str]) -> int:
    parser = Parser("eval", __doc__)
    parser.add_argument("folder", type=Path, help="a seed, a configuration, or any folder above")
    parser.add_argument(
        "overrides", nargs="*", metavar="key=value", help="such as env.kwargs.g=12 or workers=4"
    )
    parser.add_argument("--episodes", metavar="N", help="for each seed; default: as stored")
    parser.add_argument("--sampled", action="store_true", help="explore as at the end of training")
    parser.add_argument("--out", type=Path, metavar="FILE.csv", help="write a row for each episode")
    parser.add_argument("--force", action="store_true", help="replace that file if it exists")
    flags = parser.parse_intermixed_args(argv)
    words = [*flags.overrides, *([f"eval.episodes={flags.episodes}"] if flags.episodes else [])]

    from rlrun.policies.output import new_file
    from rlrun.policies.selection import find_runs, has_policy

    found = find_runs(flags.folder)
    with ExitStack() as stack:
        draft = flags.out and stack.enter_context(new_file(flags.out, [".csv"], flags.force))

        from rlrun.policies.scoring import score_all
        from rlrun.policies.trained import Trained

        work, built, rows, failed = [], [], [], False
        for folder, runs in found:
            try:
                trained = Trained(folder, words, _KEYS)
                seeds = [seed for seed in runs if has_policy(runs[seed])]
                if seeds:
                    trained.learner((seeds[0],))
            except InputError as error:
                if len(found) == 1:
                    raise
                print(f"{folder.path}\n  is left out: {error}\n")
                failed = True
            else:
                work.append((trained, seeds))
                built.append((folder, runs))
        if not any(seeds for _, seeds in work):
            raise InputError("no configuration can be evaluated.")
        for scores, (trained, _), (folder, runs) in zip(
            score_all(work, flags.sampled), work, built, strict=True
        ):
            _print_scores(trained, runs, scores, flags.sampled)
            for seed, score in sorted(scores.items()):
                rows += [(folder.path, seed, at, *each) for at, each in enumerate(score.episodes)]
                failed |= score.failure is not None
        if draft:
            with draft.open("w", newline="") as file:
                header = ("folder", "seed", "episode", "return", "length")
                csv.writer(file, lineterminator="\n").writerows([header, *rows])
    if flags.out:
        print(f"Wrote {flags.out}")
    return int(failed)


def _print_scores(
    trained: "Trained", runs: "Records", scores: "dict[int, Score]", sampled: bool
) -> None:
    from rlrun.policies.scoring import circumstances
    from rlrun.policies.selection import state_of
    from rlrun.tracking.summary import number_text, print_table, score_text

    rows, means, differing = [], [], []
    for seed, record in runs.items():
        if not (record and seed in scores and scores[seed].episodes):
            cause = scores[seed].failure if seed in scores else f"no policy; {state_of(record)}"
            rows.append([str(seed), *[""] * 6, score_text(record) if record else "", str(cause)])
            continue
        episodes, remark = scores[seed].episodes, ""
        returns, lengths = zip(*episodes, strict=True)
        stored = trained.final_evaluation(seed)
        if not sampled and trained.is_as_stored and len(stored) == len(episodes):
            remark = "the same as stored" if episodes == stored else "differs from stored"
            differing += [record] if episodes != stored else []
        means.append(statistics.fmean(returns))
        spread = number_text(statistics.stdev(returns)) if len(returns) > 1 else ""
        others = map(number_text, (min(returns), max(returns), statistics.fmean(lengths)))
        figures = [str(len(returns)), number_text(means[-1]), spread, *others]
        rows.append([str(seed), *figures, score_text(record), remark])
    print(trained.folder.path)
    header = ["seed", "episodes", "mean", "deviation", "min", "max", "length", "stored", ""]
    print_table(header, rows, left=(8,))
    if len(runs) > 1 and means:
        share = f"{len(means)} of {len(runs)}" if len(means) < len(runs) else len(runs)
        spread = f", deviation {number_text(statistics.stdev(means))}" if len(means) > 1 else ""
        print(f"Over {share} seeds: mean {number_text(statistics.fmean(means))}{spread}")
    if differing:
        print(f"Changed since training: {circumstances(trained, differing[0])}.")
    print(flush=True)
