"""Running a change's migrations on the seeded data: forwards, under the old code, and back again."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from shiftline.amounts import first_few
from shiftline.checks.commands import suites_among
from shiftline.checks.named_runs import FreshTrees, NamedRun, Runner
from shiftline.config.globs import matcher
from shiftline.ecosystems import every
from shiftline.evidence.kinds.migrations import is_migration
from shiftline.evidence.migrations.difference import difference
from shiftline.evidence.migrations.files import new_migrations, rewrites_in, rollback_command, schema_changes_in
from shiftline.journal.results.migration import Migrated, OldCodeTrial, Rollback
from shiftline.repo.change import Change
from shiftline.repo.diff import File
from shiftline.sandbox.base import Tree
from shiftline.sandbox.process import Result
from shiftline.sandbox.scratch import scratch_folder
from shiftline.trees.clean import CleanTree, clean_tree
from shiftline.trees.data import copy_data, run_on_data
from shiftline.trees.databases import Contents, DatabasesUnread, read_databases
from shiftline.trees.generation import Generated
from shiftline.trees.inputs import setup_for_tree
from shiftline.trees.installing import NeedsNetwork
from shiftline.trees.seeding import try_from_empty

# Tests often build their database from these.
_WITH_THE_MIGRATIONS = matcher(
    (
        *every(lambda ecosystem: ecosystem.files.schemas),
        *(f"!{name}" for name in every(lambda ecosystem: ecosystem.migrations.models)),
    )
)
_MOST_CHARS, _MOST_TESTS = 200, 200


class MigrationFailed(Exception):
    """A command that builds or migrates the change failed."""

    def __init__(self, failed: Generated) -> None:
        self.run = NamedRun(failed.command, failed.result)


@dataclass(frozen=True)
class MigrationTrial:
    fresh: FreshTrees
    ticket: str
    change: Change
    files: Sequence[File]

    def carry_out(self) -> Migrated:
        """Raises `MigrationFailed`."""
        command, added = self.fresh.config.product.migrate, new_migrations(self.files)
        known = Migrated(
            ticket=self.ticket,
            commit=self.change.head,
            files=[file.path for file in self.files if any(map(is_migration, file.paths))],
            adds_one=bool(added),
            command=command,
            rewrites=rewrites_in(added),
        )
        found: Migrated | str = "nothing was run, since the config has no `product.migrate`"
        if known.files:
            known = known.model_copy(update={"seed_failure": self._seed_failure()})
        if command:
            try:
                found = self._observed(known, added)
            except DatabasesUnread as error:
                found = f"the databases could not be read ({error})"
        if isinstance(found, str):
            return known.model_copy(update={"unobserved": found, "statements": schema_changes_in(added)})
        return found

    def _seed_failure(self) -> str:
        """Make the data anew, as it will be made after the merge. Returns why `seed` failed, if it did."""
        fresh, head, product = self.fresh, self.change.head, self.fresh.config.product
        if not (product.migrate or product.seed):
            return ""
        with self._tree(head) as tree:
            setup = setup_for_tree(fresh.mirror, head, fresh.setup)
            failed = try_from_empty(fresh.trees, tree, head, setup, fresh.cancelled)
        if failed and failed.command != product.seed:
            raise MigrationFailed(failed)
        return _cause(replace(failed.result, output=failed.result.output.rpartition("\n")[0])) if failed else ""

    def _observed(self, known: Migrated, added: Sequence[File]) -> Migrated | str:
        """The result, or why nothing was seen."""
        with scratch_folder(self.fresh.trees.state) as folder:
            seeded, migrated = Tree(folder / "seeded"), Tree(folder / "migrated")
            # A stacked change starts from what its parent's migrations leave.
            with self._tree(self.change.base) as tree:
                copy_data(tree.data, seeded)
            with self._tree(self.change.head, seeded.data) as tree:
                before, after = self._read(seeded), self._read(tree)
                if not (before or after):
                    return f"`{known.command}` wrote to no PostgreSQL or MySQL service, and to no new SQLite file"
                found = difference(before, after)
                if not (found.operations or found.is_recorded):
                    so = ", so the edit does not reach one that exists" if known.files and not added else ""
                    return f"`{known.command}` changed nothing in the database{so}"
                copy_data(tree.data, migrated)
                rollback = self._roll_back(tree, added, before)
            old_code = self._try_old_code(migrated.data)
        seen = {"operations": found.operations, "tables": found.tables, "rollback": rollback, "old_code": old_code}
        return known.model_copy(update=seen)

    def _roll_back(self, tree: Tree, added: Sequence[File], before: dict[str, Contents]) -> Rollback:
        fresh = self.fresh
        if not (command := rollback_command(fresh.mirror, self.change.head, fresh.config.product.migrate, added)):
            return Rollback()
        fresh.raise_if_stopped()
        if not (result := run_on_data(fresh.trees, tree, command, fresh.cancelled)).ok:
            return Rollback(state="failed", command=command, left=[_cause(result)])
        left = list(map(str, difference(before, self._read(tree)).operations))
        return Rollback(state="incomplete" if left else "restored", command=command, left=left)

    def _try_old_code(self, data: Path) -> OldCodeTrial:
        """Run the base's tests on the migrated data. They also get the migrations, since many build a database."""
        fresh, base = self.fresh, self.change.base
        # A check that the models match the migrations must fail here, and says nothing about the old code.
        names = [name for name in suites_among(list(fresh.config.checks)) if "test" in name or "migrat" not in name]
        if not names:
            return OldCodeTrial(detail="no check runs tests")
        paths = [path for file in self.files for path in file.paths]
        paths = [path for path in paths if is_migration(path) or _WITH_THE_MIGRATIONS.match_file(path)]
        mixed = fresh.mirror.git.tree_with(base, *fresh.mirror.git.files_as_in(self.change.head, paths))
        try:
            with self._tree(fresh.commit_of(mixed, base), data) as tree:
                runs = [Runner(fresh, tree).run(fresh.config.checks[name]) for name in names]
        except MigrationFailed:
            return OldCodeTrial(detail="the migration does not run without the rest of the change")
        except NeedsNetwork:
            return OldCodeTrial(detail="set-up reads the migration, and cannot be repeated offline")
        if not (failed := next((run for run in runs if not run.ok), None)):
            if all(run.tests is not None and not run.named("passed") for run in runs):
                return OldCodeTrial(detail="it has none that run")
            return OldCodeTrial(state="passed")
        with fresh.open(base, base) as runner:
            if not runner.run(failed.command).ok:
                return OldCodeTrial(detail="they fail without the migration too")
        tests = [test for test in failed.tests or () if test.state == "failed"]
        if not tests:
            return OldCodeTrial(state="failed", detail=_cause(failed.result))
        why = _one_line(tests[0].message.strip().partition("\n")[0]) or _cause(failed.result)
        failing = sorted(failed.named("failed"))[:_MOST_TESTS]
        return OldCodeTrial(
            state="failed", detail=f"{first_few([test.name for test in tests], 1)} ({why})", failing=failing
        )

    @contextmanager
    def _tree(self, commit: str, data: Path | None = None) -> Iterator[CleanTree]:
        fresh = self.fresh
        fresh.raise_if_stopped()
        with clean_tree(fresh.trees, commit, fresh.setup, fresh.cancelled, reuse_build=True, data=data) as tree:
            if tree.generated and not tree.generated.result.ok:
                raise MigrationFailed(tree.generated)
            yield tree

    def _read(self, tree: Tree) -> dict[str, Contents]:
        return read_databases(self.fresh.trees.sandbox, tree, self.fresh.cancelled)


def _cause(result: Result) -> str:
    """The last line of a command's output that names an error, or else its last line."""
    lines = [line for line in result.output.splitlines() if line.strip() and not line.lstrip().startswith("at ")]
    errors = [line for line in lines if re.search(r"(?i)(error|exception)( \d+|:)", line)]
    return _one_line((errors or lines or [result.ending])[-1]) if result.code else result.ending


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    return text[:_MOST_CHARS] + ("…" if text[_MOST_CHARS:] else "")
