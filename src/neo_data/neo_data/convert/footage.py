"""The second pass over a bag: pictures to video and force fields, in bounded memory."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from neo_core.errors import NeoError, naming
from neo_core.images import DamagedImageError, Picture, luma
from neo_core.rig import Stream
from neo_data.bags import Bag
from neo_data.convert.measurements import Gathered
from neo_data.convert.scan import Scanned
from neo_data.convert.video import KEY_FRAME_EVERY, PieceEncoder, VideoWriter
from neo_data.fields import FieldWriter, PackedField, pack
from neo_data.quality import frames as quality
from neo_data.writing import Force, Video
from neo_force.converter import LOADED_REFERENCE
from neo_observe.align import Times
from neo_observe.eye import Eye
from neo_observe.keys import FPS

# Pieces are cut by content alone, so the files do not depend on the number of threads.
_PIECE_ROWS = 60
_PIECE_BYTES = 8 << 20
# Large raw images fill memory before they fill the threads.
_WAITING_BYTES = 128 << 20


@dataclass
class Camera:
    """What to make of one camera, and then what came of each row."""

    item: Scanned
    # For each row, the number of its message on the topic.
    numbers: Times
    video: Video | None
    looks: Gathered
    force: Force | None = None
    force_about: dict[str, Any] = field(default_factory=dict)
    # For each row of a finger with force fields.
    references: Sequence[Picture] = ()
    fresh: list[bool] = field(default_factory=list)
    corrupt: list[bool] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    wrenches: list[NDArray[np.float32]] = field(default_factory=list)

    def check_reference(self, first_row: int) -> None:
        """A gel that springs back was loaded in its reference, so earlier fields are wrong too."""
        problems = self.problems
        for row in range(first_row, len(problems)):
            if problems[max(row - 2, 0) : row + 1] == [LOADED_REFERENCE] * 3:
                raise NeoError(
                    f"{self.item.topic} shows at {row / FPS:.2f} s that {LOADED_REFERENCE}, "
                    "or use --no-force"
                )


@dataclass(frozen=True)
class _Piece:
    first_row: int
    pictures: list[Picture]
    before: Picture | None
    references: Sequence[Picture]
    stream: Stream
    size: tuple[int, int]
    encode: bool

    @property
    def bytes(self) -> int:
        return sum({id(picture): len(picture.data) for picture in self.pictures}.values())


@dataclass
class _Result:
    # NaN where a row has no wrench.
    wrenches: NDArray[np.float32]
    fresh: list[bool] = field(default_factory=list)
    corrupt: list[bool] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    fields: list[PackedField] = field(default_factory=list)
    looks: list[quality.Look] = field(default_factory=list)
    packets: list[Any] = field(default_factory=list)
    histogram: NDArray[np.int64] | None = None
    last_good: Picture | None = None


def _process(piece: _Piece) -> _Result:
    eye = Eye(piece.stream.sensor, piece.before)
    gel = piece.stream.kind == "tactile"
    encoder = PieceEncoder(piece.size, piece.first_row, gel) if piece.encode else None
    result = _Result(np.full((len(piece.pictures), 6), np.nan, np.float32))
    for slot, picture in enumerate(piece.pictures):
        if piece.references:
            eye.tare(piece.references[slot])
        sight = eye.see(picture)
        if (size := (sight.frame.width, sight.frame.height)) != piece.size:
            raise NeoError(
                "changes from {}×{} to {}×{} ".format(*piece.size, *size)
                + f"at {(piece.first_row + slot) / FPS:.2f} s; keep the camera to one mode"
            )
        result.fresh.append(sight.fresh)
        result.corrupt.append(sight.picture != picture)
        result.last_good = sight.picture
        result.looks.append(quality.measure(luma(sight.frame)))
        if reading := sight.reading:
            result.fields.append(pack(reading.force, reading.contact, reading.valid))
            result.problems.append(reading.problem)
        if sight.wrench is not None:
            result.wrenches[slot] = sight.wrench
        if encoder:
            encoder.add(sight.frame)
    if encoder:
        result.packets, result.histogram = encoder.finish()
    return result


class _Reel:
    """Cuts one camera's messages into pieces, and writes their results in order."""

    def __init__(self, camera: Camera, files: ExitStack) -> None:
        self.camera = camera
        self._seen = self._row = self._bytes = 0
        self._pictures: list[Picture] = []
        self._before: Picture | None = None
        self._last_good: Picture | None = camera.item.first
        video, force, size = camera.video, camera.force, camera.item.size
        gel = camera.item.stream.kind == "tactile"
        self._video = files.enter_context(VideoWriter(video.path, size, gel)) if video else None
        about = camera.force_about
        self._fields = files.enter_context(FieldWriter(force.path, about)) if force else None

    def cut(self, decode: Callable[[], Any]) -> list[_Piece]:
        """The pieces that the topic's next message completes."""
        numbers, picture, pieces = self.camera.numbers, None, []
        while self._row < len(numbers) and numbers[self._row] == self._seen:
            if picture is None:
                picture = Picture.of(decode())
                self._bytes += len(picture.data)
            self._pictures.append(picture)
            self._row += 1
            is_full = len(self._pictures) >= _PIECE_ROWS or self._bytes >= _PIECE_BYTES
            if self._row == len(numbers) or (is_full and self._row % KEY_FRAME_EVERY == 0):
                pieces.append(self._piece())
        self._seen += 1
        return pieces

    def _piece(self) -> _Piece:
        camera, pictures, before = self.camera, self._pictures, self._before
        self._pictures, self._before, self._bytes = [], pictures[-1], 0
        first_row, item = self._row - len(pictures), camera.item
        references = camera.references[first_row : self._row]
        encode = camera.video is not None
        return _Piece(first_row, pictures, before, references, item.stream, item.size, encode)

    def write(self, piece: _Piece, future: "Future[_Result]") -> None:
        with naming(self.camera.item.topic):
            try:
                result = future.result()
            except DamagedImageError:
                # It begins amid damaged frames, and only now is the last good one known.
                result = _process(replace(piece, before=self._last_good))
        self._last_good = result.last_good
        self.camera.fresh += result.fresh
        self.camera.corrupt += result.corrupt
        self.camera.looks.add(quality.columns(self.camera.item.stream.name, result.looks))
        if self._fields:
            self.camera.problems += result.problems
            self.camera.check_reference(piece.first_row)
            self.camera.wrenches.append(result.wrenches)
            for packed in result.fields:
                self._fields.add(packed)
        if self._video and self.camera.video and result.histogram is not None:
            self._video.add(result.packets)
            self.camera.video.histogram[:] += result.histogram


