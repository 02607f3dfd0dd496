"""The console's loop: keys to the recorder, and all that comes back to the screen and the page."""

import time
from collections.abc import Mapping
from contextlib import suppress
from queue import SimpleQueue

from rich.console import Console as Terminal
from rich.live import Live

from neo_core.errors import NeoError
from neo_core.keys import Keys
from neo_record.bindings import QUIT, Bindings
from neo_record.desk import Desk
from neo_record.judge.process import Judge
from neo_record.nodes.client import RecorderClient
from neo_record.screen import View, draw
from neo_record.sounds import Sound, Speaker

_POLL_S = 0.03
# The screen is drawn this often, and while rulings keep coming no more often than that.
_DRAW_S, _NEWS_S = 0.25, 0.12


class Console:
    def __init__(
        self,
        client: RecorderClient,
        judge: Judge,
        speaker: Speaker | None,
        bindings: Bindings,
        task: str,
        labels: Mapping[str, str],
        goal: int | None,
    ) -> None:
        assert client.status
        self._client, self._judge, self._speaker = client, judge, speaker
        self._bindings, self._labels = bindings, dict(labels)
        self._refusal = ""
        self.desk = Desk(client.status, task, goal, self._play, judge.look)
        # Keys that were pressed in the page, and where that is.
        self.pressed: SimpleQueue[str] = SimpleQueue()
        self.page = ""
        self.view = self._view()

    def run(self, keys: Keys) -> None:
        try:
            with suppress(KeyboardInterrupt, EOFError):
                self._show(keys)
        finally:
            # Left open, the take would run until the disk is full.
            if self._is_recording():
                self._client.command("stop")
                self._listen()

    def await_verdicts(self, seconds: float) -> None:
        deadline_s = time.monotonic() + seconds
        while not self._judge.is_idle and time.monotonic() < deadline_s:
            self._hear_judge(_DRAW_S)

    def _show(self, keys: Keys) -> None:
        drawn_s, has_news = 0.0, False
        terminal = Terminal(stderr=True, markup=False, highlight=False, emoji=False)
        with Live(console=terminal, auto_refresh=False, transient=True) as live:
            while (key := keys.poll()) != QUIT:
                key = key or ("" if self.pressed.empty() else self.pressed.get())
                was_pressed = self._press(key)
                has_news |= self._hear_judge()
                is_due = time.monotonic() - drawn_s > (_NEWS_S if has_news else _DRAW_S)
                if was_pressed or is_due or (has_news and self._judge.is_idle):
                    self._listen()
                    self.view, drawn_s, has_news = self._view(), time.monotonic(), False
                    live.update(draw(self.view), refresh=True)
                time.sleep(_POLL_S)

    def _listen(self) -> None:
        self._client.catch_up()
        self.desk.see(self._client.status, self._client.complaints.now())

    def _hear_judge(self, wait_s: float = 0) -> bool:
        is_history = not self._judge.is_ready
        if rulings := self._judge.news(wait_s):
            self.desk.hear(rulings, is_history)
        return bool(rulings)

    def _view(self) -> View:
        client, desk, judge = self._client, self.desk, self._judge
        notices = [desk.revised, judge.problem, self._speaker.problem if self._speaker else ""]
        notices += ["getting ready to judge takes"] * (not judge.is_ready and not judge.problem)
        return View(
            status=client.status,
            task=desk.task,
            labels=self._labels,
            count=desk.tally.count(desk.task),
            goal=desk.goal,
            last=desk.last,
            overtaken=None if judge.problem else desk.overtaken,
            is_judging=not judge.is_idle,
            refusal=self._refusal,
            complaints=client.complaints.now(),
            notices=list(filter(None, notices)),
            fingers=client.fingers.now(),
            keys_help=self._bindings.help,
            page=self.page,
        )

    def _play(self, sound: Sound) -> None:
        if self._speaker:
            self._speaker.play(sound)

    def _is_recording(self) -> bool:
        self._client.catch_up()
        return bool(self._client.status and self._client.status.open)

    def _press(self, key: str) -> bool:
        if not (action := self._bindings.action(key)):
            return False
        self._refusal = ""
        try:
            if action == "toggle":
                action = "stop" if self._is_recording() else "start"
            if action == "start":
                # Set for every take, as the recorder may have been restarted.
                self._client.set_task(self.desk.task)
                self._client.set_labels(self._labels)
            self._client.command(action)
        except NeoError as error:
            self._refusal = str(error)
            self._play("fault")
        return True
