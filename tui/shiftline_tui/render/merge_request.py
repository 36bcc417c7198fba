"""What is shown of a merge request's change and its evidence. Any other request has none of this."""

from collections.abc import Sequence
from dataclasses import replace

from rich.text import Text

from shiftline import (
    CardRow,
    Evidence,
    Finding,
    MergeCard,
    PageResult,
    Request,
    change_size,
    flag_names,
    forge_checks,
    line_counts,
    merge_card,
    text_row,
)
from shiftline_tui.render.text import plain, row, row_text


def whole_card(request: Request, rule_note: str, effects: Sequence[CardRow] = ()) -> MergeCard:
    """The card, with what the standing rules make of the request. `effects` say what deciding it does."""
    card = merge_card(request)
    labels = {own.label for own in card.judge}
    details = [
        text_row("Pull request", request.pull.url if request.pull else ""),
        text_row("Eligible", _eligibility(request)),
        *(effect for effect in effects if effect.label not in labels),
    ]
    rules = text_row("Auto-merge", "" if "No rule" in labels else rule_note, "dim")
    return replace(card, shown=[*card.shown, rules], details=[*card.details, *details])


def _eligibility(request: Request) -> str:
    if request.eligible:
        return "yes, a rule could merge it"
    return f"no, {request.merge.obstacle}" if request.merge and request.merge.obstacle else ""


def decision_of(request: Request) -> str:
    """The decision that the change carries out, if its ticket names one."""
    decision = request.merge.evidence.why.partition("\n")[0] if request.merge else ""
    return decision and f"implements {decision}"


def built_with(request: Request) -> str:
    """The developer's models, without their providers. The details name every agent's."""
    models = request.merge.models_used.get("developer", []) if request.merge else []
    return " → ".join(model.rpartition("/")[2] for model in models)


def merge_facts(request: Request) -> str:
    """The change's kinds and size."""
    evidence = evidence_of(request)
    return f"{', '.join(evidence.kinds.names)} · {change_size(evidence.files)}" if evidence else ""


def inbox_facts(request: Request, *, brief: bool = False) -> Text:
    """The change's strictest kind, its size, and why it waits."""
    evidence = evidence_of(request)
    assert evidence
    is_flagged = bool(unexpected_flags(request) or request.result)
    reason, size = "! " * is_flagged + merge_card(request).reason, line_counts(evidence.files)
    if brief:
        facts = f"{evidence.kinds.names[0]} {size.removesuffix(' -0')} "
    else:
        facts, reason = f"{evidence.kinds.names[0]:>11} {size:<9} ", f"{reason:<13}"
    return row((facts, "dim"), (reason, "bold yellow" if is_flagged else "cyan"))


def merge_warnings(request: Request) -> list[Text]:
    """The flags and the forge's checks, for the dialog that confirms an approval."""
    lines = []
    if request.merge and request.merge.flags:
        lines.append(plain(f"Flags: {flag_names(request.merge.evidence)}", "yellow"))
    if request.merge and request.pull:
        lines.append(Text("Forge: ") + row_text(forge_checks(request)))
    return lines


def evidence_of(request: Request) -> Evidence | None:
    return request.merge.evidence if request.merge else None


def unexpected_flags(request: Request) -> list[str]:
    """What the inbox marks with `!`: the flags that no spec announced, and each kind whose evidence has a gap."""
    if not request.merge:
        return []
    evidence = request.merge.evidence
    return [*evidence.unexpected, *(f"gap in {kind}" for kind in evidence.kinds_with_gaps)]


def findings_of(request: Request) -> list[Finding]:
    """The reviewer's findings, which are shown in the diff."""
    return request.merge.evidence.findings if request.merge else []


def pictured_pages(request: Request) -> list[PageResult]:
    browsing = request.merge and request.merge.evidence.browsing
    return [page for page in browsing.visible if page.pictures.after] if browsing else []
