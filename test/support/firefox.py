"""The system's Firefox, driven over WebDriver BiDi. Playwright needs a build of its own."""

import json
import shutil
import subprocess
from base64 import b64decode
from contextlib import contextmanager
from itertools import count

import cv2
import numpy as np
from websockets.sync.client import connect

from support.ros import process, wait_for

# Ubuntu's `firefox` is a snap, which cannot read a test's folders.
FIREFOX = shutil.which("firefox-esr")
# With no names and no proxy, it cannot call its maker's servers.
_PREFERENCES = 'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'


class Tab:
    def __init__(self, connection):
        self._connection, self._numbers = connection, count()
        self._ask("session.new", capabilities={})
        self._context = self._ask("browsingContext.create", type="tab")["context"]
        self._tell("browsingContext.setViewport", viewport={"width": 1400, "height": 1000})

    def _ask(self, method, **params):
        number = next(self._numbers)
        self._connection.send(json.dumps({"id": number, "method": method, "params": params}))
        while (reply := json.loads(self._connection.recv(60))).get("id") != number:
            pass
        assert reply["type"] == "success", reply
        return reply["result"]

    def _tell(self, method, **params):
        return self._ask(method, context=self._context, **params)

    def goto(self, url):
        self._tell("browsingContext.navigate", url=url, wait="complete")

    def evaluate(self, expression):
        options = {"target": {"context": self._context}, "awaitPromise": False}
        reply = self._ask("script.evaluate", expression=f"JSON.stringify({expression})", **options)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"].get("value", "null"))

    def press(self, key):
        strokes = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")]
        self._tell("input.performActions", actions=[{"type": "key", "id": "k", "actions": strokes}])

    def pixels(self, selector):
        """What the screen shows of each such element, as RGB."""
        png = b64decode(self._tell("browsingContext.captureScreenshot")["data"])
        screen = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
        elements = f"[...document.querySelectorAll({selector!r})]"
        boxes = self.evaluate(f"{elements}.map((it) => it.getBoundingClientRect())")
        edges = ([round(box[it]) for it in ("top", "bottom", "left", "right")] for box in boxes)
        return [screen[top:bottom, left:right] for top, bottom, left, right in edges]


@contextmanager
def firefox(profile):
    (profile / "user.js").write_text(_PREFERENCES)
    command = FIREFOX, "--headless", "--profile", profile, "--remote-debugging-port", 0
    announced = profile / "WebDriverBiDiServer.json"
    with process(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        server = json.loads(wait_for(lambda: announced.exists() and announced.read_text()))
        address = f"ws://127.0.0.1:{server['ws_port']}/session"
        with connect(address, max_size=None, proxy=None) as connection:
            yield Tab(connection)
