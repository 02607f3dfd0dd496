"""openpi's own server on a loopback PORT. Its policy holds the state under KEY for STEPS."""

import logging
import sys
from typing import Any

import numpy as np
from openpi.serving.websocket_policy_server import WebsocketPolicyServer

port, key, steps = int(sys.argv[1]), sys.argv[2], int(sys.argv[3])


class Holder:
    def infer(self, observation: dict[str, Any]) -> dict[str, Any]:
        return {"actions": np.tile(observation[key], (steps, 1))}


logging.basicConfig(level=logging.INFO, format="%(message)s")
WebsocketPolicyServer(Holder(), "127.0.0.1", port).serve_forever()
