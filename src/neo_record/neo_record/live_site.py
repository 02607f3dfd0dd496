"""The live page over HTTP, and what it is told."""

from base64 import b64encode
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import cv2
from flask import Flask, Response, abort, jsonify, request, send_from_directory

from neo_core.errors import NeoError
from neo_core.images import Picture, PictureDecoder, is_whole_jpeg, to_rgb
from neo_data.view.site import PAGE as VIEWER_PAGE
from neo_record.screen import View

PAGE = Path(__file__).parent / "page"
_SHARED = "style.css", "common.js", "fields.js"


def app(
    state: Callable[[], Any], keys: Collection[str], press: Callable[[str], None], prefix: str
) -> Flask:
    site = Flask(__name__, static_folder=PAGE, static_url_path=prefix)

    @site.get(f"{prefix}/viewer/<any({', '.join(map(repr, _SHARED))}):name>")
    def shared(name: str) -> Response:
        return send_from_directory(VIEWER_PAGE, name)

    @site.get(f"{prefix}/data/state")
    def now() -> Response:
        return jsonify(state() | {"keys": list(keys)})

    # A pedal types into whichever window is in front.
    @site.post(f"{prefix}/data/key")
    def key() -> Response:
        if not isinstance(pressed := request.get_json(), str) or pressed not in keys:
            abort(400)
        press(pressed)
        return jsonify()

    site.config["MAX_CONTENT_LENGTH"] = 64
    site.json.sort_keys = False  # type: ignore[attr-defined]
    return site


def as_jpeg(picture: Picture) -> str | None:
    """In base64. A camera's own JPEG passes as it is."""
    if picture.size is None and is_whole_jpeg(picture.data) and "bayer" not in picture.encoding:
        return b64encode(picture.data).decode()
    try:
        rgb = to_rgb(PictureDecoder()(picture))
    except NeoError:
        return None
    return b64encode(cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes()).decode()


def describe(view: View) -> dict[str, Any]:
    streams = view.status.streams if view.status else {}
    return {
        **{name: getattr(view, name) for name in ("state", "clock", "task", "labels", "goal")},
        **{name: getattr(view, name) for name in ("disk", "is_disk_low", "refusal", "problems")},
        "good": view.count.good,
        "count": view.count.describe(view.goal),
        "help": view.keys_help,
        "last": _last(view),
        "streams": {
            name: {"hz": it.rate_hz, "of": it.expected_hz, "problem": it.problem}
            for name, it in streams.items()
        },
        "complaints": view.complaints,
    }


def _last(view: View) -> dict[str, Any] | None:
    if not ((line := view.last) and (take := line.take)):
        return None
    ruling = None if take.discarded else line.current
    waiting = "judging" if view.is_judging else "faulty" if take.faults else "complete"
    return {
        "name": line.name,
        "seconds": take.report.duration_s,
        "outcome": line.outcome,
        "verdict": ruling.verdict if ruling else "discarded" if take.discarded else waiting,
        "reasons": line.reasons,
        "arms": ruling.arms if ruling else {},
    }
