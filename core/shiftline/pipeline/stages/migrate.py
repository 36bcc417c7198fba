"""A change's database migrations are run on the seeded data. One that fails or clashes with another goes back."""

from shiftline.checks.running import MIGRATE, check_report
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.kinds.touches import Surroundings, touched
from shiftline.evidence.migrations.files import CLASH_ADVICE, migration_clash
from shiftline.evidence.migrations.trial import MigrationFailed, MigrationTrial
from shiftline.journal.events import LINE, Event, SentBack
from shiftline.journal.evidence import failures
from shiftline.journal.results.migration import Migrated
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.sending_back import send_back
from shiftline.pipeline.stage import Stage, with_faults_sent_back
from shiftline.repo.change import Change
from shiftline.repo.diff import read_change

_SEED_FAULT = (
    "`{}` fails on an empty database with your migration: {}\n"
    "Fit the seed to it if that is in the repository. If it is under $SHIFTLINE_SETUP, only the operator can."
)


class Migrate(Stage):
    records = Migrated
    kind = "migration"

    def applies(self, job: Job, progress: Progress) -> bool:
        """It also runs for a changed model with no migration, since some tools work the migration out themselves."""
        if super().applies(job, progress):
            return True
        return bool(job.config.product.migrate) and _touches_the_schema(job, job.change(progress))

    def run(self, job: Job, progress: Progress) -> list[Event]:
        assert progress.built
        change = job.change(progress)
        if clash := _clash(job, change):
            return send_back(job, progress.built, change, [], clash)
        files = read_change(job.mirror.git, change.base, change.head)
        try:
            migrated = MigrationTrial(job.fresh_trees(change.base), job.id, change, files).carry_out()
        except MigrationFailed as failure:
            failed = [failure.run.as_check(MIGRATE, whole=True)]
            sent_back = SentBack(ticket=job.id, by=LINE, headline=failures(failed), detail=check_report(failed))
            return send_back(job, progress.built, change, [], sent_back)
        faults = [_SEED_FAULT.format(job.config.product.seed, migrated.seed_failure)] if migrated.seed_failure else []
        return with_faults_sent_back(job, progress, migrated, "`product.seed` fails on the new schema", faults)


def _touches_the_schema(job: Job, change: Change) -> bool:
    roles, around = FileRoles(job.mirror, change.base), Surroundings(job.config, links={})
    files = read_change(job.mirror.git, change.base, change.head)
    return any(flag.name == "schema" for file in files for flag in touched(file, roles.of(file), around))


def _clash(job: Job, change: Change) -> SentBack | None:
    """A clash with a migration that has merged since the change was built is not its fault, and costs no attempt."""
    mirror, onto = job.mirror, job.foundation()
    own = migration_clash(mirror, change.base, change.head)
    if clash := own or migration_clash(mirror, onto, change.applied_to(mirror, onto)[0]):
        is_repeated = any(back.headline == clash for back in job.journal.events(SentBack, ticket=job.id))
        free = not (own or is_repeated)
        return SentBack(ticket=job.id, by=LINE, headline=clash, detail=CLASH_ADVICE, free=free, blameless=free)
    return None