def film(bag: Bag, cameras: list[Camera], threads: int, advance: Callable[[float], None]) -> None:
    """Write the cameras' files, and fill in their rows. `advance` gets each share that is done."""
    cv2.setNumThreads(1)
    with ExitStack() as files:
        reels = {camera.item.topic: _Reel(camera, files) for camera in cameras}
        pool = ThreadPoolExecutor(threads)
        files.callback(pool.shutdown, cancel_futures=True)
        waiting: deque[tuple[_Reel, _Piece, Future[_Result]]] = deque()
        rows = sum(len(camera.numbers) for camera in cameras)

        def drain(keep: int) -> None:
            while len(waiting) > keep or sum(it[1].bytes for it in waiting) > _WAITING_BYTES:
                reel, piece, future = waiting.popleft()
                reel.write(piece, future)
                advance(len(piece.pictures) / rows)

        for message in bag.messages(reels):
            reel = reels[message.topic]
            for piece in reel.cut(message.decode):
                waiting.append((reel, piece, pool.submit(_process, piece)))
                # A view is done sooner than a finger, and must not leave its thread idle.
                drain(2 * threads - 1)
        drain(0)
    if any(len(camera.fresh) != len(camera.numbers) for camera in cameras):
        raise NeoError("changed while it was read; convert it again once it is complete")
