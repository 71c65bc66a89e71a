"""All use of the wandb client. Only the mirror's own process imports this."""

import os
import shutil
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import wandb
import yaml
from filelock import FileLock

from rlrun.base.errors import InputError, describe
from rlrun.store.configuration import ConfigurationFolder, identity_hash, short_hash
from rlrun.store.records import RunRecord
from rlrun.tracking.history import STEP, history
from rlrun.tracking.mirror import Target
from rlrun.tracking.settings import WandbSettings

_KILLED = 255  # the exit code that wandb itself gives a run stopped by Ctrl-C
_EXIT_CODES = {"finished": 0, "diverged": 1, "failed": 1}
_NOT_ABOUT_THE_RUN = ("seeds", "wandb", "workers", "memory_gb", "output_dir", "overlays")

# The user's own WANDB_* variables win over these.
_DEFAULT_VARIABLES = {
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_SILENT": "true",
    "WANDB_PROJECT": "rlrun",
    "WANDB_INIT_TIMEOUT": "15",
    "WANDB_FINISH_TIMEOUT": "60",
}


def check_access(targets: Sequence[Target]) -> None:
    """Refuse now what would otherwise fail, or prompt, once training is under way."""
    os.environ.update({**_DEFAULT_VARIABLES, **os.environ})
    os.environ.pop("WANDB_SERVICE", None)  # an agent's service would outlive this process
    is_online = any(each.wandb.mode_in_force == "online" for each in targets)
    try:
        in_force = wandb.setup(_client_settings(None if is_online else "offline")).settings
        is_held_back = in_force.mode != "online"  # by `wandb offline`
        if not (is_held_back or wandb.login(prompt=False, verify=False)):
            raise InputError(
                "wandb has no API key. Run `wandb login`, set WANDB_API_KEY, or use wandb=offline."
            )
    except (wandb.Error, ValueError) as error:
        raise InputError(f"wandb cannot start ({describe(error)}).") from error


def is_server_error(error: Exception) -> bool:
    return isinstance(error, wandb.errors.CommError | TimeoutError)


def _client_settings(mode: Any, **more: Any) -> wandb.Settings:
    # Statistics of this process would mislead, and gathering them can query cloud metadata.
    return wandb.Settings(
        **({"mode": mode} if mode else {}),
        console="off",
        disable_git=True,
        save_code=False,
        symlink=False,
        finish_timeout_raises=True,
        x_disable_stats=True,
        x_disable_meta=True,
        x_disable_machine_info=True,
        x_save_requirements=False,
        **more,
    )


class _Destination:
    """Where the runs of one configuration go."""

    def __init__(self, folder: ConfigurationFolder, settings: WandbSettings) -> None:
        self._usual = usual = wandb.setup().settings
        self.is_online = settings.mode_in_force == usual.mode == "online"
        self.project, self._entity = (
            settings.project or usual.project,
            settings.entity or usual.entity,
        )
        self.tags = sorted({*settings.tags, *(usual.run_tags or ())})
        self.root = Path(os.environ.get("WANDB_DIR") or folder.path).expanduser()
        self.key = short_hash([self.is_online and usual.base_url, self._entity, self.project])
        stored = folder.read_settings()
        self.config = {key: each for key, each in stored.items() if key not in _NOT_ABOUT_THE_RUN}
        self.env = stored["env"]["id"]
        self.label = folder.path.resolve().name.rpartition("-")[0] or stored["algo"]["name"]

    def open(
        self, run_id: str, name: str, group: str, job_type: str, config: Any, **more: Any
    ) -> wandb.Run:
        usual = self._usual
        return wandb.init(
            id=run_id,
            name=" ".join(filter(None, [usual.run_name, name]))[:128],
            group=" ".join(filter(None, [usual.run_group, group]))[-128:],
            job_type=job_type,
            project=self.project,
            entity=self._entity,
            tags=self.tags,
            config=config,
            allow_val_change=True,
            dir=self.root,
            reinit="create_new",
            resume="allow" if self.is_online else None,
            settings=_client_settings("online" if self.is_online else "offline", **more),
        )


