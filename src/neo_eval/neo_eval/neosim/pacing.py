"""When a policy is asked, and which of its steps are taken."""

from collections.abc import Iterator, Mapping
from typing import Any

from neo_eval.neosim.asking import Asker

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
