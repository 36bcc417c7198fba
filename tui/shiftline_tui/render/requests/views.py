"""The table of request types. A type's view holds everything that is shown or allowed differently for that type."""

from string import ascii_lowercase
from typing import ClassVar

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from shiftline import Action, Dispute, Evidence, Finding, PageResult, Request, Verdict, type_of
from shiftline_tui.render.evidence import evidence_rows, flag_names, forge_checks
from shiftline_tui.render.text import label_table, plain

VERBS: dict[Verdict, str] = {"approved": "Approve", "answered": "Answer", "rejected": "Reject"}


class RequestView:
    """The view of an ordinary request. A subclass overrides only what differs for its type."""

    label_style = "yellow"
    takes_comments = False
    # Whether the request stays in its ticket's detail after it is closed.
    listed_on_ticket = False
    # The choices whose effects the card lists.
    choices_on_card: tuple[Verdict, ...] = ("approved", "answered", "rejected")

    # The footer's word for each verdict, where the usual one would not say what it does.
    key_labels: ClassVar[dict[Verdict, str]] = {}

    def __init__(self, request: Request) -> None:
        self.request = request
        self.asks = request.asks

    def body(self) -> list[RenderableType]:
        """The part of the card between the title and the labelled rows."""
        detail = self.asks.detail.removeprefix(self.asks.title).strip()
        return [Text(), plain(detail), Text()] if detail else [Text()]

    def rows(self, rule_note: str) -> list[tuple[str, Text]]:
        """The card's first labelled rows. `rule_note` says why no standing rule decided the request."""
        return []

    def approval_details(self) -> list[RenderableType]:
        """What the operator must see in the dialog that confirms an approval."""
        return []

    def reply_context(self) -> list[RenderableType]:
        """What the operator sees while typing an answer, or the reason for a rejection."""
        return [plain(self.asks.title)]

    def can_batch(self) -> bool:
        """Whether it can be marked, and approved together with other requests."""
        return type_of(self.asks).in_batch

    def unexpected_flags(self) -> list[str]:
        return []

    def clipboard_text(self) -> str:
        return self.asks.detail or self.asks.title

    def notes_to_choose_from(self) -> list[str]:
        """The paths that the edit key offers, if the request is about several notes."""
        return []

    def has_diff(self) -> bool:
        return bool(self.asks.base and self.asks.commit)

    def change_evidence(self) -> Evidence | None:
        """The evidence for the change that it asks to merge, if it asks for that."""
        return None

    def pictured_pages(self) -> list[PageResult]:
        evidence = self.change_evidence()
        return (
            [page for page in evidence.browsing.visible if page.pictures.after]
            if evidence and evidence.browsing
            else []
        )

    def findings(self) -> list[Finding]:
        """The reviewer's findings, which are shown in the diff."""
        return []


class MergeView(RequestView):
    label_style = "green"
    takes_comments = True
    choices_on_card = ("approved",)

    @property
    def evidence(self) -> Evidence:
        assert self.asks.evidence
        return self.asks.evidence

    def change_evidence(self) -> Evidence | None:
        return self.evidence

    def body(self) -> list[RenderableType]:
        return []

    def rows(self, rule_note: str) -> list[tuple[str, Text]]:
        pull = self.request.pull
        rows = []
        if parent := self.request.stacked_on:
            rows.append(
                ("Stack", Text(f"built on {parent}, which must merge first. This card is only about what it adds"))
            )
        for label, value in evidence_rows(self.evidence, self.asks.commit or ""):
            rows.append((label, value))
            if label == "Checks" and pull:
                rows.append(("Forge CI", forge_checks(pull)))
        if pull:
            rows.append(("Pull request", plain(pull.url)))
        if rule_note:
            rows.append(("Auto-merge", plain(rule_note)))
        return rows

    def approval_details(self) -> list[RenderableType]:
        details: list[RenderableType] = []
        if self.asks.flags:
            details.append(plain(f"Flags: {flag_names(self.evidence)}", "yellow"))
        if self.request.pull:
            details.append(Text("Forge: ") + forge_checks(self.request.pull))
        return details

    def unexpected_flags(self) -> list[str]:
        return self.evidence.unexpected

    def clipboard_text(self) -> str:
        """The address of the preview if there is one, or else the name of the branch."""
        previews = (live.text.split()[0] for live in self.evidence.live if live.text.startswith("http"))
        return next(previews, self.evidence.branch)

    def has_diff(self) -> bool:
        return True

    def findings(self) -> list[Finding]:
        return self.evidence.findings