class SeedRun:
    """One seed in wandb. Its id follows from the folder, so sending it again finds the same run."""

    def __init__(
        self, folder: ConfigurationFolder, record: RunRecord, settings: WandbSettings
    ) -> None:
        self._to, self._record = _Destination(folder, settings), record
        self._folder, self._hash = folder.run(record.seed), identity_hash(folder.read_identity())
        salt = os.environ.get("WANDB_RUN_ID")  # wandb never reuses the id of a deleted run
        self._id = short_hash([self._hash, record.seed, record.started, salt])
        self._receipt = self._to.root / "wandb" / f"sent-{self._id}-{self._to.key}"
        self._lock = FileLock(f"{self._receipt}.lock", timeout=0)

    def is_up_to_date(self) -> bool:
        return self._receipt.exists() and self._receipt.read_text() == self._state()

    def open(self) -> None:
        to, record = self._to, self._record
        self._lock.acquire()
        self._receipt.unlink(missing_ok=True)
        if not to.is_online:  # an offline run cannot be resumed, so a whole one takes its place
            for earlier in to.root.glob(f"wandb/offline-run-*-{self._id}"):
                shutil.rmtree(earlier)
        provenance = record.model_dump(include={"seed", "versions", "hardware", "git_commit"})
        self._run = to.open(
            self._id,
            f"{to.label} {to.env} seed {record.seed}",
            f"{to.env} {to.label}-{self._hash}",
            os.environ.get("WANDB_JOB_TYPE", "train"),
            to.config | provenance,
        )
        self._run.define_metric(STEP)
        self._run.define_metric("*", step_metric=STEP)
        # wandb's counter follows the env steps, so the server itself says what it already has.
        self._counter = self._next = self._run.step
        known = dict(self._run.summary).get("resumes", 0) if self._counter else 0
        if record.inexact:  # what was sent from beyond the checkpoint did not happen again
            self._next = min([self._next, *(step + 1 for step in record.resumed_at[known:])])
        self._run.summary.update({"status": "running", "resumes": len(record.resumed_at)})

    def log(self, before: int, last_step: int | None = None) -> None:
        for step, row in history(self._folder, self._record.budget, last_step):
            if self._next <= step < before:
                self._run.log(row, step=max(step, self._counter), commit=True)
                self._next, self._counter = step + 1, max(step, self._counter) + 1

    def finish(self) -> str:
        """Send the rest, and say in a few words where it went."""
        record = self._record = self._folder.read_record() or self._record
        if record.status in ("finished", "diverged"):
            self.log(record.steps + 1, record.steps)
        else:  # its last window of episodes may yet grow
            self.log(record.steps)
        summary = record.model_dump(include={"steps", "seconds", "inexact", "weights_sha256"})
        self._run.summary.update(
            summary
            | {
                "status": "interrupted" if record.status == "running" else record.status,
                "score": record.counted_score,
                "failure": record.failure and record.failure.cause,
            }
        )
        where = self._run.project_url if self._to.is_online else None
        self._run.finish(_EXIT_CODES.get(record.status, _KILLED))
        self._receipt.write_text(self._state())
        self._lock.release()
        return f"sent to {where or self._to.project}" if self._to.is_online else "written offline"

    def _state(self) -> str:
        return short_hash([self._record.model_dump(exclude_defaults=True), self._to.tags])


class AgentTrial:
    """The run that `wandb agent` waits for. It holds the aggregate over the trial's seeds."""

    def __init__(self, target: Target) -> None:
        self._target, self._folder = target, ConfigurationFolder(target.folder)
        # Left in place, these would force every seed into this one run.
        self._id = os.environ.pop("WANDB_RUN_ID")
        self._sweep_id = os.environ.pop("WANDB_SWEEP_ID")
        path = os.environ.pop("WANDB_SWEEP_PARAM_PATH", None)
        drawn = yaml.safe_load(Path(path).read_bytes()) if path and os.path.isfile(path) else {}
        self._drawn = {key: each["value"] for key, each in drawn.items() if isinstance(each, dict)}
        self._run: wandb.Run | None = None

    @classmethod
    def from_environment(cls, targets: Sequence[Target]) -> Self | None:
        if not (os.environ.get("WANDB_SWEEP_ID") and os.environ.get("WANDB_RUN_ID")):
            return None
        if len(targets) > 1:
            raise InputError("a trial of `wandb agent` must be one configuration: leave out -m.")
        return cls(targets[0])

    def open(self) -> wandb.Run:
        if self._run is None:
            to = _Destination(self._folder, self._target.wandb)
            name, config = f"{to.label} {to.env}", {"settings": to.config} | self._drawn
            self._run = to.open(
                self._id, name, "trials", "aggregate", config, sweep_id=self._sweep_id
            )
        return self._run

    def finish(self) -> None:
        records = [self._folder.run(seed).read_record() for seed in self._target.seeds]
        scores = [each.counted_score for each in records if each and each.counted_score is not None]
        run, is_whole = self.open(), len(scores) == len(records)
        if is_whole:  # the mean of the seeds that happened to end would mislead the search
            spread = {"score_std": statistics.stdev(scores)} if len(scores) > 1 else {}
            run.log({"score": statistics.fmean(scores), "seeds": len(scores), **spread})
        run.finish(0 if is_whole else 1)
