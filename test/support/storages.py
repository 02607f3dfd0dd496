"""The same messages in each storage that rosbag2 has."""

import sqlite3

import numpy as np
import zstandard
from mcap.writer import CompressionType, Writer

STRING = "std_msgs/msg/String"


def recording(count=220, size=3000, start_ns=10**18):
    random = np.random.default_rng(0)
    return [
        (f"/topic_{k % 2}", STRING, start_ns + k * 10**7, b"\0\1\0\0" + random.bytes(size))
        for k in range(count)
    ]


def write_mcap(path, messages, compression="NONE", chunk_bytes=30_000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        writer = Writer(file, chunk_bytes, CompressionType[compression], **options)
        writer.start("ros2")
        schema, channels = writer.register_schema(STRING, "ros2msg", b"string data"), {}
        for topic, _, time_ns, data in messages:
            if topic not in channels:
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            writer.add_message(channels[topic], time_ns, data, time_ns)
        writer.finish()
    return path


def open_db3(path, messages, journal="DELETE"):
    path.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(path)
    database.executescript(f"""
        PRAGMA journal_mode = {journal}; PRAGMA synchronous = OFF;
        CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT);
        CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INT, timestamp INT, data BLOB);
        INSERT INTO topics VALUES (0, 'topic_0', 'std_msgs/String'), (1, '/topic_1', '{STRING}');
    """)
    rows = [(int(topic[-1]), time_ns, data) for topic, _, time_ns, data in messages]
    database.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)
    database.commit()
    return database


def write_db3(path, messages):
    open_db3(path, messages).close()
    return path


def file_zstd(path):
    packed = path.with_name(f"{path.name}.zstd")
    packed.write_bytes(zstandard.compress(path.read_bytes()))
    path.unlink()
    return packed


def message_zstd(messages):
    """As rosbag2's threads leave them: a little out of order."""
    packed = [(*message[:3], zstandard.compress(message[3])) for message in messages]
    return [packed[k ^ 1] for k in range(len(packed))]


def splits(folder, messages, name="take", write=write_mcap, suffix="mcap"):
    for number in range(11):
        write(folder / f"{name}_{number}.{suffix}", messages[number * 20 : number * 20 + 20])


STORAGES = {
    "mcap": lambda f, m: write_mcap(f / "take_0.mcap", m),
    "unchunked": lambda f, m: write_mcap(f / "take_0.mcap", m, use_chunking=False),
    "chunk zstd": lambda f, m: write_mcap(f / "take_0.mcap", m, "ZSTD"),
    "chunk lz4": lambda f, m: write_mcap(f / "take_0.mcap", m, "LZ4"),
    "file zstd": lambda f, m: file_zstd(write_mcap(f / "take_0.mcap", m)),
    "message zstd": lambda f, m: write_mcap(f / "take_0.mcap", message_zstd(m)),
    "db3": lambda f, m: write_db3(f / "take_0.db3", m),
    "db3 file zstd": lambda f, m: file_zstd(write_db3(f / "take_0.db3", m)),
    "db3 message zstd": lambda f, m: write_db3(f / "take_0.db3", message_zstd(m)),
    "splits": splits,
    "renamed db3 splits": lambda f, m: splits(f, m, "old name", write_db3, "db3"),
}
