"""Data as others write it, made with PyArrow and PyAV alone: OpenNeoData, and raw episodes."""

import json
from contextlib import contextmanager
from itertools import accumulate, count

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from support.bags import numbered_image, true_joints, true_vector

VIEWS = ("left_wrist_view", "left_wrist_left_tactile", "third_view")
KEYS = tuple(f"observation.images.{view}" for view in VIEWS)
TASKS = ("organize the cable", "wipe the table")
POSE_COLUMNS = ("x", "y", "z", "r1", "r2", "r3", "r4", "r5", "r6", "gripper")
_X265 = "log-level=none:keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0:pools=none"


@contextmanager
def hevc(path, size, closed=False):
    """Gives a function that adds a frame. It has B-frames, and open groups unless `closed`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as file:
        options = {"preset": "ultrafast", "crf": "12", "forced-idr": "1", "x265-params": _X265}
        options["x265-params"] += ":frame-threads=1" + ":open-gop=0" * closed
        stream = file.add_stream("libx265", 30, options=options)
        stream.width, stream.height = size
        order = count(-2)

        def mux(packets):
            for packet in packets:
                # As x265 gives it, except that for a video of two frames it leaves any number.
                packet.dts = next(order)
                file.mux(packet)

        def add(rgb, key=False):
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            frame.pict_type = av.video.frame.PictureType(int(key))
            mux(stream.encode(frame))

        yield add
        mux(stream.encode())


def robot_rows(index):
    """An arm that is commanded two rows ahead of where it is."""
    now, later = np.asarray(index) / 30, (np.asarray(index) + 2) / 30
    rows = {"observation.eef_pose": true_vector(now), "action.eef_pose": true_vector(later)}
    for key, time_s in (("observation.state", now), ("action", later)):
        rows[key] = np.column_stack([true_joints(time_s, 6), true_vector(time_s)[:, 9]])
    return {key: values.astype(np.float32) for key, values in rows.items()}


def open_neo_data(
    root, lengths=(17, 31, 8, 26), size=(64, 48), image=None, cuttable=True, closed=False
):
    """Each frame shows its row's `index`. Every video key breaks into files at its own episode."""
    image = image or (lambda view, index: numbered_image(view, index, size))
    starts = [0, *accumulate(lengths)]
    table = [
        {"episode_index": number, "tasks": [TASKS[number % 2]], "length": length}
        | {"dataset_from_index": starts[number], "dataset_to_index": starts[number + 1]}
        | {"data/chunk_index": 0, "data/file_index": int(number > 1)}
        for number, length in enumerate(lengths)
    ]
    for cut, (view, key) in enumerate(zip(VIEWS, KEYS, strict=True), 1):
        for file, rows in enumerate(filter(None, (table[:cut], table[cut:]))):
            with hevc(root / f"videos/{key}/chunk-000/file-{file:03d}.mp4", size, closed) as add:
                time_s = 0.0
                for row in rows:
                    window = {"chunk_index": 0, "file_index": file, "from_timestamp": time_s}
                    window["to_timestamp"] = time_s = time_s + row["length"] / 30
                    row |= {f"videos/{key}/{name}": value for name, value in window.items()}
                    for frame in range(row["length"]):
                        add(image(view, row["dataset_from_index"] + frame), cuttable and not frame)
    features = _write_rows(root, table)
    for file, rows in enumerate(filter(None, (table[:3], table[3:]))):
        _write(
            root / f"meta/episodes/chunk-000/file-{file:03d}.parquet", pa.Table.from_pylist(rows)
        )
    _write(
        root / "meta/tasks.parquet", pa.table({"task_index": [0, 1], "__index_level_0__": TASKS})
    )
    video = {"dtype": "video", "shape": [*size[::-1], 3], "names": ["height", "width", "channels"]}
    info = {"codebase_version": "v3.0", "robot_type": "ur", "fps": 30, "chunks_size": 1000}
    info |= {"total_episodes": len(lengths), "total_frames": starts[-1], "total_tasks": 2}
    info["data_path"] = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
    info["video_path"] = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
    info["features"] = features | dict.fromkeys(KEYS, video)
    (root / "meta/info.json").write_text(json.dumps(info))
    (root / "meta/stats.json").write_text("{}")
    return root


def _write(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **options)


def _write_rows(root, table):
    """In row groups that begin and end inside episodes."""
    episode = np.repeat(np.arange(len(table)), [row["length"] for row in table])
    index = np.arange(len(episode))
    frame = index - np.array([row["dataset_from_index"] for row in table])[episode]
    columns = robot_rows(index) | {"timestamp": (frame / 30).astype(np.float32)}
    columns |= {"frame_index": frame, "episode_index": episode, "index": index}
    columns["task_index"] = episode % 2
    whole = pa.table({key: list(it) if it.ndim > 1 else it for key, it in columns.items()})
    for file in np.unique(episode > 1):
        part = whole.filter((episode > 1) == file)
        _write(root / f"data/chunk-000/file-{file:03d}.parquet", part, row_group_size=20)
    return {
        key: {"dtype": values.dtype.name, "shape": [values[0].size], "names": None}
        for key, values in columns.items()
    }


def write_csv(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, "%.9f", ",", header=",".join(header), comments="")


def raw_video(folder, view, numbers, times_ms=None, size=(64, 48), image=None):
    channel = folder / f"observation.image.{view}"
    with hevc(channel / "video.mp4", size) as add:
        for number in numbers:
            add(image(number) if image else numbered_image(view, number, size))
    times_ms = np.round(np.asarray(numbers) * 1000 / 30) if times_ms is None else times_ms
    write_csv(channel / "timestamps_raw.csv", ["timestamp_ms"], times_ms)
    write_csv(channel / "timestamps.csv", ["timestamp_ms"], times_ms[:-1])


def raw_episode(folder, frames=21, first=0, **metadata):
    """One arm, as the collector leaves it: the logs are a row shorter than the videos."""
    numbers = np.arange(first, first + frames)
    for view in VIEWS[:2]:
        raw_video(folder, view, numbers)
    rows, times_ms = robot_rows(numbers[:-1]), np.round(numbers[:-1] * 1000 / 30)
    joints = [*(f"j{n}" for n in range(1, 7)), "gripper"]
    for channel, key, names in (
        ("observation.state.eef_pose", "observation.eef_pose", POSE_COLUMNS),
        (
            "actions.eef_pose",
            "action.eef_pose",
            [*(f"tcp.{n}" for n in POSE_COLUMNS[:9]), "gripper.pos"],
        ),
        ("observation.state.joint_position", "observation.state", joints),
        ("actions.joint_position", "action", joints),
    ):
        table = np.column_stack([times_ms, rows[key]])
        write_csv(folder / channel / "data.csv", ["timestamp_ms", *names], table)
    about = {"total_frames": frames, "robot": "arx5_single", "task_title": TASKS[0]} | metadata
    (folder / "metadata.json").write_text(json.dumps(about))
    return folder
