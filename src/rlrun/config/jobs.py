"""From the overrides of each job to configurations that are checked and ready to train."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rlrun.base.errors import InputError
from rlrun.base.settings import flatten
from rlrun.config.checks import label, read_request, screen_task
from rlrun.config.composition import Composer
from rlrun.config.launchers import choose_launcher
from rlrun.config.study import JobWords, Study
from rlrun.envs.settings import EnvSettings
from rlrun.study.planning import Configuration, configure, explain_fresh_folder


class JobBuilder:
    def __init__(self, composer: Composer, study: Study, command: str) -> None:
        self._composer, self._study, self._command = composer, study, command
        with self._naming(study.jobs[0]):
            first = read_request(composer.compose(study.jobs[0].overrides).values)
        self.launcher = choose_launcher(composer, study.words("hydra"), first.output_dir)

    def build_all(self) -> list[Configuration]:
        """Jobs that come to the same folder become one, with the seeds of both."""
        merged: dict[Path, Configuration] = {}
        for job in self._study.jobs:
            with self._naming(job):
                built = self.build(job)
            earlier = merged.get(built.job.folder)
            merged[built.job.folder] = _merged(earlier, built) if earlier else built
        _refuse_namesakes([each.request.env for each in merged.values()])
        return [*merged.values()]

    def build(self, job: JobWords) -> Configuration:
        composed = self._composer.compose(job.overrides)
        request = read_request(composed.values)
        name, task = label(request, composed.defaults), screen_task(request)
        configuration = configure(request, task, name, self._command, self.launcher.has_gpu)
        configuration.overlays, configuration.variant = composed.overlays, job.variant
        configuration.notices += composed.notices
        explain_fresh_folder(configuration)
        return configuration

    @contextmanager
    def _naming(self, job: JobWords) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if own := _own_words(job, self._study.jobs):
                raise InputError(f"in the job {own}: {error}") from error
            raise


def _refuse_namesakes(envs: Sequence[EnvSettings]) -> None:
    """A class is known by its bare name, so a report would take two for one task."""
    classes: dict[str, str] = {}
    for env in envs:
        is_bare = env.entry_point and env.entry_point.endswith(f":{env.id}")
        if is_bare and classes.setdefault(env.id, str(env.entry_point)) != env.entry_point:
            raise InputError(
                f"{classes[env.id]} and {env.entry_point} would both be the task {env.id}. Give "
                "each a file of its own in conf/env/."
            )


def _own_words(job: JobWords, jobs: Sequence[JobWords]) -> str:
    shared = set.intersection(*({word.input_line for word in each.overrides} for each in jobs))
    words = [str(each.input_line) for each in job.overrides if each.input_line not in shared]
    return " ".join([*([f"variant={job.variant}"] if job.variant else []), *words])


def _merged(first: Configuration, second: Configuration) -> Configuration:
    ours, theirs = (
        dict(flatten(each.request.model_dump(exclude={"seeds", "steps"})))
        for each in (first, second)
    )
    if differing := [key for key, value in ours.items() if theirs.get(key) != value]:
        raise InputError(
            f"two jobs differ only in {differing[0]}, which does not change training, so they "
            "would share a folder. Give it one value."
        )
    if first.variant != second.variant:
        first.notices.append(
            f"The variant {second.variant} has the same settings, and runs as this one."
        )
    return first.with_request(seeds=tuple(sorted({*first.request.seeds, *second.request.seeds})))
