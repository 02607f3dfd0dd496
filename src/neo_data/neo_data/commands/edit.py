"""`neo edit`: delete, restore, relabel or merge episodes, or override their verdict."""

import re
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from shlex import quote
from typing import Any

from neo_core.command import Outcome, ended_as_by_ctrl_c, tally
from neo_core.errors import NeoError
from neo_data.edit import deleting
from neo_data.edit.mending import mend
from neo_data.edit.merging import merge, open_own
from neo_data.edit.relabelling import relabel
from neo_data.layout import UNSETTLED, Layout, read_json
from neo_data.writing import DatasetWriter
from neo_data.writing.deleted import Deleted, read_deleted
from neo_data.writing.editing import editing
from neo_data.writing.writer import read_sources

_EPISODES = "numbers and ranges, as in 3 7-9, or `all`"
_IDS = "an id or bag name from `deleted`, or `all`"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET")
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(work: Callable[[Namespace], Outcome], text: str) -> Callable[..., object]:
        inner = actions.add_parser(work.__name__.strip("_"), help=text, description=text)
        inner.add_argument("--json", action="store_true", default=SUPPRESS, help="print JSON")
        inner.set_defaults(work=work)
        return inner.add_argument

    def on_episodes(add: Callable[..., object]) -> None:
        add("episodes", nargs="+", metavar="EPISODE", help=_EPISODES)
        text = "only those with this task or label; may be repeated"
        add("--where", action="append", default=[], metavar="KEY=VALUE", help=text)

    on_episodes(action(_delete, "move episodes to the bin; later ones move up"))
    add = action(_restore, "put deleted episodes back")
    add("ids", nargs="*", metavar="ID", help=f"{_IDS}; by default, the latest deletion")
    action(_deleted, "list the deleted episodes")
    add = action(_purge, "remove deleted episodes' files for good")
    add("ids", nargs="+", metavar="ID", help=_IDS)
    on_episodes(add := action(_relabel, "change the task, the outcome or other labels"))
    add("--task", metavar="TEXT")
    add("--outcome", metavar="success|failure", help="an empty one removes it")
    add("--label", action="append", default=[], metavar="KEY=VALUE", help="KEY= removes one")
    on_episodes(add := action(_verdict, "override curation's verdict"))
    add("verdict", choices=("keep", "reject", "auto"), help="auto leaves it to curation again")
    add = action(_merge, "copy other datasets' episodes into this one, which may be new")
    add("sources", type=Path, nargs="+", metavar="OTHER")
    action(_mend, "put actions that release 0.1.0 misplaced under their own joints' names")
    action(_finish, "only finish an edit that was cut short")


def run(args: Namespace) -> Outcome:
    with ended_as_by_ctrl_c():
        if args.work in (_delete, _relabel, _verdict, _restore) and _was_cut_short(args.dataset):
            raise NeoError(
                f"{args.dataset}: an earlier edit has only now been finished, and episode numbers "
                "may have changed; nothing else was done, so check them before you edit again"
            )
        if args.work is not _merge:
            open_own(args.dataset)
        return args.work(args)


def _was_cut_short(root: Path) -> bool:
    """Typing the same delete again would otherwise take the next episode too."""
    layout = Layout(root.absolute())
    if not (layout.work / "pending/plan.json").exists() and not (
        layout.info.is_file() and read_json(layout.info) == UNSETTLED
    ):
        return False
    with editing(root):
        return True


def _done(writer: DatasetWriter, lines: list[str], **data: Any) -> Outcome:
    root, episodes, frames = writer.layout.root, len(writer.sources), writer.frames
    text = "\n".join([*lines, f"{root}: {episodes} episodes, {frames} frames"])
    return Outcome(text, {"dataset": str(root), "episodes": episodes, "frames": frames} | data)


def _delete(args: Namespace) -> Outcome:
    chosen = _chosen(args)
    with DatasetWriter(args.dataset) as writer:
        gone = deleting.delete(writer, _still_there(writer, chosen))
    lines = [f"deleted {_ranges(it.episode_index for it in gone)}"]
    if gone[0].episode_index < len(writer.sources):
        lines[0] += "; later episodes have moved up"
    lines.append(f"to undo it: neo edit {quote(str(args.dataset))} restore")
    return _done(writer, lines, deleted=[asdict(it) for it in gone])


def _restore(args: Namespace) -> Outcome:
    with DatasetWriter(args.dataset) as writer:
        chosen = _among(writer.deleted, args.ids)
        deleting.restore(writer, chosen)
    back = [index for index, digest in enumerate(writer.sources) if digest in chosen]
    lines = [f"restored as {_ranges(back)}"] * bool(back)
    if absent := len(chosen) - len(back):
        lines.append(f"{absent} had no files here; `neo convert` will add their bags again")
    return _done(writer, lines, restored=back, to_convert=absent)


def _deleted(args: Namespace) -> Outcome:
    layout = Layout(args.dataset)
    rows = [
        asdict(it) | {"in_bin": deleting.is_in_bin(layout, it.hash)}
        for it in read_deleted(layout).values()
    ]
    lines = [
        "{hash:.8}  was {episode_index}, {frames} frames  {source}  {task}".format(**row)
        + "  (discarded at the recorder)" * row["discarded"]
        + "  (files gone)" * (not row["in_bin"])
        for row in rows
    ]
    return Outcome("\n".join(lines) or "none is deleted", {"deleted": rows})


