"""A worker process: lock some seeds, and do what is left of their work."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

import threadpoolctl
import torch
from filelock import Timeout

from rlrun.base import cores
from rlrun.base.errors import InputError, describe
from rlrun.envs.hosts import env_hosts
from rlrun.envs.tasks import GYMNASIUM
from rlrun.store.configuration import ConfigurationFolder
from rlrun.store.files import DamagedFileError
from rlrun.store.run import RunFolder
from rlrun.study.identity import identify
from rlrun.study.planning import Stack, group_by_start, is_settled
from rlrun.study.scheduling import Allotment
from rlrun.training.job import Job, Report
from rlrun.training.loop import Loop, StopRequestedError
from rlrun.training.reevaluation import evaluate_again

STOP_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
    if hasattr(signal, name)
]
_ORPHAN_GRACE = 20.0  # seconds to save after the parent has died, should the env hang


class Problem(NamedTuple):
    """Why a whole stack stopped. A fatal problem, such as a full disk, would stop any other too."""

    cause: str
    fatal: bool = False
    locked: bool = False


def run_worker(
    stack: Stack, connection: Connection, parent: int, forked: bool, allotment: Allotment
) -> None:
    gc.freeze()  # collecting what was inherited would copy its pages
    gc.set_threshold(2000)  # garbage here can hold large arrays
    stop = threading.Event()
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
            signal.signal(number, lambda *_: stop.set())
    threading.Thread(target=_watch_parent, args=(parent, stop), daemon=True).start()
    torch.set_num_threads(1)

    def report(message: Report | Problem) -> None:
        with suppress(OSError):  # the parent may be gone
            connection.send(message)

    try:
        if edited := _edited_code(stack.job, inherited=set(sys.modules) if forked else set()):
            report(Problem(f"{edited[0]} was edited after the command started; run it again", True))
            return
        spare = allotment.cores - 1 if stack.job.task.engine == GYMNASIUM else 0
        with threadpoolctl.threadpool_limits(1), cores.allowed(allotment.cores), env_hosts(spare):
            if allotment.gpu is not None:
                torch.cuda.set_device(allotment.gpu)
                torch.backends.cudnn.deterministic = True
            train_stack(stack, report, stop.is_set)
    except Timeout as error:
        folder = os.path.dirname(error.lock_file)
        report(Problem(f"{folder} is locked: another process is training it", locked=True))
    except OSError as error:
        where = (
            f"cannot write {error.filename}: {error.strerror}"
            if error.filename
            else describe(error)
        )
        report(Problem(f"{where}. What was saved before is intact", fatal=True))
    except InputError as error:
        report(Problem(str(error)))
    except Exception as error:
        report(Problem(describe(error, always_placed=True)))


def train_stack(
    stack: Stack, report: Callable[[Report], None], should_stop: Callable[[], bool]
) -> None:
    job = stack.job
    runs = {seed: ConfigurationFolder(job.folder).run(seed) for seed in stack.seeds}

    def poll() -> None:
        if should_stop():
            raise StopRequestedError

    with ExitStack() as locks, suppress(StopRequestedError):
        for run in runs.values():
            run.path.mkdir(parents=True, exist_ok=True)
            locks.enter_context(run.lock().acquire(timeout=2))
        # Only now is the state certain: another process may have worked here since the plan.
        trained, checkpoints = [], {}
        for seed, run in runs.items():
            record = run.read_record()
            if record and is_settled(record, job):
                report(record)
            elif record and record.status == "finished":
                trained.append(seed)
            else:
                checkpoints[seed] = _sound_checkpoints(run, report)
        if trained:
            evaluate_again(job, tuple(trained), report, poll)
        for start, seeds in group_by_start(checkpoints).items():
            poll()
            Loop(job, seeds, start, report, should_stop).run()


def _edited_code(job: Job, inherited: set[str]) -> list[str]:
    """The code that this process would load in another form than the job's hash stands for."""
    now = identify(job.settings, job.task).code
    return [name for name in job.code if name not in inherited and now.get(name) != job.code[name]]


def _sound_checkpoints(run: RunFolder, report: Callable[[Report], None]) -> list[int]:
    sound = []
    for step in run.checkpoint_steps():
        try:
            run.read_checkpoint(step)
            sound.append(step)
        except DamagedFileError as error:
            report(f"{error}. Going on without it.")
    return sound


def _watch_parent(parent: int, stop: threading.Event) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    stop.set()
    time.sleep(_ORPHAN_GRACE)
    os._exit(1)
