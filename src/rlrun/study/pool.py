"""Running a plan: a fresh process for each stack, as many at once as there are workers."""

import dataclasses
import multiprocessing
import os
import signal
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple

from rlrun.base.processes import ending, start_method
from rlrun.store.configuration import ConfigurationFolder
from rlrun.store.records import Failure, RunRecord
from rlrun.study.planning import Plan, Stack
from rlrun.study.scheduling import Allotment, next_start, vacancies
from rlrun.study.worker import STOP_SIGNALS, Problem, run_worker
from rlrun.tracking.mirror import Mirror
from rlrun.tracking.progress import Display
from rlrun.training.job import Progress
from rlrun.training.journal import Journal

_WORTH_CUTTING = 10.0  # seconds that a stack has yet to run
_SAVING_SHARE = 0.05  # and this much of the time it has run, since its replay may be large


class Outcome(NamedTuple):
    signals: tuple[int, ...]
    interrupted: bool
    problems: list[str]  # those that no seed's record can tell of


@dataclasses.dataclass
class _Worker:
    stack: Stack
    process: Any
    allotment: Allotment
    open_seeds: set[int]
    problem: Problem | None = None
    first_report: tuple[float, int] | None = None  # when, and at which step
    steps: int = 0
    is_being_cut: bool = False

    def seconds_saved_by_cutting(self) -> float:
        if not self.first_report or len(self.open_seeds) < 2:
            return 0
        elapsed, done = time.monotonic() - self.first_report[0], self.steps - self.first_report[1]
        left = elapsed * (self.stack.job.end - self.steps) / done if done and elapsed > 1 else 0
        return left - _WORTH_CUTTING - _SAVING_SHARE * elapsed


