"""Copies of the world, on their way from the physics to a thread that draws them."""

from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event

import mujoco

# One is being drawn while the others wait, so a burst of other work costs no frame.
_COPIES = 3


class Exposures:
    """Short of CPU for longer, the oldest are dropped, and the physics keeps time."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        self._free = [mujoco.MjData(model) for _ in range(_COPIES)]
        self._waiting: SimpleQueue[tuple[int, mujoco.MjData]] = SimpleQueue()

    def take(self, stamp_ns: int, data: mujoco.MjData) -> None:
        with suppress(Empty):
            copy = self._free.pop() if self._free else self._waiting.get_nowait()[1]
            mujoco.mj_copyData(copy, self._model, data)
            self._waiting.put((stamp_ns, copy))

    def until(self, stopping: Event) -> Iterator[tuple[int, mujoco.MjData]]:
        while not stopping.is_set():
            try:
                stamp_ns, data = self._waiting.get(timeout=0.1)
            except Empty:
                continue
            yield stamp_ns, data
            self._free.append(data)
