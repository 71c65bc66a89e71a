"""Record a final policy's evaluation episodes as an MP4 or a GIF. No display is needed."""

from collections.abc import Sequence
from pathlib import Path

from rlrun.base.errors import InputError
from rlrun.commands.arguments import Parser

_RANGES = {"episodes": (1, 1000), "pace": (0.1, 100_000), "seconds": (0.1, 100_000)}


def main(argv: Sequence[str]) -> int:
    parser = Parser("video", __doc__)
    parser.add_argument("folder", type=Path, help="a seed, or a configuration for its median seed")
    parser.add_argument(
        "overrides", nargs="*", metavar="key=value", help="such as env.max_episode_steps=200"
    )
    parser.add_argument("--episodes", type=int, default=1, metavar="N", help="default: 1")
    parser.add_argument("--sampled", action="store_true", help="explore as at the end of training")
    parser.add_argument(
        "--pace", type=float, metavar="N", help="env steps a second; default: the env's render_fps"
    )
    parser.add_argument(
        "--seconds", type=float, default=60, metavar="N", help="shown of an episode; default: 60"
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help=".mp4 or .gif; default: an MP4 named after the run"
    )
    parser.add_argument("--force", action="store_true", help="replace that file if it exists")
    flags = parser.parse_intermixed_args(argv)
    for name, (low, high) in _RANGES.items():
        if (value := getattr(flags, name)) is not None and not low <= value <= high:
            raise InputError(f"--{name} {value}: should be from {low} to {high:,}.")

    from rlrun.policies.output import new_file, require
    from rlrun.policies.recording import record
    from rlrun.policies.selection import choose_run
    from rlrun.policies.shot import Shot
    from rlrun.tracking.summary import number_text

    run = choose_run(flags.folder)
    path = flags.out or Path(f"{run.stem}.mp4")
    if path.suffix == ".mp4":
        require("an MP4, unlike --out FILE.gif,", "video", "av")
    shot = Shot(
        run.folder,
        run.seed,
        flags.overrides,
        flags.episodes,
        flags.sampled,
        flags.pace,
        flags.seconds,
    )
    with new_file(path, [".mp4", ".gif"], flags.force) as draft:
        print(f"Recording {run}", flush=True)
        scenes = record(shot, draft)
    for number, (raw_return, length, is_cut) in enumerate(scenes):
        cut = f"; the video stops after {flags.seconds:g} s (see --seconds)" if is_cut else ""
        print(f"  episode {number}: return {number_text(raw_return)}, length {length:,}{cut}")
    print(f"Wrote {path}")
    return 0