class Pool:
    def __init__(self, plan: Plan, display: Display, mirror: Mirror) -> None:
        self.interrupted = False
        self.problems: list[str] = []
        self._signals: list[int] = []
        self._has_fatal_problem = False
        self._plan, self._display, self._mirror = plan, display, mirror
        self._waiting = deque(plan.stacks)
        self._workers: dict[Connection, _Worker] = {}
        self._forks = start_method() == "fork"
        self._context: Any = multiprocessing.get_context(start_method())

    def run(self) -> Outcome:
        with self._stopping_on_signals():
            try:
                while self._workers or (self._waiting and not self._stopping):
                    self._start_stacks()
                    self._cut_a_stack_for_idle_workers()
                    for connection in wait(list(self._workers), timeout=0.25):
                        self._receive(connection)  # type: ignore[arg-type]
                    for connection, worker in list(self._workers.items()):
                        # A child of the env may hold the pipe open after the worker has died.
                        if not worker.process.is_alive() and not connection.poll():
                            self._reap(connection)
                    self._display.refresh()
            finally:
                self._signal_workers(signal.SIGTERM)
                for worker in self._workers.values():
                    worker.process.join()
        return Outcome(tuple(self._signals), self.interrupted, self.problems)

    @property
    def _stopping(self) -> bool:
        return self.interrupted or self._has_fatal_problem

    def _cut_a_stack_for_idle_workers(self) -> None:
        """Jobs differ a hundredfold in cost, so the slowest would end alone on one core."""
        workers = self._workers.values()
        if not any(each.is_being_cut for each in workers):
            worthwhile = [
                each
                for each in workers
                if self._vacancies(without=each) > 1
                and each.seconds_saved_by_cutting() > 0
                and each.stack.is_movable
            ]
            if worthwhile:
                slowest = max(worthwhile, key=_Worker.seconds_saved_by_cutting)
                slowest.is_being_cut = True
                slowest.process.terminate()

    def _vacancies(self, without: _Worker | None = None) -> int:
        running = [each.allotment for each in self._workers.values() if each is not without]
        return vacancies(self._plan, running)

    def _start_stacks(self) -> None:
        while not self._stopping:
            running = [each.allotment for each in self._workers.values()]
            if not (chosen := next_start(self._plan, self._waiting, running)):
                return
            position, allotment = chosen
            stack = self._waiting[position]
            del self._waiting[position]
            self._start(stack, allotment)

    def _start(self, stack: Stack, allotment: Allotment) -> None:
        reader, writer = self._context.Pipe(duplex=False)
        process = self._context.Process(
            target=run_worker, args=(stack, writer, os.getpid(), self._forks, allotment)
        )
        process.start()
        writer.close()
        self._workers[reader] = _Worker(stack, process, allotment, set(stack.seeds))
        if self.interrupted:  # the signal came while this worker was not yet listed
            process.terminate()

    def _receive(self, connection: Connection) -> None:
        worker = self._workers[connection]
        folder = worker.stack.job.folder
        try:
            message = connection.recv()
        except (EOFError, OSError):
            self._reap(connection)
            return
        if isinstance(message, Progress):
            self._display.advance(folder, message.steps, message.recent_returns)
            self._mirror.advance(folder, message.recent_returns, message.steps)
            worker.steps = message.steps
            worker.first_report = worker.first_report or (time.monotonic(), message.steps)
        elif isinstance(message, RunRecord):
            worker.open_seeds.discard(message.seed)
            self._end(folder, message)
        elif isinstance(message, Problem):
            worker.problem = message
        else:
            self._display.say(f"{folder.name}: {message}")

    def _reap(self, connection: Connection) -> None:
        worker = self._workers.pop(connection)
        connection.close()
        worker.process.join()
        code, problem, seeds = worker.process.exitcode, worker.problem, sorted(worker.open_seeds)
        cause = problem.cause if problem else f"the worker died ({ending(code)})"
        if problem and problem.fatal:
            self.problems.append(problem.cause)
            self._has_fatal_problem = True
            self._signal_workers(signal.SIGTERM)
        elif not seeds or self._stopping:
            return
        elif code == 0 and problem is None and worker.is_being_cut:
            rest = Stack(worker.stack.job, tuple(seeds), worker.steps)
            self._waiting.extend(rest.cut(max(1, self._vacancies())))
        elif code == 0 and problem is None:  # the worker alone was told to stop
            self.interrupted = True
            self._signal_workers(signal.SIGTERM)
        elif len(worker.stack.seeds) > 1:
            # One seed may have brought its stack down. On a GPU, memory is the likelier cause.
            rest = dataclasses.replace(worker.stack, seeds=tuple(seeds))
            self._waiting.extend(rest.cut(len(seeds) if worker.allotment.gpu is None else 2))
            if worker.allotment.gpu is not None:
                self._display.say(f"{rest.job.folder.name}: {cause}. Trying smaller stacks.")
        elif problem and problem.locked:
            self.problems.append(problem.cause)
        else:
            self._record_failure(worker.stack, cause)

    def _record_failure(self, stack: Stack, cause: str) -> None:
        run = ConfigurationFolder(stack.job.folder).run(stack.seeds[0])
        with run.lock():
            journal = Journal(stack.job, stack.seeds[0], stack.seeds)
            record = journal.earlier or journal.record
            if record.status == "finished":  # only its new evaluation failed: keep the result
                self.problems.append(f"{run.path} keeps its earlier evaluation: {cause}")
                return
            record.status, record.failure = "failed", Failure(step=record.steps, cause=cause)
            run.write_record(record)
        self._end(stack.job.folder, record)

    def _end(self, folder: Path, record: RunRecord) -> None:
        self._display.end(folder, record)
        self._mirror.advance(folder, [record.seed], None)

    def _signal_workers(self, number: int) -> None:
        for worker in list(self._workers.values()):
            if worker.process.is_alive():
                os.kill(worker.process.pid, number)

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        parent, presses = os.getpid(), self._signals

        def stop(number: int, _: object) -> None:
            if os.getpid() != parent:  # a new worker, before it has set its own handlers
                os._exit(0)
            presses.append(number)
            self.interrupted = True
            # A third Ctrl-C gives up on saving, for an env that hangs.
            self._signal_workers(
                signal.SIGKILL if presses.count(signal.SIGINT) > 2 else signal.SIGTERM
            )

        handled = [
            each
            for each in STOP_SIGNALS
            if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN
        ]
        earlier = {number: signal.signal(number, stop) for number in handled}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
