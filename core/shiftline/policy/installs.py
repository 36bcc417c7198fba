"""When a standing rule for the kind `dependency` also approves the install that comes before the merge."""

from collections.abc import Iterator, Sequence

from shiftline.config import Rule
from shiftline.config.globs import within
from shiftline.journal import views
from shiftline.journal.packages import InstallPayload
from shiftline.journal.store import Journal
from shiftline.journal.tool_results import servers_read
from shiftline.journal.views import Request
from shiftline.policy.scope import obstacles_in_labels


def obstacles_to_install(
    journal: Journal, rule: Rule, request: Request, labels: Sequence[str] | None = None
) -> Iterator[str]:
    """Every reason why `rule` does not approve the install. `labels` are the ticket's, if they may have changed."""
    asked = request.as_type(InstallPayload)
    resolution = asked.resolution if asked else None
    if "dependency" not in rule.kinds:
        yield "it does not cover `dependency`"
    if resolution is None:
        yield "its versions were not resolved"
        return
    yield from resolution.report.obstacles()
    if not (resolution.commit and resolution.report.changes):
        yield "no package is known to change"
    if resolution.source:
        yield "its ticket came from an outside source"
    if servers_read(journal, request.ticket or ""):
        yield "an agent read an MCP tool's result"
    if not within(rule.paths, resolution.paths):
        yield "it touches other paths"
    yield from obstacles_in_labels(rule, resolution.labels if labels is None else labels)
    earlier = views.requests(journal, ticket=request.ticket or "", state="closed")
    if request.result or any(other.verdict == "rejected" for other in earlier):
        yield "you have had a hand in it"