def _purge(args: Namespace) -> Outcome:
    with DatasetWriter(args.dataset) as writer:
        freed = deleting.purge(writer, _among(writer.deleted, args.ids))
    return _done(writer, [f"freed {freed / 1e6:.1f} MB"], freed_bytes=freed)


def _relabel(args: Namespace) -> Outcome:
    labels = _pairs("--label", args.label)
    labels |= {} if args.outcome is None else {"outcome": args.outcome}
    if args.task is None and not labels:
        raise NeoError("nothing to change; give --task, --outcome or --label")
    return _labelled(args, args.task, labels)


def _verdict(args: Namespace) -> Outcome:
    return _labelled(args, None, {"verdict": args.verdict.replace("auto", "")})


def _labelled(args: Namespace, task: str | None, labels: dict[str, str]) -> Outcome:
    chosen = _chosen(args)
    with DatasetWriter(args.dataset) as writer:
        changed, notes = relabel(writer, _still_there(writer, chosen), task, labels)
    line = f"changed {_ranges(changed)}" if changed else "they are so already"
    return _done(writer, [line, *notes], changed=changed, notes=notes)


def _merge(args: Namespace) -> Outcome:
    sources = [open_own(root) for root in args.sources]
    if args.dataset.resolve() in [source.root.resolve() for source in sources]:
        raise NeoError(f"{args.dataset}: is the dataset to merge into; name only the others")
    with DatasetWriter(args.dataset) as writer:
        counts = merge(writer, sources)
    line = tally(counts)
    return _done(writer, [line or "none to add"], merged=counts)


def _mend(args: Namespace) -> Outcome:
    with DatasetWriter(args.dataset) as writer:
        mended = mend(writer)
    line = f"mended {_ranges(mended)}" if mended else "all actions are in order"
    return _done(writer, [line], mended=mended)


def _finish(args: Namespace) -> Outcome:
    with DatasetWriter(args.dataset) as writer:
        return _done(writer, [])


def _chosen(args: Namespace) -> dict[str, int]:
    """Read before waiting for the lock, as another writer may renumber the episodes meanwhile."""
    layout, wanted = Layout(args.dataset), _pairs("--where", args.where)
    sources = read_sources(layout)

    def fits(index: int) -> bool:
        record = read_json(layout.record(index))
        has = (record.get("labels") or {}) | {"task": record["task"]}
        return all(has.get(key, "") == value for key, value in wanted.items())

    numbers = _numbers(args.episodes, len(sources))
    if not (chosen := {sources[n]: n for n in numbers if not wanted or fits(n)}):
        raise NeoError(f"{args.dataset}: no episode is chosen; check --where")
    return chosen


def _numbers(words: list[str], count: int) -> list[int]:
    numbers: set[int] = set()
    for word in " ".join(words).replace(",", " ").split():
        match = re.fullmatch(r"(\d{1,9})(?:[-–](\d{1,9}))?", word)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(count)
        if not (match or word == "all") or (match and not span):
            raise NeoError(f"'{word}' names no episodes; give {_EPISODES}")
        if span.stop > count or not count:
            has = f"0 to {count - 1}" if count else "none"
            raise NeoError(f"no episode {max(span.stop - 1, 0)}; the dataset has {has}")
        numbers.update(span)
    return sorted(numbers)


def _still_there(writer: DatasetWriter, chosen: Mapping[str, int]) -> list[str]:
    if gone := chosen.keys() - set(writer.sources):
        numbers = _ranges(sorted(chosen[digest] for digest in gone))
        raise NeoError(f"{writer.layout.root}: {numbers} went just now; look at the numbers again")
    return [*chosen]


def _among(deleted: Mapping[str, Deleted], words: list[str]) -> set[str]:
    if not deleted:
        raise NeoError("no episode is deleted")
    if not words:
        # A discard that the watcher followed meanwhile is not what `restore` is to undo.
        if latest := max((it.batch for it in deleted.values() if not it.discarded), default=0):
            return {digest for digest, it in deleted.items() if it.batch == latest}
        raise NeoError(f"no deletion to undo; give {_IDS}")
    chosen = set()
    for word in words:
        found = {
            digest
            for digest, it in deleted.items()
            if word in ("all", it.source) or (len(word) >= 8 and digest.startswith(word))
        }
        if len(found) != 1 and word != "all":
            raise NeoError(f"'{word}' names {len(found)} deleted episodes; give {_IDS}")
        chosen |= found
    return chosen


def _pairs(option: str, words: list[str]) -> dict[str, str]:
    if odd := [word for word in words if "=" not in word]:
        raise NeoError(f"{option} {odd[0]}: write it as KEY=VALUE")
    return {key.strip(): value.strip() for key, _, value in (it.partition("=") for it in words)}


def _ranges(numbers: Iterable[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda it: it[1] - it[0])]
    words = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    return f"episode{'s' * (sum(map(len, runs)) > 1)} {', '.join(words)}"
