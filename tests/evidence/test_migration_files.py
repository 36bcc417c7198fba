"""What the files of migrations show without being run."""

import json

import pytest

from shiftline.config.product import ProductSettings
from shiftline.evidence.flags.migrations import with_migrations
from shiftline.evidence.migrations.files import migration_clash, rewrites_in, rollback_command
from shiftline.journal.evidence import Flag
from shiftline.repo.diff import read_change
from shiftline.repo.mirror import Mirror
from shiftline.secrets import Secrets
from world import commit


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("migrations")
    base = commit(folder / "product", {"README.md": ""})
    mirror = Mirror(folder, ProductSettings(repo=str(folder / "product")), Secrets())
    mirror.fetch_base()
    return mirror, base


@pytest.fixture
def change(repository):
    """Makes a change from the old files and the new or edited ones. Returns the mirror and the two trees."""
    mirror, base = repository

    def with_files(tree, files):
        files = files if isinstance(files, dict) else dict.fromkeys(files, "select 1")
        return mirror.git.tree_with(tree, {path: text and mirror.git.store(text) for path, text in files.items()})

    def make(old, new):
        before = with_files(base, old)
        return mirror, before, with_files(before, new)

    return make


def django(name, *follows, more=""):
    dependencies = [("shop", earlier) for earlier in follows]
    return {f"shop/migrations/{name}.py": f"class Migration(Base):\n    dependencies = {dependencies}\n    {more}\n"}


def alembic(name, follows):
    return {f"alembic/versions/{name}_x.py": f"revision: str = {name!r}\ndown_revision: str | None = {follows!r}\n"}


DJANGO = django("0001_initial") | django("0002_a", "0001_initial")
ALEMBIC = alembic("aa", None) | alembic("bb", "aa")


@pytest.mark.parametrize(
    ("old", "new", "clash"),
    [
        (["db/migration/V2__a.sql"], ["db/migration/V2__b.sql"], "V2__b.sql has the same number as db/migration/V2__a"),
        (["db/migration/V2__a.sql"], ["db/migration/V2_1__b.sql", "db/migration/V10__c.sql"], ""),
        (["db/migration/V3__a.sql"], ["db/migration/V2__b.sql"], "comes before db/migration/V3__a.sql"),
        (["migrations/02_a.up.sql"], ["migrations/2_b.up.sql"], "the same number"),
        (["migrations/1_a.up.sql"], ["migrations/2_b.up.sql", "migrations/2_b.down.sql"], ""),
        (["migrations/001_a/migration.sql"], ["migrations/001_b/migration.sql"], "the same number"),
        (["a/migrations/001_a.sql"], ["b/migrations/001_b.sql"], ""),
        (["db/migrate/20240202000000_a.rb"], ["db/migrate/20240101000000_b.rb"], ""),
        (["migrations/2024_01_a.php", "migrations/2024_01_b.php"], ["migrations/2024_01_c.php"], ""),
        (["migrations/2_a.sql"], {"migrations/2_a.sql": None, "migrations/2_b.sql": "select 1"}, ""),
        (DJANGO, django("0002_b", "0001_initial"), "0002_b.py and shop/migrations/0002_a.py are both the last"),
        (DJANGO, django("0003_b", "0001_initial"), "are both the last"),
        (DJANGO, django("0003_b", "0002_a"), ""),
        (DJANGO, django("0002_b", "0001_initial") | django("0003_merge", "0002_a", "0002_b"), ""),
        (DJANGO, django("0001_squashed", more="replaces = [('shop', '0001_initial')]"), ""),
        (ALEMBIC, alembic("cc", "aa"), "are both the last"),
        (ALEMBIC, alembic("cc", "aa") | alembic("dd", ("bb", "cc")), ""),
    ],
)
def test_clashes(change, old, new, clash):
    found = migration_clash(*change(old, new))
    assert clash in found and bool(found) == bool(clash)


