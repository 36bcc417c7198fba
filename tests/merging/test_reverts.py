"""Reverting a ticket that added a migration."""

import pytest

from shiftline.errors import ShiftlineError
from shiftline.evidence.kinds.migrations import is_migration
from shiftline.journal.events import Merged
from shiftline.journal.opening import open_request
from shiftline.requests.types.revert import RevertRequest
from starts import starts_with
from world import SUBMIT, git, put

MIGRATION = "shop/migrations/0002_price.py"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (MIGRATION, True),
        ("db/migrate/20270101120000_add_price.rb", True),
        ("prisma/migrations/20270101_price/migration.sql", True),
        ("src/main/resources/db/migration/V2__price.sql", True),
        ("alembic/versions/abcdef_price.py", True),
        ("Data/Migrations/20270101_Price.cs", True),
        ("database/migrations/2027_01_01_price.php", True),
        ("drizzle/0001_price.sql", True),
        ("sql/002_price.up.sql", True),
        ("db/schema/002_price.sql", True),
        ("db/queue_migrate/20270101120000_add_price.rb", True),
        ("docs/migrations/0002_price.py", True),
        ("shop/migrations/__init__.py", False),
        ("docs/migrations/v2.md", False),
        ("tests/migrations/test_0002.py", False),
        ("db/schema.rb", False),
    ],
)
def test_a_migration_is_known_by_its_path(path, expected):
    assert is_migration(path) == expected


def a_merged_migration(world):
    world.settle(world.build(put(MIGRATION, "operations = []\n"), SUBMIT).id)


@starts_with(a_merged_migration)
def test_a_revert_that_would_delete_a_migration_stops_and_offers_a_ticket(world):
    tip = git(world.product, "rev-parse", "main")
    with pytest.raises(ShiftlineError, match=f"(?s)Not reverted: T-1 added the migration {MIGRATION}.*approve R-2"):
        world.line.revert("T-1", "Prices are wrong.")
    assert (git(world.product, "rev-parse", "main"), world.lane()) == (tip, "done")
    assert "reversing migration" in world.view("show", "R-2")
    assert "Added T-2" in world.settle("R-2").result
    body = world.line.ticket("T-2").note.source
    assert MIGRATION in body and "Prices are wrong." in body and world.lane("T-2") == "idea"


@starts_with(a_merged_migration)
def test_an_approved_revert_never_deletes_a_migration(world):
    merge, mirror = world.events(Merged)[0].merge, world.line._trees().mirror
    undoing = mirror.commit(f"{merge}^1^{{tree}}", [merge], "Revert")
    asks = RevertRequest(ticket="T-1", cause="revert", title="Revert T-1?", base=merge, commit=undoing)
    request = world.settle(open_request(world.line.journal, asks))
    assert request.state == "open" and f"would delete the migration {MIGRATION}" in request.result
    assert git(world.product, "rev-parse", "main") == merge
