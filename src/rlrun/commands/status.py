"""List runs with their progress and failures. Only data files are read."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rlrun.commands.arguments import Parser
from rlrun.store.configuration import ConfigurationFolder, find_configurations
from rlrun.store.files import DamagedFileError
from rlrun.tracking.summary import print_table, remarks, score_text


def main(argv: Sequence[str]) -> int:
    parser = Parser("status", __doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="default: outputs")
    path = parser.parse_args(argv).folder
    found = find_configurations(path or Path("outputs")) if path or Path("outputs").is_dir() else []
    totals: Counter[str] = Counter()
    for folder, only in found:
        print(folder.path)
        try:
            rows = [_row(folder, seed) for seed in only or folder.seeds()]
        except DamagedFileError as error:
            rows = [["", "damaged", "", "", "", str(error)]]
        print_table(["seed", "status", "steps", "done", "score", ""], rows, left=(1, 5))
        print()
        totals.update(row[1] for row in rows)
    counts = ", ".join(f"{count} {status}" for status, count in totals.items())
    print(f"Runs: {counts}." if totals else f"No runs in {path or 'outputs'}.")
    return 0


def _row(folder: ConfigurationFolder, seed: int) -> list[str]:
    run = folder.run(seed)
    try:
        record = run.read_record()
        if record is None:
            return [str(seed), "not started", "0", "0%", "", ""]
        status, steps, notes = str(record.status), record.steps, remarks(record)
        if status == "running" and run.is_locked():
            steps = max(steps, run.logged_steps())
        elif status == "running":
            status, steps = "interrupted", max(run.checkpoint_steps(), default=0)
            notes.append("its process died; it resumes from this step")
    except DamagedFileError as error:
        return [str(seed), "damaged", "", "", "", str(error)]
    done = f"{100 * steps // max(record.budget, 1)}%"
    return [str(seed), status, f"{steps:,}", done, score_text(record), "; ".join(notes)]
