import subprocess
import sys

# In a process of its own, whose memory no other test moves.
TAKES = """
import re, sys
from pathlib import Path
from neo_record.bag import Channel
from neo_record.mcap_bag import McapBag
from neo_record.take_writer import TakeWriter

for number, frames in enumerate([1, 40, 40, 150, 150, 40]):
    writer = TakeWriter(Path(sys.argv[1], str(number)), McapBag)
    for _ in range(frames):
        writer.write(Channel("/camera", "sensor_msgs/msg/CompressedImage"), b"x" * 80_000, 1)
    writer.close()
    print(re.search(r"RssAnon:\\s+(\\d+)", Path("/proc/self/status").read_text())[1])
"""


def test_what_a_late_disk_made_wait_in_memory_is_given_back_with_the_take(tmp_path):
    used_kb = [*map(int, subprocess.check_output([sys.executable, "-c", TAKES, tmp_path]).split())]
    assert len(used_kb) == 6
    assert max(used_kb) - used_kb[0] < 3000
