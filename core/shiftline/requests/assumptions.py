"""Assumptions: answers that the work goes on with, although the operator has not given them.

An assumption's question stays open until the operator answers it or its ticket is finished. It is known by the
question's cause, since a move by hand withdraws the request, and a new one then takes its place.
"""

from collections.abc import Iterator

from shiftline.errors import ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import LINE, OPERATOR, Assumed, RequestClosed, RequestOpened, RunEnded, SentBack
from shiftline.journal.opening import open_request
from shiftline.journal.question_payload import QuestionPayload
from shiftline.journal.results.assumptions import Assumption
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.lifecycle import transitions
from shiftline.lifecycle.moves import add_ticket, move_ticket, notice_move, tickets_waiting_on, unblock_ticket
from shiftline.merging.stacks import Stacks
from shiftline.roles import PLANNER
from shiftline.vault.board import Board
from shiftline.vault.lane import IDLE, Lane
from shiftline.vault.notes import quoted
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Card


def assume_answer(vault: Vault, journal: Journal, name: str, option: int, by: str) -> str:
    """Go on with an option of an open question, on the word of someone who is not known to be the operator.

    `option` counts from 1, and `by` is a noun such as "phone". A ticket that waits goes on, and work that assumed
    another option is sent back. The question stays open, the card shows the assumption, and no rule merges the change.
    Returns what came of it. Call it in the engine, since it moves tickets. It is safe to repeat.
    """
    with vault.locked():
        request = next(iter(views.requests(journal, id=name, state="open")), None)
        question = request.as_type(QuestionPayload) if request else None
        if not (request and question and 1 <= option <= len(question.options)):
            raise ShiftlineError(f"{name} is not an open question with an option {option}.")
        earlier = assumed_for(journal, question)
        said = [f"{name} goes on with the {by}'s choice, {option}."]
        # The work is sent back first, so that a crash cannot leave it under an answer that it was not built for.
        if earlier and earlier.option != option:
            said += send_back(vault, journal, request, question.options[option - 1], by)
        with journal.transaction():
            if views.request(journal, name).state == "open":
                journal.append(Assumed(ticket=request.ticket, cause=question.cause, option=option, by=by))
        for card in tickets_waiting_on(vault, journal, name):
            unblock_ticket(vault, journal, card, said[0])
        return " ".join(said)


def assumed_for(journal: Journal, question: RequestOpened) -> Assumed | None:
    """The option that the work on a question goes on with, if it does not wait."""
    return _assumed_on(journal, question.ticket or "").get(question.cause)


def sources_of(vault: Vault, card: Card) -> list[str]:
    """The tickets whose answers and assumptions hold for this one, ending with itself."""
    return _sources(vault.board(), card) if card.after or card.part_of else [card.id or ""]


def assumptions_of(vault: Vault, journal: Journal, card: Card) -> list[Assumption]:
    """The ticket's own assumptions, and those of its feature and of the unmerged tickets that it comes after."""
    return [_assumption(journal, request) for request in _unanswered(vault, journal, card)]


def refreshed(journal: Journal, shown: Assumption) -> Assumption:
    """An assumption of a merge request, with its question's latest request and whether it was confirmed since."""
    latest = _latest_question(journal, shown)
    is_merged = views.place(journal, shown.ticket).lane == Lane.DONE
    is_confirmed = latest.reply == shown.answer if latest.verdict else is_merged
    return shown.model_copy(update={"request": latest.id, "confirmed": is_confirmed})


def overturned(journal: Journal, shown: Assumption) -> Request | None:
    """The question, if the operator has given it another answer than the one that was assumed."""
    latest = _latest_question(journal, shown)
    return latest if latest.verdict and latest.reply != shown.answer else None


def reopen_questions(vault: Vault, journal: Journal, card: Card) -> None:
    """Ask again where an assumption's question was withdrawn, so that the operator can still change the answer."""
    for request in _unanswered(vault, journal, card):
        if request.state == "closed":
            open_request(journal, request.asks)


