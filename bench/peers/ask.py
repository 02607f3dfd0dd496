"""openpi's own client sends the arrays of REQUEST.npz to URL, COUNT times, with any key given."""

import json
import os
import sys
import time

import numpy as np
from openpi_client.websocket_client_policy import WebsocketClientPolicy

request, url, count = dict(np.load(sys.argv[1])), sys.argv[2], int(sys.argv[3])
client = WebsocketClientPolicy(url, api_key=os.environ.get("NEO_POLICY_KEY"))
result, seconds = {"metadata": client.get_server_metadata()}, []
try:
    for _ in range(count):
        start = time.perf_counter()
        reply = client.infer(request | {"prompt": "pick it up"})
        seconds.append(time.perf_counter() - start)
    result |= {"actions": reply["actions"].tolist(), "timing": reply["server_timing"]}
except RuntimeError as error:
    result["error"] = str(error)
print(json.dumps(result | {"seconds": seconds}))
