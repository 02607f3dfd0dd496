"""Everything that the page asks for, by path. The server and the saved report both serve this."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from neo_data.curate import curate
from neo_data.curate.arms import arm_models
from neo_data.curate.report import Report
from neo_data.reading.cache import version
from neo_data.reading.catalog import Catalog
from neo_data.reading.episode import Episode
from neo_data.view import episode as shown
from neo_data.view import overview
from neo_data.view.editing import Request, apply, offer
from neo_data.view.playable import playable

PAGE = Path(__file__).parent / "page"
_PATH = re.compile(r"(\d{1,9})/(?:(\d{1,9})/)?([^/]+)")

Parts = dict[str, Callable[[], Any]]


def find_datasets(paths: Sequence[Path]) -> list[Catalog]:
    """Each path is a dataset, or a folder of them."""
    roots = []
    for path in paths:
        inner = [info.parents[1] for info in sorted(path.glob("[!.]*/meta/info.json"))]
        roots += [path] if (path / "meta").is_dir() or not inner else inner
    return [Catalog(root) for root in dict.fromkeys(root.resolve() for root in roots)]


def _version(catalog: Catalog) -> object:
    """Every writer makes and removes a folder of drafts, which the working folder's time shows."""
    work = catalog.layout.work
    return version(catalog.layout.info), work.exists() and version(work)


class Site:
    """Snapshots of the datasets. Curation runs behind them, so that the page opens at once."""

    def __init__(self, catalogs: Sequence[Catalog], arm: str | None, edits: bool = False) -> None:
        arm_models([arm] if arm else [])  # An unknown arm is refused here, and not in the page.
        self._catalogs, self._arm, self.edits = list(catalogs), arm, edits
        self._versions = [_version(catalog) for catalog in catalogs]
        self._renewing, self._curating = threading.Lock(), threading.Lock()
        self._scratch = TemporaryDirectory(prefix="neo-view-", ignore_cleanup_errors=True)
        self._reports: list[Future[Report]] = [Future() for _ in catalogs]
        self._encoding: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)
        threading.Thread(target=self._curate, daemon=True).start()

    def _curate(self) -> None:
        with self._curating:
            for number, report in enumerate(self._reports):
                try:
                    if not report.done():
                        report.set_result(curate(self._catalogs[number].root, arm=self._arm))
                except Exception as error:  # Raised again to whoever asks for the verdicts.
                    report.set_exception(error)

    def _renew(self) -> None:
        """Take new snapshots of the datasets that have changed."""
        with self._renewing:
            for number, catalog in enumerate(self._catalogs):
                if (now := _version(catalog)) != self._versions[number]:
                    self._catalogs[number] = Catalog(catalog.root)
                    self._versions[number], self._reports[number] = now, Future()
                    threading.Thread(target=self._curate, daemon=True).start()

    def edit(self, number: int, request: Request) -> dict[str, Any]:
        return apply(self._catalogs[number].root, request)

    def wait_for_verdicts(self) -> None:
        wait(self._reports)

    def get(self, path: str) -> Any:
        """JSON, or a video's file. Raises LookupError for a path that leads nowhere."""
        if path == "overview":
            self._renew()
            return overview.overview(self._catalogs)
        if not (match := _PATH.fullmatch(path)):
            raise LookupError(path)
        number, index, name = int(match[1]), match[2], match[3]
        catalog = self._catalogs[number]
        make = (self._episode(number, catalog.place(int(index))) if index else self._all(number))[
            name
        ]
        with shown.naming_damage(catalog):
            return make()

    def paths(self) -> Iterator[str]:
        yield "overview"
        for number, catalog in enumerate(self._catalogs):
            yield from (f"{number}/{name}" for name in self._all(number))
            for place, index in enumerate(catalog.indices):
                yield from (f"{number}/{index}/{name}" for name in self._episode(number, place))

    def drop_encoded_videos(self) -> None:
        for path in Path(self._scratch.name).iterdir():
            path.unlink()

    def _all(self, number: int) -> Parts:
        catalog = self._catalogs[number]
        return {
            "labels": partial(overview.labels, catalog),
            "edits": partial(offer, catalog, self.edits),
            "verdicts": partial(self._judged, number, partial(overview.verdicts, catalog)),
        }

    def _episode(self, number: int, place: int) -> Parts:
        episode = Episode(self._catalogs[number], place)
        chunks = -(-len(episode) // shown.CHUNK_FRAMES) if episode.catalog.force_units else 0
        return {
            "episode": partial(shown.describe, episode),
            "forces": partial(shown.net_forces, episode),
            "findings": partial(
                self._judged, number, lambda it: it.episode(episode.index).as_dict()
            ),
            **{f"fields-{n}": partial(shown.field_chunk, episode, n) for n in range(chunks)},
            **{
                f"video-{n}.mp4": partial(self._video, episode, key, f"{number}-{place}-{n}.mp4")
                for n, key in enumerate(shown.cameras(episode))
            },
        }

    def _judged(self, number: int, show: Callable[[Report], Any]) -> Any:
        # A request that waited would hold one of the six connections that a browser allows.
        report = self._reports[number]
        return show(report.result()) if report.done() else {"pending": True}

    def _video(self, episode: Episode, key: str, name: str) -> Path:
        spare = Path(self._scratch.name, f"{hash(version(episode.window(key).path))}-{name}")
        with self._encoding[spare]:
            return playable(episode, key, spare)
