"""The table that closes a run."""

import statistics
from collections.abc import Sequence

from rlrun.store.configuration import ConfigurationFolder
from rlrun.store.records import RunRecord


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int]) -> None:
    """Columns are aligned right, but for those in `left`. Nothing is cut to fit a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        cells = [
            cell.ljust(width) if column in left else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        # Text from a shared folder must not be able to steer the terminal.
        print("".join(filter(str.isprintable, "  ".join(cells).rstrip())))


def score_text(record: RunRecord) -> str:
    return "" if record.score is None else number_text(record.score)


def number_text(value: float) -> str:
    return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3g}"


def remarks(record: RunRecord) -> list[str]:
    failure = [f"at step {record.failure.step}: {record.failure.cause}"] if record.failure else []
    return [*failure, *(f"inexact: {each}" for each in record.inexact)]


def print_results(folder: ConfigurationFolder, records: dict[int, RunRecord | None]) -> None:
    rows = []
    for seed, record in records.items():
        if record is None:
            rows.append([str(seed), "not started", "0", "", "", ""])
            continue
        # Every worker has ended by now, so one that left "running" behind could not save.
        status = "interrupted" if record.status == "running" else record.status
        steps, seconds = f"{record.steps:,}", f"{record.seconds:,.1f}"
        rows.append(
            [str(seed), status, steps, seconds, score_text(record), "; ".join(remarks(record))]
        )
    print()
    print_table(["seed", "status", "steps", "seconds", "score", ""], rows, left=(1, 5))
    scores = [each.score for each in records.values() if each and each.score is not None]
    if len(records) > 1 and scores:
        spread = f", deviation {number_text(statistics.stdev(scores))}" if len(scores) > 1 else ""
        share = f"{len(scores)} of {len(records)}" if len(scores) < len(records) else len(scores)
        mean = number_text(statistics.fmean(scores))
        print(f"Final evaluation over {share} seeds: mean {mean}{spread}")
    print(f"Results: {folder.path}")
