"""The explainer: an agent that answers a question about a change, a ticket or a failure, in a throwaway copy."""

import math
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from pydantic_core import from_json

from shiftline.agents.catalog import tools_for
from shiftline.agents.loop import Opening, on_each_model, run_agent
from shiftline.agents.run import AgentRun
from shiftline.agents.stops import Failed, GaveUp
from shiftline.agents.tools.base import AnyTool, Arguments, Prose, ToolResult
from shiftline.agents.tools.shell import RunArguments
from shiftline.agents.tools.tree import AgentTree
from shiftline.context.assembly import DIFF_TOKENS, OPENING_SHARE, REPORT_TOKENS, project_rules, ticket_block
from shiftline.context.blocks import Block
from shiftline.context.product import ProductView
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.evidence.card import merge_card
from shiftline.evidence.flags.secret_patterns import masked
from shiftline.inspecting.subject import SubjectCode
from shiftline.journal import views
from shiftline.journal.events import Citation, CommandRun, Explained
from shiftline.journal.store import Journal
from shiftline.log import ignoring
from shiftline.models.budget import BudgetReached
from shiftline.models.caller import Caller
from shiftline.repo.change import Change
from shiftline.repo.diff import as_patch, read_change
from shiftline.repo.mirror import Mirror
from shiftline.requests.types import type_of
from shiftline.requests.types.ticket_budget import TicketBudget
from shiftline.roles import Role
from shiftline.sandbox.base import Tree
from shiftline.sandbox.process import clip
from shiftline.trees.clean import clean_tree
from shiftline.trees.installing import SetupFailed
from shiftline.trees.making import Trees
from shiftline.vault.agents import read_agent
from shiftline.vault.store import Vault

EXPLAINER = Role("explainer", tools=("read", "search", "glob", "run", "look", "fetch"), turns=30, optional_note=True)
_OUTPUT_CHARS = 1500
_HISTORY_LINES = 40
_MOST_CITATIONS = 12
_PLACE = re.compile(r"(?<![\w./:@+\[\]-])(?:\./|/workspace/)?([\w.][\w./@+\[\]-]*):(\d{1,7})\b")
_ANSWER_SO_FAR = re.compile(r'"answer"\s*:\s*(".*)', re.DOTALL)


class SubmitExplanation(Arguments):
    """Give your answer, which the operator reads as it is. This ends your work."""

    name = "submit_answer"

    answer: Prose


@dataclass
class _Answering:
    """The answer as far as it has come. Each step is reported, with what the agent is doing."""

    so_far: Explained
    on_progress: Callable[[Explained, str], object]
    redact: Callable[[str], str]

    def report(self, doing: str, **changed: object) -> None:
        self.so_far = self.so_far.model_copy(update=changed)
        self.on_progress(self.so_far, self.redact(doing))

    def take_arguments(self, arguments: str) -> None:
        """Report the answer in a hand-off that is still arriving. Its last word waits, since it may begin a secret."""
        if found := _ANSWER_SO_FAR.search(arguments):
            with ignoring(ValueError, doing="read the start of an answer"):
                text = self.redact(from_json(found[1], allow_partial="trailing-strings"))
                self.report("answering", answer=text[: max(text.rfind(" "), 0)])

    def watched(self, tool: AnyTool) -> AnyTool:
        def use(given: Arguments) -> str | ToolResult:
            self.report(tool.label(given))
            try:
                result = tool.function(given)
            except Failed as error:
                self._note(given, str(error))
                raise
            self._note(given, str(result))
            return result

        return replace(tool, function=use)

    def _note(self, given: Arguments, output: str) -> None:
        commands = self.so_far.commands
        if isinstance(given, RunArguments):
            shown = CommandRun(command=self.redact(given.command), output=clip(self.redact(output), _OUTPUT_CHARS))
            commands = [*commands, shown]
        self.report("thinking", commands=commands)


