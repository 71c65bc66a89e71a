"""Writing frames to an MP4 or a GIF."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

Writer = Callable[[Image.Image], None]

_SMALLEST_SIDE = 200  # pixels; players would blur a smaller picture as they enlarge it


def as_picture(frame: Any) -> Image.Image:
    """An env's frame, as bytes or as floats from 0 to 1, in RGB and at a size to watch."""
    values = np.asarray(frame)
    if values.ndim not in (2, 3):
        raise ValueError(f"render() gave {type(frame).__name__} where an image is needed")
    if values.dtype.kind in "fb" and values.max() <= 1:
        values = np.rint(values * 255)
    picture = Image.fromarray(values.astype(np.uint8)).convert("RGB")
    factor = math.ceil(_SMALLEST_SIDE / max(picture.size))
    size = factor * picture.width, factor * picture.height
    return picture.resize(size, Image.Resampling.NEAREST)


def open_video(path: Path, fps: float) -> AbstractContextManager[Writer]:
    return _gif(path, fps) if path.suffix == ".gif" else _mp4(path, fps)


@contextmanager
def _mp4(path: Path, fps: float) -> Iterator[Writer]:
    import av

    with av.open(path, "w", options={"movflags": "faststart"}) as container:
        rate = Fraction(fps).limit_denominator(1000)
        stream = container.add_stream("h264", rate, {"preset": "veryfast"})
        stream.pix_fmt = "yuv420p"  # what browsers play; it needs even sides

        def write(picture: Image.Image) -> None:
            if not stream.codec_context.is_open:
                stream.width, stream.height = (side + side % 2 for side in picture.size)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")))

        yield write
        container.mux(stream.encode(None))


@contextmanager
def _gif(path: Path, fps: float) -> Iterator[Writer]:
    pictures: list[Image.Image] = []

    def write(picture: Image.Image) -> None:
        reduced = picture.quantize(method=Image.Quantize.FASTOCTREE)
        # All frames wait in memory, and a policy that is stuck shows the same one for long.
        pictures.append(pictures[-1] if pictures and reduced == pictures[-1] else reduced)

    yield write
    # A GIF counts in hundredths of a second. Rounding each frame's time would add up.
    starts = np.rint(np.arange(len(pictures) + 1) * 100 / fps).astype(int)
    durations = (10 * np.diff(starts)).tolist()
    pictures[0].save(path, save_all=True, append_images=pictures[1:], duration=durations, loop=0)
