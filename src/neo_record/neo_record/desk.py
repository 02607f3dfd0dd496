"""What the console makes of the recorder's status and the judge's rulings: counts and sounds."""

from collections.abc import Callable, Iterable, Mapping

from neo_record.sounds import Sound
from neo_record.status import Status
from neo_record.tally import Line, Tally
from neo_record.verdict import Ruling


class Desk:
    """It goes by the status, so a take that another program starts is treated as any other.

    `look` asks for a take's verdict, by its name.
    """

    def __init__(
        self,
        status: Status,
        task: str,
        goal: int | None,
        play: Callable[[Sound], None],
        look: Callable[[str], None],
    ) -> None:
        self.task, self.goal, self.tally = task, goal, Tally()
        self._play, self._look = play, look
        self._open, self._last = "", status.last
        self._troubles: set[str] = set()
        self._had_goal: bool | None = None
        # An earlier take that a later one has shown in another light.
        self.revised = ""

    @property
    def last(self) -> Line | None:
        if self._last is None:
            return None
        name = self._last.folder.name
        known = self.tally.lines.get(name)
        return Line(name, self._last, known and known.ruling)

    def see(self, status: Status | None, complaints: Mapping[str, str]) -> None:
        self._sound_troubles(status, complaints)
        if status is None:
            return
        if (last := status.last) and last != self._last:
            line, is_new = self.tally.line(name := last.folder.name), self._is_new(status)
            line.take = self._last = last
            self._play("mark" if not is_new else "fault" if last.report.interrupted else "stop")
            self._look(name)
        opened = status.open.name if status.open else ""
        if opened and opened != self._open:
            self.revised = ""
            self._play("start")
            self._look(opened)
        self._open = opened

    def _is_new(self, status: Status) -> bool:
        name = status.last.folder.name if status.last else ""
        was_last = self._last is not None and self._last.folder.name == name
        return not was_last and self.tally.line(name).take is None

    def hear(self, rulings: Iterable[Ruling], is_history: bool = False) -> None:
        for ruling in rulings:
            line = self.tally.line(ruling.name)
            before, line.ruling = line.ruling, ruling
            if before is None and not is_history:
                line.first_verdict = ruling.verdict
                # The operator knows of a take that they gave up or set aside.
                if line.state == "rejected" or (ruling.verdict == "reject" and not line.current):
                    self._play("bad")
            elif before and before.verdict != ruling.verdict and before.labels == ruling.labels:
                self._revise(line, before, ruling)
        self._sound_goal(is_history)

    def _revise(self, line: Line, before: Ruling, ruling: Ruling) -> None:
        if not (before.discarded or ruling.discarded):
            why = "".join(f": {it.message}" for it in ruling.reasons[:1])
            self.revised = f"{line.name} is now {ruling.verdict}, beside the later takes{why}"

    def _sound_goal(self, is_history: bool) -> None:
        lines = [line for line in self.tally.lines.values() if line.task == self.task]
        sure = sum(line.state == "good" and line.current is not None for line in lines)
        has_goal = bool(self.goal and sure >= self.goal)
        if has_goal and not self._had_goal and not is_history:
            self._play("goal")
        self._had_goal = self._had_goal or has_goal

    def _sound_troubles(self, status: Status | None, complaints: Mapping[str, str]) -> None:
        """Once for each, when it begins. Between takes, only what would spoil the next one."""
        if status is None:
            troubles = {"recorder"}
        else:
            troubles = {name for name, stream in status.streams.items() if stream.silent}
            troubles |= {name for name in complaints if name.endswith("/gel")}
            if status.open:
                troubles |= {name for name, stream in status.streams.items() if stream.problem}
                troubles |= {name.removesuffix("/force") for name in complaints}
        if troubles - self._troubles:
            self._play("fault")
        self._troubles = troubles