def explain(
    vault: Vault,
    journal: Journal,
    trees: Trees,
    code: SubjectCode,
    asked: Explained,
    earlier: Sequence[Explained],
    state: str,
    on_progress: Callable[[Explained, str], object],
    cancelled: Callable[[], bool],
) -> Explained:
    """Answer `asked`, which follows the `earlier` questions. `state` says what its ticket is doing, or why it waits."""

    def raise_if_stopped() -> None:
        if cancelled():
            raise Interrupted("the question was withdrawn")

    config, agent = trees.config, read_agent(vault, EXPLAINER)
    models = agent.first_models(config)
    request = views.request(journal, asked.request) if asked.request else None
    # A ticket that waits for more budget could not pay for the question of where its money went.
    pays = None if request and request.as_type(TicketBudget) else asked.ticket
    answering = _Answering(asked, on_progress, vault.secrets.redact)
    answering.report("thinking")
    with (
        clean_tree(trees, code.change.head, None, cancelled) as files,
        closing(
            AgentTree(trees, files, code.change.head, cancelled, _Copies(trees, code, cancelled).make, code.setup)
        ) as tree,
    ):
        name = f"{agent.name}-{uuid.uuid4().hex[:12]}"
        run = AgentRun(name, agent, models, config, vault, journal, Caller(journal), raise_if_stopped, cancelled, pays)
        run = replace(run, works_in=tree, on_arguments=answering.take_arguments)
        goal = [*_subject_blocks(run, code.change, asked.ticket, request), Block("state", state)]
        goal += [_thread_block(earlier), _line_block(trees.mirror, code.change, asked.place)]
        opening = Opening(
            [*goal, Block("question", asked.question)],
            project_rules("", {}, config),
            (run.window or math.inf) * OPENING_SHARE,
            # The messages on the ticket were for those who work on it.
            facts={"heard": journal.head()},
        )

        def attempt(run: AgentRun) -> str:
            tools = list(map(answering.watched, tools_for(run)))
            return run_agent(run, lambda: opening, tools, SubmitExplanation.tool(lambda given: given.answer))

        try:
            answer = on_each_model(run, attempt)
        except GaveUp as error:
            raise ShiftlineError(f"{error} Ask something narrower. Its transcript is {run.transcript.path}.") from None
        except BudgetReached as error:
            unit = "usd" if error.allowance.usd else "tokens"
            raise ShiftlineError(f"{error} To ask, raise budget.{error.allowance.scope}_{unit}.") from None
    spend = views.spend(journal, run=name)
    found = {
        "answer": answer,
        "citations": citations_in(answer, trees.mirror, code.change),
        "usd": spend.usd,
        "unpriced_calls": spend.unpriced_calls,
    }
    return Explained.model_validate(vault.secrets.redacted(answering.so_far.model_copy(update=found).model_dump()))


@dataclass
class _Copies:
    """Makes the copy that commands run in. The question may be why set-up fails, so a copy can do without it."""

    trees: Trees
    code: SubjectCode
    cancelled: Callable[[], bool]
    _setup_fails: bool = False

    @contextmanager
    def make(self) -> Iterator[Tree]:
        setup = None if self._setup_fails else self.code.setup
        try:
            with clean_tree(self.trees, self.code.change.head, setup, self.cancelled, reuse_build=True) as tree:
                yield tree
        except SetupFailed as error:
            self._setup_fails = True
            advice = "Your command did not run. Later ones run with nothing installed."
            raise Failed(f"{error}\n{clip(error.detail, 4 * _OUTPUT_CHARS)}\n{advice}") from None


def citations_in(answer: str, mirror: Mirror, change: Change) -> list[Citation]:
    """Each PATH:LINE in an answer, with what is really there. A host and port, or a time, is no citation."""
    found = []
    for path, number in dict.fromkeys(_PLACE.findall(answer)):
        lines = _lines_of(mirror, change, path)
        if lines is not None or re.search(r"/.*\.\w+$", path):
            text = lines[int(number) - 1].strip()[:200] if lines and 0 < int(number) <= len(lines) else None
            found.append(Citation(path=path, line=int(number), text=text and masked(text)))
    return found[:_MOST_CITATIONS]


def _lines_of(mirror: Mirror, change: Change, path: str) -> list[str] | None:
    """A file's lines in the change, or in its base if the change deletes the file."""
    commit = next((commit for commit in (change.head, change.base) if path in mirror.listing(commit)), None)
    text = commit and mirror.text(commit, path)
    return None if text is None else text.removesuffix("\n").split("\n")


def _line_block(mirror: Mirror, change: Change, place: str) -> Block:
    cited = [f"{one.path}:{one.line} is: {one.text}" for one in citations_in(place, mirror, change) if one.text]
    return Block("pointing_at", "".join(cited) or place)


def _thread_block(earlier: Iterable[Explained]) -> Block:
    turns = (
        "\n".join([f"Question: {one.place} {one.question}", *map(str, one.commands), f"Your answer: {one.answer}"])
        for one in earlier
    )
    return Block("earlier_questions", "\n\n".join(turns), 2 * REPORT_TOKENS)


def _subject_blocks(
    run: AgentRun, change: Change, ticket: str | None, request: views.Request | None
) -> Iterator[Block]:
    mirror = run.tree.trees.mirror
    yield ProductView(mirror, change.head, run.config, masked).layout()
    if card := run.vault.board().get(ticket):
        with ignoring(ShiftlineError, doing=f"read {ticket}"):
            yield ticket_block(run.vault.ticket(card))
    if patch := as_patch(read_change(mirror.git, change.base, change.head)):
        yield Block("diff", f"From commit {change.base}:\n{masked(patch)}", DIFF_TOKENS)
    if request:
        yield Block("request", "\n".join(_request_lines(request)), 2 * REPORT_TOKENS)
    if ticket:
        said = views.bus(run.journal, ticket=ticket, last=_HISTORY_LINES)
        yield Block("history", "\n".join(f"{line.sender}: {line.text}" for line in said), REPORT_TOKENS)


def _request_lines(request: views.Request) -> Iterator[str]:
    """The request as the operator sees it."""
    typed, merge = type_of(request), request.merge
    yield f"{request.id}, {request.asks.kind}, {request.verdict or request.state}: {request.asks.title}"
    for row in [*typed.card().rows, *(merge_card(request).rows if merge else ())]:
        lines = ("".join(text for text, _ in line) for line in row.lines)
        yield f"{' '.join(row.label.split())}: " + "\n  ".join(lines)
    yield from (request.asks.detail, request.result)
    yield from (f"If it is {verdict}, this {words}." for verdict, words in typed.choice_words().items())
