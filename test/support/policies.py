"""Small policies with layouts, and a server that is not Neo's."""

from contextlib import contextmanager
from threading import Thread

import numpy as np
from websockets.sync.server import serve

from neo_policy import wire
from neo_policy.layout import Layout

POSE, VIEW = "observation.eef_pose", "observation.images.left_wrist_view"
FIELD = "observation.force.left_wrist_left"


def layout_of(inputs=None, **changes):
    inputs = inputs or {
        POSE: {"shape": [10]},
        VIEW: {"shape": [18, 32, 3], "dtype": "uint8"},
        FIELD: {"shape": [9, 16, 3], "offsets": [-2, -1, 0]},
    }
    data = {"inputs": inputs, "force_unit": "N", "action": {"size": 10, "chunk": 12}, "horizon": 5}
    return Layout.parse(data | {"prompt": "rise"} | changes, "the test's layout")


class Riser:
    """Goes up by a millimetre a step, or gives whatever `reply` makes of the request."""

    def __init__(self, layout=None, reply=None):
        self.layout, self.reply = layout or layout_of(), reply
        self.seen, self.resets = [], 0

    def reset(self):
        self.resets += 1

    def infer(self, observation):
        self.seen.append(observation)
        steps = np.arange(1, self.layout.action.chunk + 1)[:, None]
        actions = observation[POSE] + 0.001 * steps * np.eye(10)[2]
        return {"actions": self.reply(actions) if self.reply else actions}


@contextmanager
def foreign_server(answer, metadata=None):
    """Gives its URL. `answer` turns a request into a map, or into the frame to send."""

    def converse(connection):
        connection.send(wire.pack(metadata or {}))
        for message in connection:
            reply = answer(wire.unpack(message))
            connection.send(wire.pack(reply) if isinstance(reply, dict) else reply)

    with serve(converse, "127.0.0.1", 0, max_size=None, logger=wire.SILENT) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
