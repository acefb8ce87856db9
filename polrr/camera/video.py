"""Lossless video, one frame at a time. A frame that is damaged or missing fails alone."""

import threading
import zlib
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange
from numpy.typing import NDArray

from polrr.camera.header import Header, white_of
from polrr.utils.errors import UserError
from polrr.utils.files import file_state

VIDEO_SUFFIXES = {".avi", ".mkv", ".mov", ".mp4"}
# Threads ask for frames slightly out of order, so the latest few are kept.
KEPT_FRAMES = 8
LOSSLESS = "Record it as FFV1 or uncompressed grey, or as TIFF or PNG frames."
# A container puts no more bytes than this between packets, unless the demuxer has skipped damage.
MOST_PADDING = 64
BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class Packet(NamedTuple):
    time: int
    # Where decoding can start.
    keyframe_time: int
    precedes_gap: bool = False


class Video:
    def __init__(self, path: Path) -> None:
        self.path = path
        with av.open(str(path)) as container:
            stream = container.streams.video[0]
            self._require_lossless(stream.cctx)
            rate = stream.average_rate
            self.rate = Fraction(rate.numerator, rate.denominator) if rate else None
            packets, self._has_checksums = _index(container, stream)
            self._packets = _numbered(packets, container, stream)
            pixels = stream.cctx.format
            assert pixels is not None
            bits = max(each.bits for each in pixels.components)
            white = white_of(bits) if 8 < bits < 16 and not pixels.is_bayer else None
            self.header = Header(
                "video", stream.cctx.height, stream.cctx.width, 1, pixels.name, white
            )
        # Damage that swallows the next frame usually begins inside this one.
        self._damaged = {
            packet.time
            for packet, following in pairwise(self._packets)
            if packet and packet.precedes_gap and not following
        }
        self._lock = threading.Lock()
        self._recent: OrderedDict[int, NDArray[Any] | None] = OrderedDict()
        self._frames: Iterator[tuple[int, NDArray[Any] | None]] = iter(())
        self._position: int | None = None

    def __len__(self) -> int:
        return len(self._packets)

    def frame(self, index: int) -> NDArray[Any]:
        packet = self._packets[index]
        if not packet and index == len(self) - 1:
            raise UserError(
                f"{self.path} is cut short or damaged: nothing from frame {index + 1} on can be"
                " read. Copy it again."
            )
        if not packet or (values := self._decoded(packet, index)) is None:
            fault = (
                "damaged. Copy the file again" if packet else "missing: damaged, or not recorded"
            )
            raise UserError(f"{self.path} (page {index + 1}) is {fault}.")
        return values

    def _decoded(self, packet: Packet, index: int) -> NDArray[Any] | None:
        with self._lock:
            if packet.time not in self._recent:
                near = (x for x in self._packets[max(index - KEPT_FRAMES, 0) : index + 1] if x)
                start = next(near).keyframe_time
                if self._position is None or not start <= self._position < packet.time:
                    self._frames = self._decode(packet.keyframe_time)
                # If this fails, the next frame that is wanted starts afresh.
                self._position = None
                for time, values in self._frames:
                    self._recent[time] = values
                    if len(self._recent) > KEPT_FRAMES:
                        self._recent.popitem(last=False)
                    if time >= packet.time:
                        self._position = time
                        break
            return self._recent.pop(packet.time, None)

    def _decode(self, start: int) -> Iterator[tuple[int, NDArray[Any] | None]]:
        """None for a damaged frame, and for those that depend on it."""
        with av.open(str(self.path)) as container:
            stream = container.streams.video[0]
            # Seeking in a damaged file can land on the wrong frame.
            if all(self._packets):
                container.seek(start, stream=stream)
            is_sound = False
            for packet in container.demux(stream):
                if not packet.size or (time := packet.pts or 0) < start:
                    continue
                values = None
                is_sound = (is_sound or packet.is_keyframe) and time not in self._damaged
                if is_sound and not packet.is_corrupt:
                    with suppress(av.FFmpegError, IndexError):
                        if not self._has_checksums or _checksum_holds(packet):
                            values = _values(packet.decode()[0])
                is_sound = values is not None
                yield time, values

    def _require_lossless(self, context: av.VideoCodecContext) -> None:
        if context.codec.lossy or not context.codec.lossless:
            raise UserError(
                f"{self.path} is {context.name} video, and lossy compression mixes the angles of a"
                f" mosaic. No setting undoes that. {LOSSLESS}"
            )
        if (context.pix_fmt or "").startswith("yuv") and context.color_range != ColorRange.JPEG:
            raise UserError(
                f"{self.path} is {context.pix_fmt} video, whose values were rescaled. {LOSSLESS}"
            )


