"""`make test`: the whole suite, in two pytest processes. Arguments go to both.

Tests marked `realtime` run one at a time, and spend much of that waiting. The others run meanwhile
in the processor time that is left over, so they never hold a real-time test up.
"""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

PYTEST = [sys.executable, "-m", "pytest", *sys.argv[1:]]
# A thread that spins while it waits for another would use up what little time there is.
SLEEPING_THREADS = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}


def set_session_niceness(pid, niceness):
    """Linux may share the processor out between sessions first, and each node has its own."""
    with suppress(OSError):
        Path(f"/proc/{pid}/autogroup").write_text(str(niceness))


def start_the_rest(log):
    command = ["chrt", "--idle", "0", *PYTEST, "-m", "not realtime", "--timeout", "1800"]
    options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": subprocess.STDOUT}
    rest = subprocess.Popen(
        command, env=os.environ | SLEEPING_THREADS, start_new_session=True, **options
    )
    set_session_niceness(rest.pid, 19)
    return rest


def run_lanes(log):
    def interrupt(number, _):
        with suppress(ProcessLookupError):
            os.killpg(rest.pid, signal.SIGINT)
        if number != signal.SIGINT:  # Ctrl-C reaches this lane by itself.
            realtime.send_signal(signal.SIGINT)

    rest, realtime = start_the_rest(log), subprocess.Popen([*PYTEST, "-m", "realtime"])
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, interrupt)
    realtime.wait()
    set_session_niceness(rest.pid, 0)
    print("Waiting for the tests that do not depend on real time", flush=True)
    return {realtime.returncode, rest.wait()}


def main():
    with tempfile.TemporaryFile() as log:
        statuses = run_lanes(log)
        log.seek(0)
        sys.stdout.buffer.write(log.read())
    return 0 if statuses - {pytest.ExitCode.NO_TESTS_COLLECTED} == {0} else 1


if __name__ == "__main__":
    sys.exit(main())