@pytest.mark.parametrize(
    ("new", "said"),
    [
        ({"db/migration/V1__a.sql": "select 2"}, ["edited"]),
        ({"db/migration/V1__a.sql": None}, ["deleted"]),
        ({"db/migration/V1__a.sql": None, "db/migration/V3__a.sql": "one"}, ["renamed from db/migration/V1__a.sql"]),
        (alembic("bb", None), ["edited"]),
        ({"db/migration/R__views.sql": "select 2", "db/migration/V2__b.sql": "select 3"}, []),
    ],
)
def test_an_edit_of_an_old_migration_is_flagged(change, new, said):
    mirror, *trees = change({"db/migration/V1__a.sql": "one", "db/migration/R__views.sql": "views"} | ALEMBIC, new)
    flags = [flag for file in read_change(mirror.git, *trees) for flag in with_migrations(file, [])]
    assert [flag.text.partition(",")[0] for flag in flags] == said


@pytest.mark.parametrize(("up", "kept"), [("create table a (b);", []), ("drop table b;", ["deletion"])])
def test_only_the_way_forward_can_be_a_deletion(change, up, kept):
    mirror, *trees = change({}, {"migrations/1_a.sql": f"-- +goose Up\n{up}\n-- +goose Down\ndrop table a;\n"})
    (file,) = read_change(mirror.git, *trees)
    assert [flag.name for flag in with_migrations(file, [Flag(name="deletion")])] == kept


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("1_a.sql", "-- migrate:up\nUPDATE a\n  SET b = 1;\n-- migrate:down\ndelete from a;\n", ["UPDATE a SET b = 1"]),
        ("1_a.sql", "-- delete from a\nalter table a add b int references c on update set null;\n", []),
        ("1_a.down.sql", "delete from a;\n", []),
        ("1_count_down.sql", "delete from a;\n", ["delete from a"]),
        ("1_a.py", "operations = [\n    RunPython(fill),\n    RunPython(RunPython.noop, x),\n]\n", ["RunPython(fill)"]),
        ("1_a.py", "def upgrade():\n    pass\n\ndef downgrade():\n    op.execute('delete from a')\n", []),
        (
            "1_a.js",
            "exports.down = k => k('a').del()\nexports.up = k => k('b').del()\n",
            ["exports.up = k => k('b').del()"],
        ),
        ("1_a.rb", "def up\n  A.update_all(b: 1)\nend\ndef down\n  A.delete_all\nend\n", ["A.update_all(b: 1)"]),
    ],
)
def test_the_lines_that_change_rows_leave_out_comments_and_the_way_back(change, saved, name, text, found):
    mirror, *trees = change({}, {f"migrations/{name}": saved(text)})
    assert [line.text for line in rewrites_in(read_change(mirror.git, *trees))] == found


TWO = ["migrations/2_a.js", "migrations/3_b.js"]


@pytest.mark.parametrize(
    ("migrate", "new", "rollback"),
    [
        (
            "cd api && createdb x; python manage.py migrate --noinput --settings=ci",
            django("0003_b", "0002_a") | django("0004_c", "0003_b"),
            "cd api && python manage.py migrate shop 0002_a --settings=ci",
        ),
        ("./manage.py migrate", {"blog/migrations/0001_initial.py": "pass"}, "./manage.py migrate blog zero"),
        ("alembic -c a.ini upgrade head", alembic("cc", "bb"), "alembic -c a.ini downgrade -1"),
        ("npx knex migrate:latest", TWO, "npx knex migrate:down && npx knex migrate:down"),
        ("cd api && npm run db", TWO[:1], "cd api && npm exec -c 'knex migrate:down'"),
        ("cd api && npm run again", TWO, ""),
        ("bin/rails db:migrate", TWO, "bin/rails db:rollback STEP=2"),
        (
            "migrate -path m -database $URL up",
            ["m/2_a.up.sql", "m/2_a.down.sql"],
            "migrate -path m -database $URL down 1",
        ),
        ("flyway migrate", ["db/migration/V2__a.sql"], ""),
    ],
)
def test_the_rollback_command_follows_from_the_migrate_command(change, migrate, new, rollback):
    scripts = {"db": "tsc && knex migrate:latest", "again": "npm run again"}
    mirror, before, after = change({"api/package.json": json.dumps({"scripts": scripts})}, new)
    assert rollback_command(mirror, after, migrate, read_change(mirror.git, before, after)) == rollback