def _index(container: Any, stream: av.VideoStream) -> tuple[list[Packet], bool]:
    """The stream's packets, and whether they carry checksums."""
    packets: list[Packet] = []
    end, has_checksums = 0, False
    for packet in container.demux():
        if packet.pos is None:
            continue
        if packets and packet.pos - end > MOST_PADDING:
            packets[-1] = packets[-1]._replace(precedes_gap=True)
        end = packet.pos + packet.size
        if packet.size and packet.stream.index == stream.index:
            time = packet.pts or 0
            is_key = packet.is_keyframe or not packets
            packets.append(Packet(time, time if is_key else packets[-1].keyframe_time))
            if len(packets) <= 2 and stream.cctx.name == "ffv1":
                has_checksums |= _checksum_holds(packet)
    return packets, has_checksums


def _numbered(packets: list[Packet], container: Any, stream: av.VideoStream) -> list[Packet | None]:
    """By frame number, with None for each missing frame, and one None for a missing end."""
    frames_per_tick = float((stream.time_base or 0) * (stream.average_rate or 0))
    places = np.array([packet.time - packets[0].time for packet in packets]) * frames_per_tick
    # Some files state a multiple of their rate, and leave the places between frames empty.
    step = max(round(np.median(np.diff(places))), 1) if packets[1:] else 1
    places /= step
    numbers = places.round().astype(int)
    is_steady = np.abs(places - numbers).max() < 0.25 and (np.diff(numbers) > 0).all()
    if not is_steady or numbers[-1] > 100 * len(packets):
        numbers = np.arange(len(packets))  # Its times do not count its frames.
    by_number = dict(zip(numbers.tolist(), packets, strict=True))
    found = [by_number.get(number) for number in range(numbers[-1] + 1)]

    is_short = stream.frames > len(found) * step
    if not stream.frames and container.duration and len(container.streams) == 1 and is_steady:
        stated = container.duration / av.time_base * float(stream.average_rate or 0)
        is_short = stated > packets[-1].time * frames_per_tick + 1.5 * step
    if is_short and container.format.name == "avi":
        # It has no times, so the frames after a gap cannot be numbered.
        gaps = (number + 1 for number, each in enumerate(found) if each and each.precedes_gap)
        found = found[: next(gaps, None)]
    return found + [None] * is_short


def _checksum_holds(packet: av.Packet[Any]) -> bool:
    """FFV1's decoder hides a slice whose CRC fails. It is zlib's CRC with the bits reversed."""
    return zlib.crc32(bytes(packet).translate(BITS_REVERSED), 0xFFFFFFFF) == 0xFFFFFFFF


def _values(frame: av.VideoFrame) -> NDArray[Any]:
    pixels = frame.format
    is_wide = max(each.bits for each in pixels.components) > 8 or "16" in pixels.name
    if pixels.has_palette or (pixels.is_rgb and not pixels.is_bayer):
        return frame.to_ndarray(format="rgb48le" if is_wide else "rgb24")
    # The first plane as it is. Converting it would rescale it, or demosaic it.
    plane, kind = frame.planes[0], (">u2" if pixels.is_big_endian else "<u2") if is_wide else "u1"
    rows = np.frombuffer(plane, kind).reshape(frame.height, -1)
    return rows[:: -1 if plane.line_size < 0 else 1, : frame.width].copy()


def open_video(path: Path) -> Video:
    return _opened(path.absolute(), file_state(path))


@lru_cache(maxsize=4)
def _opened(path: Path, state: object) -> Video:
    return Video(path)