class ActionView(RequestView):
    listed_on_ticket = True

    @property
    def action(self) -> Action:
        assert self.asks.action
        return self.asks.action

    def body(self) -> list[RenderableType]:
        return [Text(), self._command_table(), *super().body()]

    def approval_details(self) -> list[RenderableType]:
        return [Text(), self._command_table()]

    def clipboard_text(self) -> str:
        return self.action.command

    def _command_table(self) -> Table:
        """The command is wrapped, never cut, and each of its lines is marked, so that no part of it can be hidden."""
        action = self.action
        table = label_table()
        for number, line in enumerate(action.command.split("\n")):
            table.add_row("+" if number else "Command", plain(line, "bold yellow"))
        if action.then:
            table.add_row("Then", plain(action.then, "bold yellow"))
        table.add_row("Folder", plain(action.folder))
        tree = "the base, freshly checked out" if action.on_host else "the base with these manifests"
        table.add_row("Commit", plain(f"{(self.asks.commit or '')[:7]}, {tree}"))
        return table


class DisputeView(RequestView):
    @property
    def dispute(self) -> Dispute:
        assert self.asks.dispute
        return self.asks.dispute

    def body(self) -> list[RenderableType]:
        return [Text(), self._sides_table(), *super().body()]

    def reply_context(self) -> list[RenderableType]:
        return [*super().reply_context(), self._sides_table()]

    def notes_to_choose_from(self) -> list[str]:
        return [side.path for side in self.dispute.sides]

    def _sides_table(self) -> Table:
        dispute = self.dispute
        table = label_table()
        for number, (letter, side) in enumerate(zip(ascii_lowercase, dispute.sides, strict=False)):
            claim = f'"{side.says}"' if dispute.prose else side.says
            text = Text.assemble(plain(claim, "bold"), "\n", plain(side.path, "dim"))
            if number == dispute.holds:
                text.append(" ranks highest", "green")
            table.add_row(f"({letter})", text)
        return table


class PruneView(RequestView):
    def approval_details(self) -> list[RenderableType]:
        return [plain(self.asks.detail)]


class QuestionView(RequestView):
    label_style = "cyan"

    def reply_context(self) -> list[RenderableType]:
        return [plain(self.asks.detail)]


class NoChangeView(RequestView):
    label_style = "cyan"

    def reply_context(self) -> list[RenderableType]:
        return [plain(self.asks.detail)]


class CriterionView(RequestView):
    label_style = "red"

    def approval_details(self) -> list[RenderableType]:
        return [Text(), self._criterion()]

    def reply_context(self) -> list[RenderableType]:
        return [self._criterion()]

    def _criterion(self) -> Text:
        return plain(self.asks.detail.partition("\n")[0])


class FailureView(RequestView):
    label_style = "red"


class RetryView(FailureView):
    key_labels: ClassVar[dict[Verdict, str]] = {"approved": "try again", "answered": "advise", "rejected": "to backlog"}


class AddedNoteView(RequestView):
    key_labels: ClassVar[dict[Verdict, str]] = {"approved": "keep the change", "rejected": "rework"}


# By the name of the request's type. A type that is not listed gets an ordinary card.
VIEWS: dict[str, type[RequestView]] = {
    "merge": MergeView,
    "host_action": ActionView,
    "dependency": ActionView,
    "ranked_notes": DisputeView,
    "tied_notes": DisputeView,
    "prune": PruneView,
    "question": QuestionView,
    "no_change": NoChangeView,
    "criterion": CriterionView,
    "failure": RetryView,
    "added_note": AddedNoteView,
}


def view_of(request: Request) -> RequestView:
    default = FailureView if request.asks.kind == "failure" else RequestView
    return VIEWS.get(type_of(request.asks).name, default)(request)


def request_label(request: Request) -> str:
    """The word that names the request in lists and headings."""
    return request.asks.kind


def choices(request: Request) -> dict[Verdict, str]:
    """The verdicts that the request accepts, each with the words that say what it does."""
    return type_of(request.asks).choice_words()


def undo_hint(request: Request) -> str:
    return type_of(request.asks).undo
