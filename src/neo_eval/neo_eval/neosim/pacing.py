"""When a policy is asked, and which of its steps are taken."""

from collections import deque
from collections.abc import Iterator, Mapping
from itertools import count
from math import ceil
from typing import Any

from neo_core.errors import NeoError
from neo_core.rig import Deployment
from neo_eval.neosim.asking import Asker
from neo_policy.layout import EEF_ACTION, NotFinite
from neo_policy.schedule import Schedule, rows_between_requests
from neo_sim.physics.scene import RATE_HZ

Action = Mapping[str, Any]


def waited_for(asker: Asker, horizon: int | None) -> Iterator[Action]:
    """The world stands still until each reply."""
    asker.watch([0])
    while True:
        key, chunk = asker.ask()
        taken = chunk[: horizon or asker.horizon]
        for done, row in enumerate(taken, 1):
            yield {key: row}
            asker.watch(range(len(taken) - done, asker.reach + 1, len(taken)), row)


def delayed(asker: Asker, horizon: int | None, latency_s: float) -> Iterator[Action]:
    """As under the policy node: the world runs on, expired steps are dropped and seams blended."""
    asker.watch([0])
    key, chunk = asker.ask()
    lag, period = _timing(asker, len(chunk), horizon, latency_s)
    standing = asker.env.world.command()[key]
    schedule = Schedule(len(asker.env.task.hands), key == EEF_ACTION, standing)
    awaited = deque([(0, chunk)])
    for row in count():
        while awaited and awaited[0][0] + lag <= row:
            _take(schedule, *awaited.popleft(), row)
        yield {key: (sent := schedule.latest(_ns(row)))}
        ahead = -(row + 1) % period
        asker.watch(range(ahead, asker.reach + 1, period), sent)
        if not ahead:
            given, chunk = asker.ask()
            if given != key:
                raise NeoError(f"infer gave {key} and then {given}; with --latency, keep to one")
            awaited.append((row + 1, chunk))


def _timing(asker: Asker, chunk: int, horizon: int | None, latency_s: float) -> tuple[int, int]:
    """Rows from a request to its reply, and to the next request. One is in flight at a time."""
    lag = ceil(round(latency_s * RATE_HZ, 6))
    wanted = horizon or asker.horizon or chunk
    period = max(rows_between_requests(wanted, chunk, latency_s, asker.anchor), lag)
    pause_s = (asker.env.rig.policy or Deployment()).pause_s
    if lag >= chunk or period + lag - chunk > pause_s * RATE_HZ:
        raise NeoError(
            f"chunks of {chunk} steps cannot bridge {1e3 * latency_s:g} ms, so the policy node "
            "would hold the arm; give a shorter --latency, or train with longer chunks"
        )
    return lag, period


def _take(schedule: Schedule, asked: int, chunk: Any, row: int) -> None:
    try:
        schedule.add(_ns(asked), chunk, _ns(row))
    except NeoError as error:
        raise NotFinite(str(error)) from None


def _ns(row: int) -> int:
    return round(row * 1e9 / RATE_HZ)
