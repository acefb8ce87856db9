"""A before-and-after video of a series, which any player opens."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from polrr.utils.files import atomic_write


def write_film(path: Path, pictures: Iterable[NDArray[np.uint8]], rate: Fraction) -> None:
    """RGB `(H, W, 3)` pictures as H.264, all at the size of the first."""
    with atomic_write(path) as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("h264", rate, {"preset": "veryfast"})
        stream.pix_fmt = "yuv420p"
        for index, picture in enumerate(pictures):
            if index == 0:
                # The colour that players expect is sampled at every other pixel.
                stream.height, stream.width = (max(x // 2 * 2, 2) for x in picture.shape[:2])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
