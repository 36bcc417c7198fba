"""Sends agents' questions to a phone, with their options as buttons, and goes on with the one that is tapped.

A button's reply names a request and an option, and is signed. It names no sender, so it is only ever an assumption.
"""

import hashlib
import hmac
import re
import time
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial

from shiftline.config import Config
from shiftline.engine.cron import Backoff, within
from shiftline.engine.threads import Task
from shiftline.engine.watcher import Round, Watcher
from shiftline.errors import ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import Assumed, Notified
from shiftline.journal.opening import announce
from shiftline.journal.question_payload import QuestionPayload
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.vault.store import Vault
from shiftline.watchers.ntfy import MOST_BUTTONS, Ntfy, clipped
from shiftline.watchers.sent import Sent

_PHONE = "phone"
_REPLY = re.compile(r"(R-[0-9]{1,9}) ([1-9]) [0-9a-f]{32}")
_QUESTION_BYTES, _OPTION_BYTES = 1800, 650


class PhoneWatcher(Watcher):
    """Asks ntfy for replies at each wake-up, and every `poll_seconds` while a question can be answered."""

    def __init__(self, vault: Vault, journal: Journal) -> None:
        super().__init__(vault, journal)
        self._woken = False
        self._looked = 0.0
        self._sending, self._reading = Backoff(), Backoff()
        self._sent = Sent(journal)

    def wake(self, config: Config) -> None:
        self._woken = True

    def before_decisions(self, round_: Round) -> None:
        config = round_.config
        if not config.phone or _PHONE in round_.threads:
            return
        self._sent.catch_up()
        ntfy = Ntfy(config.phone, self.journal.secrets)
        waiting = [request for request in self._questions() if not self._tapped(request)]
        unsent = [request for request in waiting if (_target(ntfy), request.id) not in self._sent.keys]
        is_late = len(waiting) > len(unsent) and time.monotonic() - self._looked > config.phone.poll_seconds
        is_quiet = config.notify.quiet_hours and within(config.notify.quiet_hours, config.clock, time.time())
        if unsent and self._sending.over and not is_quiet:
            work = partial(self._attempt, self._sending, partial(self._send, config, ntfy, unsent))
        elif (self._woken or is_late) and self._reading.over:
            self._woken = False
            work = partial(self._attempt, self._reading, partial(self._take_replies, config, ntfy))
        else:
            return
        round_.threads.start(Task(_PHONE, work, background=True))

    def _attempt(self, backoff: Backoff, work: Callable[[], None]) -> None:
        try:
            work()
            backoff.clear()
        except ShiftlineError as error:
            backoff.fail()
            self._report(error)
        finally:
            self._looked = time.monotonic()

    def _report(self, error: ShiftlineError) -> None:
        announce(self.journal, f"phone:{date.today()}:{error}", f"the phone is held up: {error}")

    def _send(self, config: Config, ntfy: Ntfy, requests: list[Request]) -> None:
        ntfy.require_private()
        for request in requests:
            for text, buttons in self._messages(ntfy, request):
                ntfy.publish(f"{config.product_name}: {request.id} asks about {request.ticket}", text, buttons)
            self.journal.append(Notified(target=_target(ntfy), requests=[request.id]))

    def _messages(self, ntfy: Ntfy, request: Request) -> Iterator[tuple[str, dict[str, str]]]:
        """The text and buttons of a question. One with more options than a message has buttons takes several."""
        question, assumed = request.as_type(QuestionPayload), self._assumptions(request)[-1:]
        assert question
        options = list(enumerate(question.options, 1))
        marks = {question.recommended: " (recommended)"} | {one.option: " (assumed meanwhile)" for one in assumed}
        for start in range(0, len(options), MOST_BUTTONS):
            own = options[start : start + MOST_BUTTONS]
            lines = [clipped(question.detail or question.title, _QUESTION_BYTES), ""]
            lines += [f"{number}. {clipped(option, _OPTION_BYTES)}{marks.get(number, '')}" for number, option in own]
            if len(own) < len(options):
                lines.append(f"There are {len(options)} options. The others come separately.")
            yield "\n".join(lines), {f"{n}. {option}": self._reply(ntfy, request, n) for n, option in own}

    def _reply(self, ntfy: Ntfy, request: Request, option: int) -> str:
        """What a button posts. The time is signed too, since a restored backup can give a request's id out again."""
        signed = f"{self.journal.id} {request.id} {request.at} {option}"
        return f"{request.id} {option} {hmac.new(ntfy.token.encode(), signed.encode(), 'sha256').hexdigest()[:32]}"

    def _take_replies(self, config: Config, ntfy: Ntfy) -> None:
        # A crash may have come between recording a tap and releasing its ticket.
        for request in self._questions():
            if (tap := self._tapped(request)) and self._holds_its_ticket(request):
                self._go_on(request, tap.option)
        if not any(target == _target(ntfy) for target, _ in self._sent.keys):
            return
        taps = dict.fromkeys(filter(None, (self._verified(ntfy, reply) for reply in ntfy.replies())))
        tried, too_late = set(), []
        for name, option in taps:
            request = views.request(self.journal, name)
            if request.state != "open" or self._tapped(request):
                too_late.append((request, option))
            elif name not in tried:
                tried.add(name)
                ntfy.require_private()
                self._go_on(request, option)
        for request, option in too_late:
            self._say_too_late(config, ntfy, request, option)

    def _verified(self, ntfy: Ntfy, reply: str) -> tuple[str, int] | None:
        """The request and option of a reply, if it is one that a button of this vault holds."""
        if match := _REPLY.fullmatch(reply):
            for request in views.requests(self.journal, id=match[1], type_name="question"):
                if hmac.compare_digest(reply, self._reply(ntfy, request, int(match[2]))):
                    return request.id, int(match[2])
        return None

    def _go_on(self, request: Request, option: int) -> None:
        # This import is late so that an idle wake-up stays quick.
        from shiftline.requests.assumptions import assume_answer

        is_said_by_the_move = self._holds_its_ticket(request)
        try:
            said = assume_answer(self.vault, self.journal, request.id, option, _PHONE)
        except ShiftlineError as error:
            self._report(error)
            return
        if not is_said_by_the_move:
            announce(self.journal, f"phone:{request.id}", said)

    def _holds_its_ticket(self, request: Request) -> bool:
        return views.place(self.journal, request.ticket or "").request == request.id

    def _say_too_late(self, config: Config, ntfy: Ntfy, request: Request, option: int) -> None:
        """The phone shows every tap as delivered, so it is told once of one that chose something else in vain."""
        question, key, tap = request.as_type(QuestionPayload), f"{request.id} late {option}", self._tapped(request)
        assert question
        is_same = request.reply == question.options[option - 1] or (tap and tap.option == option)
        if not is_same and (_target(ntfy), key) not in self._sent.keys:
            text = f"Option {option} was not taken, since {request.id} had been answered or withdrawn. See the inbox."
            ntfy.publish(f"{config.product_name}: too late for {request.id}", text)
            self.journal.append(Notified(target=_target(ntfy), requests=[key]))

    def _questions(self) -> list[Request]:
        requests = views.requests(self.journal, state="open", type_name="question")
        return [request for request in requests if (asked := request.as_type(QuestionPayload)) and asked.options]

    def _assumptions(self, request: Request) -> list[Assumed]:
        return [one for one in self.journal.events(Assumed, ticket=request.ticket) if one.cause == request.asks.cause]

    def _tapped(self, request: Request) -> Assumed | None:
        return next((one for one in self._assumptions(request) if one.by == _PHONE), None)


def _target(ntfy: Ntfy) -> str:
    """A new token voids the buttons, so the questions that wait are then sent again."""
    return hashlib.sha256(f"{ntfy.server} {ntfy.topic} {ntfy.token}".encode(errors="replace")).hexdigest()[:12]
