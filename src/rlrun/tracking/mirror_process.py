"""The process behind `Mirror`. It reads events on stdin, and prints how things went at the end."""

import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rlrun.base.errors import InputError
from rlrun.store.configuration import ConfigurationFolder
from rlrun.tracking.mirror import READY, Event, Order, Target
from rlrun.tracking.wandb_runs import AgentTrial, SeedRun, check_access, is_server_error

_ROUND_EVERY = 2.0  # seconds, and longer as the tables that each round reads grow
_BYTES_A_SECOND = 100_000
_RETRY_AFTER = 120.0
_LONGEST_SILENCE = 180.0  # once training is over

Key = tuple[Path, int]


class Uploader:
    def __init__(self, targets: list[Target]) -> None:
        self._targets = {each.folder: each for each in targets}
        self._trial = AgentTrial.from_environment(targets)
        check_access(targets)
        self._events: dict[Key, int | None] = {}
        self._lock, self._over = threading.Lock(), threading.Event()
        self._open: dict[Key, SeedRun] = {}
        self._outcomes: dict[Key, str] = {}
        self._problem = ""
        self._retry_at = 0.0
        self._heard_at = time.monotonic()

    def run(self) -> bool:
        """Returns whether everything was sent."""
        threading.Thread(target=self._listen, daemon=True).start()
        pause = _ROUND_EVERY
        while not self._over.wait(pause):
            self._follow_events()
            runs = [self._folder(key).run(key[1]) for key in self._open]
            size = sum(each.episodes.size() + each.metrics.size() for each in runs)
            pause = max(_ROUND_EVERY, size / _BYTES_A_SECOND)
        wanted = [(each.folder, seed) for each in self._targets.values() for seed in each.seeds]
        for key in dict.fromkeys([*self._open, *wanted]):
            if key not in self._open and self._folder(key).run(key[1]).is_locked():
                self._outcomes.setdefault(key, "left to the process that is training them")
            elif self._outcomes.get(key, "not sent") == "not sent":
                self._update(key, None)
        trial_sent = self._trial is None
        if self._trial and self._reachable:
            with self._attempt():
                self._trial.finish()
                trial_sent = True
        counts = ", ".join(f"{n} {word}" for word, n in Counter(self._outcomes.values()).items())
        complete = trial_sent and "not sent" not in self._outcomes.values()
        print(f"wandb runs: {counts or 'none'}.", *([] if complete else [self._problem]))
        return complete

    @property
    def _reachable(self) -> bool:
        return time.monotonic() >= self._retry_at

    def _follow_events(self) -> None:
        with self._lock:
            events, self._events = self._events, {}
        if self._trial and self._reachable:
            with self._attempt():
                self._trial.open()
        for key, before in events.items():
            self._update(key, before)

    def _update(self, key: Key, before: int | None) -> None:
        self._outcomes[key] = "not sent"
        if key in self._open and not self._reachable:  # each would wait for its own timeout
            return
        run = self._open.pop(key, None)
        with self._attempt():
            if run is None:
                record = self._folder(key).run(key[1]).read_record()
                if record is None:
                    del self._outcomes[key]
                    return
                run = SeedRun(self._folder(key), record, self._targets[key[0]].wandb)
                if before is None and run.is_up_to_date():
                    self._outcomes[key] = "already up to date"
                    return
                if not self._reachable:
                    return
                run.open()
            if before is None:
                self._outcomes[key] = run.finish()
            else:
                self._open[key] = run
                run.log(before)

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            problem = " ".join(str(error).split())
            if not self._problem and not self._over.is_set():
                print(f"wandb: {problem}. Training goes on.", file=sys.stderr)
            self._problem = f"{problem}."
            if is_server_error(error):
                self._retry_at = time.monotonic() + _RETRY_AFTER
        self._heard_at = time.monotonic()

    def _listen(self) -> None:
        """Always reading, so that a slow server cannot block the writer."""
        for line in sys.stdin.buffer:
            if not line.strip():
                break
            event = Event.model_validate_json(line)
            with self._lock:
                self._events |= {(event.folder, seed): event.before for seed in event.seeds}
        self._heard_at = time.monotonic()
        self._over.set()
        while time.monotonic() < self._heard_at + _LONGEST_SILENCE:
            time.sleep(1)
        print("wandb stopped answering.", flush=True)
        os._exit(1)

    @staticmethod
    def _folder(key: Key) -> ConfigurationFolder:
        return ConfigurationFolder(key[0])


def main() -> int:
    try:
        uploader = Uploader(Order.model_validate_json(sys.stdin.buffer.readline()).targets)
    except InputError as error:
        print(error)
        return 2
    print(READY, flush=True)
    if not uploader.run():
        sys.stdout.flush()
        os._exit(1)  # wandb's exit hook would wait for the server again
    return 0


if __name__ == "__main__":
    sys.exit(main())
