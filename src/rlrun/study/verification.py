"""Training stored runs again, and finding where the two first differ."""

import dataclasses
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from rlrun.store.configuration import ConfigurationFolder
from rlrun.store.files import DamagedFileError
from rlrun.store.records import RunRecord, changes
from rlrun.store.run import RunFolder, digest
from rlrun.store.tables import Row, Table
from rlrun.study.planning import Configuration, Stack, make_plan
from rlrun.study.pool import Pool
from rlrun.tracking.mirror import Mirror
from rlrun.tracking.progress import Display


class Difference(NamedTuple):
    step: int
    what: str


class Verdict(NamedTuple):
    seed: int
    steps: int  # how far the two were compared
    compared: bool  # false if nothing had been logged by then
    difference: Difference | None
    circumstances: list[str]  # what differs in versions, hardware or code


def verify(stored: Configuration, limit: int | None, scratch: Path) -> list[Verdict]:
    """Train the seeds that have started again under `scratch`, up to step `limit`."""
    runs = {seed: stored.folder.run(seed) for seed in stored.request.seeds}
    records = {seed: record for seed, run in runs.items() if (record := run.read_record())}
    if not records:
        return []
    reach = {seed: min(record.steps, limit or record.steps) for seed, record in records.items()}
    job = dataclasses.replace(
        stored.job, folder=scratch, changes=(), stop_at=max(1, *reach.values())
    )
    fresh = Configuration(
        stored.request.model_copy(update={"seeds": tuple(records)}), stored.identity, job
    )
    plan = make_plan([fresh])
    repeats = {seed: fresh.folder.run(seed) for seed in records}
    if job.settings.device == "cuda":  # there the same bytes need the same stack
        stacks: dict[tuple[int, ...], Stack] = {}
        for seed, record in records.items():
            seeds, folder = tuple(record.stack), scratch / f"stack-{len(stacks)}"
            stack = stacks.setdefault(
                seeds, Stack(dataclasses.replace(job, folder=folder), seeds, 0)
            )
            repeats[seed] = ConfigurationFolder(stack.job.folder).run(seed)
        plan = dataclasses.replace(plan, stacks=list(stacks.values()))
    with Display(plan.work()) as display:
        outcome = Pool(plan, display, Mirror([])).run()
    if outcome.interrupted:
        raise KeyboardInterrupt
    if outcome.problems:
        raise OSError(outcome.problems[0])

    verdicts = []
    for seed, record in records.items():
        rows, difference = _compare(runs[seed], record, repeats[seed], reach[seed])
        circumstances = [
            *stored.job.changes,
            *changes(record.versions, job.provenance.versions),
            *changes(record.hardware, job.provenance.hardware),
            *(f"the stored run was {each}" for each in record.inexact),
        ]
        verdicts.append(
            Verdict(seed, reach[seed], rows > 0, difference, [*dict.fromkeys(circumstances)])
        )
    return verdicts


def _compare(
    stored: RunFolder, record: RunRecord, again: RunFolder, reach: int
) -> tuple[int, Difference | None]:
    """How many things were compared, and the earliest difference."""
    repeat = again.read_record()
    if repeat is None or (
        repeat.failure
        and repeat.status == "failed"
        and record.status != "failed"
        and repeat.steps <= reach
    ):
        cause = repeat.failure.cause if repeat and repeat.failure else "it did not start"
        return 1, Difference(repeat.steps if repeat else 0, f"the repeat failed: {cause}")
    count, found = 0, []
    ended = record.status in ("finished", "diverged") and reach == record.steps
    tables = [(stored.episodes, again.episodes, 0), (stored.metrics, again.metrics, 0)]
    if ended and record.status == "finished" and record.evaluation == repeat.evaluation:
        tables.append((stored.evals, again.evals, reach))  # periodic ones depend on eval.every
    for old, new, start in tables:
        for before, now in zip_longest(_rows(old, start, reach), _rows(new, start, reach)):
            count += 1
            if before != now:
                step = min(int(row["step"]) for row in (before, now) if row)
                found.append(Difference(step, f"{old.path.name} {_contrast(before, now)}"))
                break
    if ended:
        count += 1
        if (record.status, record.steps) != (repeat.status, repeat.steps):
            found.append(
                Difference(
                    min(reach, repeat.steps), f"it {record.status} then, and is {repeat.status} now"
                )
            )
        elif record.weights_sha256 != repeat.weights_sha256:
            found.append(Difference(reach, "the final weights differ"))
        elif record.weights_sha256 and not _policy_matches(stored, record.weights_sha256):
            found.append(
                Difference(reach, "policy.npz does not hold the weights that run.json names")
            )
    return count, min(found, key=lambda each: each.step, default=None)


def _rows(table: Table, start: int, end: int) -> list[dict[str, str]]:
    """Cells as text, so that NaN equals NaN; without the clock."""
    columns, rows = table.read()
    kept: list[Row] = [row for row in rows if start <= (row[0] or 0) <= end]
    return [
        {name: str(cell) for name, cell in zip(columns, row, strict=False) if name != "seconds"}
        for row in kept
    ]


def _contrast(before: dict[str, str] | None, now: dict[str, str] | None) -> str:
    if before is None or now is None:
        return f"has a row that the {'stored run' if before is None else 'repeat'} lacks"
    name = next(name for name in before | now if before.get(name) != now.get(name))
    return f"has {name} {before.get(name)}, the repeat {now.get(name)}"


def _policy_matches(run: RunFolder, expected: str) -> bool:
    try:
        return digest(run.read_policy()) == expected
    except DamagedFileError:
        return False
