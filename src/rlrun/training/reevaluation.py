"""Doing a changed final evaluation again, from the saved policies."""

from collections.abc import Callable

import numpy as np

from rlrun.training.evaluation import Evaluator
from rlrun.training.job import Job, Report
from rlrun.training.journal import Journal
from rlrun.training.restoring import load_policies
from rlrun.training.trainer import Learner


def evaluate_again(
    job: Job, seeds: tuple[int, ...], report: Callable[[Report], None], poll: Callable[[], None]
) -> None:
    journals = [Journal(job, seed, seeds) for seed in seeds]
    learner = Learner(job.settings, job.task.spaces, seeds, job.settings.device)
    load_policies(learner, [journal.folder for journal in journals])
    with np.errstate(all="ignore"):
        evaluation = Evaluator(job.settings.eval, job.task, learner).run((), poll)
    for index, journal in enumerate(journals):
        record = journal.record = journal.earlier or journal.record
        if index in evaluation.failures:
            cause = evaluation.failures[index].cause
            report(f"seed {record.seed} keeps its earlier evaluation; in the new one, {cause}")
        else:
            journal.set_final_evaluation(evaluation, index)
            journal.write(record.steps, record.seconds)
        report(record)
