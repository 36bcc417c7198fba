"""Having a model finish the config."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from shiftline.api.requests import RequestsApi
from shiftline.errors import ShiftlineError
from shiftline.log import ignoring
from shiftline.requests.types.failure import FailedWork

if TYPE_CHECKING:
    from shiftline.setup.proposal import SetupProposal


class SetupApi(RequestsApi):
    def setup(
        self,
        *,
        confirm: Callable[[SetupProposal], bool] = lambda proposal: False,
        afresh: bool = False,
    ) -> SetupProposal:
        """Have a model finish the config, with the network and no secrets. It is written if `confirm` accepts it.

        A run that was interrupted or declined goes on where it stopped, unless `afresh` is set.
        """
        from shiftline.setup.running import set_up

        trees = self._product(may_start_afresh=True, needs_checks=False)
        proposal = set_up(self.vault, self.journal, trees, confirm, afresh)
        failures = ((request.id, request.as_type(FailedWork)) for request in self.inbox())
        waiting = [name for name, failure in failures if failure and failure.is_about_setup]
        if waiting and proposal.passed and (proposal.applied or not proposal.edits):
            with ignoring(ShiftlineError, doing="try the tickets again that waited for set-up"):
                self.decide_all(waiting, "approved")
                return replace(proposal, retried=tuple(waiting))
        return proposal
