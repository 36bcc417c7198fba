"""The data of a merge request. It is not with its type in `requests/types`, because most layers read it."""

from pydantic import ConfigDict

from shiftline.journal.edits import OwnEdit
from shiftline.journal.events import RequestOpened, Screened
from shiftline.journal.results.browse import CHANGES_A_PAGE
from shiftline.journal.results.evidence import Evidence


class MergePayload(RequestOpened):
    """`path`, `digest` and `ticket_body` describe the ticket as it was when the change was built.

    It is `eligible` if some rule could merge it, and `obstacle` otherwise says why none could. A request from an
    earlier release has neither. `models` are those that worked on it, by role.
    """

    model_config = ConfigDict(extra="ignore")

    type_name: str = "merge"
    kind: str = "merge"
    commit: str
    evidence: Evidence
    path: str
    digest: str
    ticket_body: str | None = None
    eligible: bool | None = None
    obstacle: str = ""
    models: dict[str, str] = {}
    edit: OwnEdit | None = None

    @property
    def models_used(self) -> dict[str, list[str]]:
        """Every model of each agent. A request from before those were recorded has the last one, or none."""
        return self.evidence.models or {role: [model] for role, model in self.models.items()}

    def screened(self) -> Screened:
        evidence = self.evidence
        return Screened(
            ticket=self.ticket,
            request=self.request,
            commit=self.commit,
            kinds=evidence.kinds.names,
            paths=[file.path for file in evidence.files],
            lines=max(evidence.lines, sum(file.added + file.removed for file in evidence.files)),
            labels=evidence.labels,
            visible=any(CHANGES_A_PAGE in result.obstacles() for result in evidence.results),
            models=self.models,
        )
