"""The evidence for documents. A broken link goes back to the developer."""

from collections.abc import Iterator

from shiftline.amounts import count, first_few
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.kinds.links import LinkCheck, check_links, needs_a_link_check
from shiftline.journal.events import Event
from shiftline.journal.evidence import ChangeKind
from shiftline.journal.results.base import StageFinished, Statement
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import Stage, with_faults_sent_back
from shiftline.repo.diff import read_change
from shiftline.rows import FAILED, PASSED, CardRow


class LinksChecked(StageFinished, name="LinksChecked"):
    links: LinkCheck

    def covers(self) -> list[ChangeKind]:
        return ["docs"]

    def rows(self) -> Iterator[CardRow]:
        links = self.links
        lines = [[FAILED, (f" {link} leads nowhere", "")] for link in links.broken]
        yield CardRow("Docs", lines or [[PASSED, (f" no link is broken ({links.resolved} checked)", "")]])

    def obstacles(self) -> Iterator[str]:
        return self.links.obstacles()

    def gaps(self) -> Iterator[Statement]:
        if number := self.links.new_addresses:
            sites = f"; new to the product: {', '.join(self.links.new_sites)}" if self.links.new_sites else ""
            yield count(number, "new outside link"), f"not opened{sites}"
        if documents := self.links.with_commands:
            yield f"The new commands in {first_few(documents)}", "not run"
        if pictures := self.links.pictures:
            yield f"What is in {first_few(pictures)}", "not looked at"


class CheckLinks(Stage):
    records = LinksChecked

    def applies(self, job: Job, progress: Progress) -> bool:
        change = job.change(progress)
        kinds = job.kinds(change)
        return "docs" in kinds.files and needs_a_link_check(
            read_change(job.mirror.git, change.base, change.head), kinds
        )

    def run(self, job: Job, progress: Progress) -> list[Event]:
        change = job.change(progress)
        links = check_links(read_change(job.mirror.git, change.base, change.head), FileRoles(job.mirror, change.base))
        result = LinksChecked(ticket=job.id, commit=change.head, links=links)
        return with_faults_sent_back(job, progress, result, "a link leads nowhere", links.broken)