def send_back(vault: Vault, journal: Journal, request: Request, answer: str, by: str) -> list[str]:
    """Send back each ticket that rests on the question's assumption. Call with the vault locked.

    Returns a sentence for each. `by` gave the new `answer`.
    """
    board = vault.board()
    cards = [card for card in board.cards if not board.parts(card) and card.lane != Lane.DROPPED]
    resting = [card for card in cards if card.lane != Lane.DONE and request.ticket in _sources(board, card)]
    merged = [card for card in cards if card.lane == Lane.DONE and request.ticket in (card.id, card.part_of)]
    detail = f"The {request.asks.by} asked: {request.asks.detail}\n\nThe answer is now: {answer}"
    back = SentBack(
        by=OPERATOR if by == OPERATOR else LINE,
        headline=f"{request.id} has another answer",
        detail=detail,
        free=True,
        blameless=True,
    )
    said = []
    for card in resting:
        if card.problem:
            raise ShiftlineError(card.problem)
        if any(views.is_landing(journal, other) for other in views.unsettled(journal, ticket=card.id or "")):
            merged.append(card)
        elif runs := views.runs(journal, ticket=card.id or ""):
            # A spec that was written after the question may rest on the assumption too.
            planned = card.id != request.ticket and any(
                run.agent == PLANNER.name and run.since >= _first_asked(journal, request) for run in runs
            )
            needs_spec = planned or (card.id == request.ticket and request.asks.by == PLANNER.name)
            said.append(_send_back(vault, journal, card, back.model_copy(update={"ticket": card.id}), needs_spec))
    if merged:
        said.append(_add_correction(vault, journal, request, merged, detail))
    return said


def _send_back(vault: Vault, journal: Journal, card: Card, back: SentBack, needs_spec: bool) -> str:
    ticket = card.id or ""
    notice_move(journal, card)
    if card.lane in IDLE:
        journal.append(back)
        return f"{ticket} is reworked when you start it again."
    for run in views.runs(journal, ticket=ticket):
        if run.live:
            journal.append(RunEnded(ticket=ticket, run=run.id, outcome="stopped", reason=back.headline))
    # A request that several tickets share stays open for the others.
    own = views.unsettled(journal, ticket=ticket, id=views.place(journal, ticket).request or "")
    closes = RequestClosed(ticket=ticket, request=own[0].id, outcome="void", text=f"{back.headline}.") if own else None
    lane = Lane.IDEA if needs_spec or card.lane == Lane.IDEA else Lane.READY
    move_ticket(
        vault, journal, card, transitions.ANSWER_CHANGED, LINE, back.headline, to=lane, closes=closes, sent_back=back
    )
    return f"{ticket} goes back to the {'planner' if lane == Lane.IDEA else 'developer'}."


def _add_correction(vault: Vault, journal: Journal, request: Request, merged: list[Card], detail: str) -> str:
    """Add a ticket for work that is merged already. This is safe to repeat, since its title names the request."""
    names, title = ", ".join(card.id or "" for card in merged), f"Apply the answer to {request.id}"
    body = f"Another answer was assumed in {names}.\n\n{quoted(detail)}"
    card = next((card for card in vault.board().cards if card.title == title), None)
    card = card or add_ticket(vault, journal, title, body, {"lane": Lane.BACKLOG.value}, LINE)
    return f"It is too late for {names}, so {card.id} in the backlog changes that."


def _sources(board: Board, card: Card) -> list[str]:
    cards = [*reversed(Stacks(board, {}, 0).beneath(card)), card]
    return list(dict.fromkeys(name for other in cards for name in (other.part_of, other.id) if name))


def _unanswered(vault: Vault, journal: Journal, card: Card) -> Iterator[Request]:
    for ticket in sources_of(vault, card):
        for cause in _assumed_on(journal, ticket):
            latest = views.requests(journal, cause=cause)[-1]
            if not (latest.verdict and latest.outcome == "done"):
                yield latest


def _assumed_on(journal: Journal, ticket: str) -> dict[str, Assumed]:
    return {event.cause: event for event in journal.events(Assumed, ticket=ticket)}


def _assumption(journal: Journal, request: Request) -> Assumption:
    question, assumed = request.as_type(QuestionPayload), assumed_for(journal, request.asks)
    assert question and assumed
    return Assumption(
        request=request.id,
        ticket=request.ticket or "",
        question=question.title,
        options=question.options,
        answer=question.options[assumed.option - 1],
        by=assumed.by,
    )


def _latest_question(journal: Journal, assumption: Assumption) -> Request:
    return views.requests(journal, cause=views.request(journal, assumption.request).asks.cause)[-1]


def _first_asked(journal: Journal, request: Request) -> float:
    return views.requests(journal, cause=request.asks.cause)[0].at
