"""Services by kind, and the data that `migrate` and `seed` make: once on the base, with a copy for each command."""

import socket

import pytest
from pydantic import ValidationError

from shiftline.checks.running import run_checks
from shiftline.config import Config
from shiftline.errors import SharedFailure, ShiftlineError
from shiftline.sandbox.base import Command
from shiftline.sandbox.settings import settings_of
from shiftline.secrets import Secrets
from shiftline.trees.clean import clean_tree
from shiftline.trees.data import DataFailed
from shiftline.trees.inputs import inputs_of_run, inputs_of_setup
from shiftline.trees.making import Trees
from shiftline.trees.workspace import open_workspace
from world import SUBMIT, commit, put, write

SQL = """import sqlite3, sys
db = sqlite3.connect("app.db", isolation_level=None)
db.execute("pragma journal_mode=wal")
for statement in sys.argv[1:]:
    for row in db.execute(statement):
        print(*row)
"""
MIGRATE = """for file in migrations/*; do
    python3 sql.py "create table if not exists done (name)"
    python3 sql.py "select name from done" | grep -qx "$file" && continue
    python3 sql.py "$(cat "$file")" "insert into done values ('$file')" || exit
done; ls migrations >schema.txt
"""
FILES = {"sql.py": SQL, "migrate.sh": MIGRATE, "migrations/1": "create table people (name)", "schema.txt": "old\n"}
SEED = """python3 sql.py "insert into people values ('ann'), ('ann')"; mkdir media; date +%N >media/ann.png"""
SQLITE = {"migrate": "sh migrate.sh", "seed": 'sh "$SHIFTLINE_SETUP/seed.sh"'}
COUNT = "python3 sql.py 'select count(*) from people'"


def config_of(folder, product=None, **tables):
    product = {"repo": str(folder / "product"), **(product or {})}
    return Config.model_validate(
        {"product": product, "checks": {"tests": "true"}, "models": {"default": {"name": "unused"}}, **tables}
    )


def trees_of(folder, product=None, **tables):
    return Trees(config_of(folder, product, **tables), folder / "vault", folder / "line", Secrets())


def changed(trees, base, files):
    git = trees.mirror.git
    blobs = {path: git.store(text) for path, text in files.items()}
    return trees.mirror.commit(git.tree_with(base, blobs), [base], "Work")


def outputs(trees, tree, *scripts):
    return [trees.sandbox.run(tree, Command(script, services=True)).output.strip() for script in scripts]


@pytest.fixture
def base(tmp_path, sandboxed):
    write(tmp_path / "vault", {"setup/seed.sh": SEED})
    return commit(tmp_path / "product", FILES)


@pytest.mark.parametrize("sandbox", ["auto", "none"])
def test_each_command_starts_from_the_sqlite_file_that_was_seeded_once(tmp_path, base, sandbox):
    trees = trees_of(tmp_path, SQLITE, boundary={"sandbox": sandbox})
    trees.mirror.fetch_base()
    seen = []
    for _ in range(2):
        with clean_tree(trees, base, base) as tree:
            emptying = f"python3 sql.py 'delete from people'; {COUNT}"
            seen.append(outputs(trees, tree, emptying, COUNT, "cat schema.txt", "cat media/ann.png"))
    assert seen[0] == seen[1] and seen[0][:3] == ["0", "2", "old"] and seen[0][3].isdigit()


def test_a_change_migrates_the_seeded_rows_and_keeps_its_own_files(tmp_path, base):
    trees = trees_of(tmp_path, SQLITE)
    trees.mirror.fetch_base()
    files = {"migrations/2": "alter table people add age default 7", "media/ann.png": "mine"}
    with clean_tree(trees, changed(trees, base, files), base) as tree:
        scripts = ("python3 sql.py 'select sum(age) from people'", "cat media/ann.png", "git status --short -uno")
        assert outputs(trees, tree, *scripts) == ["14", "mine", ""]
    unique = changed(trees, base, {"migrations/2": "create unique index one on people (name)"})
    with clean_tree(trees, unique, base) as tree:
        assert tree.generated.command == "sh migrate.sh" and "UNIQUE constraint" in tree.generated.result.output
    with clean_tree(trees, base, base) as tree:
        assert outputs(trees, tree, "python3 sql.py 'select name from done'") == ["migrations/1"]


def test_a_change_that_breaks_making_the_data_from_empty_fails_and_others_do_not_try_it(tmp_path, base):
    base = commit(tmp_path / "product", {"views/home": "old"})
    write(tmp_path / "vault", {"setup/seed.sh": f"set -e; {SEED}"})
    trees = trees_of(tmp_path, SQLITE)
    trees.mirror.fetch_base()

    def failed(files):
        return {
            one.name: one.output for one in run_checks(trees, changed(trees, base, files), base, []) if not one.passed
        }

    assert not failed({"views/home": "new", "views/about": "new"}) and not list(trees.state.glob("results/*"))
    assert "2 columns but 1 values" in failed({"migrations/2": "alter table people add age"})["seed"]
    assert "on an empty database" in failed({"migrations/1": "create tabel people (name)"})["migrate"]
    assert not failed({"migrations/2": "create table pets (name)"}) and list(trees.state.glob("results/*"))


def test_a_workspace_has_the_data_and_never_commits_it(tmp_path, base):
    trees = trees_of(tmp_path, SQLITE)
    trees.mirror.fetch_base()
    workspace = open_workspace(trees, "T-1", base, base, lambda: False)
    assert outputs(trees, workspace.tree, f"echo new >new.txt; {COUNT}") == ["2"]
    assert [change.path for change in trees.mirror.changes(base, workspace.propose("Work"))] == ["new.txt"]
    write(tmp_path / "vault", {"setup/seed.sh": "python3 sql.py 'insert into people values (1)'"})
    trees = trees_of(tmp_path, SQLITE)
    workspace = open_workspace(trees, "T-1", base, base, lambda: False)
    assert outputs(trees, workspace.tree, COUNT, "cat new.txt") == ["1", "new"]


def test_seeding_has_no_secrets_and_cannot_edit_the_vault_s_files(tmp_path, base, monkeypatch):
    monkeypatch.setenv("REGISTRY_LOGIN", "made-up-login")
    seed = 'echo "[$REGISTRY_LOGIN]"; echo more >>"$SHIFTLINE_SETUP/seed.sh"'
    trees = trees_of(tmp_path, {"seed": seed, "setup_secrets": ["REGISTRY_LOGIN"]})
    trees.mirror.fetch_base()
    with pytest.raises(DataFailed, match=r"product\.seed failed") as failure, clean_tree(trees, base, base):
        pass
    assert failure.value.detail.startswith("[]\n") and "Read-only" in failure.value.detail


def test_a_setup_folder_that_no_setting_names_is_hidden(tmp_path, base):
    write(tmp_path / "vault", {"setup/passwords.md": "private"})
    trees = trees_of(tmp_path)
    trees.mirror.fetch_base()
    with clean_tree(trees, base, base) as tree:
        assert outputs(trees, tree, 'echo "[$SHIFTLINE_SETUP]"') == ["[]"]


def test_a_result_depends_on_what_made_its_data_and_the_install_does_not(tmp_path, base):
    def keys(product, on=base):
        trees = trees_of(tmp_path, {"setup": "true", **product})
        trees.mirror.fetch_base()
        mirror, sandbox = trees.mirror, trees.sandbox
        return inputs_of_run(mirror, sandbox, base, on, "tests").key, inputs_of_setup(mirror, sandbox, on).key

    reading = {"setup": 'sh "$SHIFTLINE_SETUP/seed.sh"'}
    found, before = [keys(SQLITE), keys({**SQLITE, "seed": "true"}), keys({**SQLITE, "migrate": "true"})], keys(reading)
    found.append(keys(SQLITE, commit(tmp_path / "product", {"fixtures.json": "[]"})))
    write(tmp_path / "vault", {"setup/seed.sh": "true"})
    found.append(keys(SQLITE))
    assert len({run for run, _ in found}) == 5 and len({install for _, install in found}) == 1
    assert keys(reading)[1] != before[1]


@pytest.mark.slow
def test_a_migration_that_fails_on_the_seeded_rows_goes_back_to_the_developer(world, sandboxed):
    commit(world.product, FILES)
    write(world.vault, {"setup/seed.sh": SEED})
    world.configure(product=SQLITE, budget={"attempts": 1})
    request = world.build(put("migrations/2", "create unique index one on people (name)"), SUBMIT)
    told = world.model.to("developer")[0]
    assert "its own copy of the data that `sh migrate.sh`" in str(told)
    assert request.asks.kind == "failure" and "UNIQUE constraint" in request.asks.detail


def test_a_link_among_the_vault_s_files_is_refused(tmp_path, base):
    (tmp_path / "vault/setup/other").symlink_to(tmp_path / "product/sql.py")
    with pytest.raises(ShiftlineError, match="other is a link"):
        trees_of(tmp_path, SQLITE).sandbox.try_out("true")


@pytest.mark.slow
def test_each_kind_of_server_starts_from_its_own_copy_of_the_data(tmp_path, base):
    services = {
        "pg": {"kind": "postgres", "database": "shop-test", "user": "shop", "port": 5566},
        "my": {"kind": "mysql", "database": "shop", "user": "shop", "password": "a$b#c"},
        "cache": {"kind": "redis"},
    }
    both = "psql -qAtc '{0}' && mysql -Ne '{0}'".format
    product = {
        "migrate": both("create table if not exists t (a int)"),
        "seed": f"{both('insert into t values (7)')} && redis-cli set a 7",
    }
    trees = trees_of(tmp_path, product, services=services)
    trees.mirror.fetch_base()
    as_a_product = """psql -Atc 'select a from t' postgres://shop:anything@localhost:5566/shop-test
        MYSQL_PWD='a$b#c' mysql --no-defaults --ssl-mode=DISABLED -h 127.0.0.1 -u shop shop -Ne 'select a from t'
        redis-cli get a"""
    with clean_tree(trees, changed(trees, base, {"new": ""}), base) as tree:
        emptying = f"{both('delete from t')} && redis-cli del a"
        assert outputs(trees, tree, emptying, as_a_product) == ["1", "7\n7\n7"]


@pytest.mark.slow
def test_one_config_s_variables_do_not_spoil_the_empty_database_of_the_next(tmp_path, base):
    for env in ({"TAR_OPTIONS": "--exclude=data"}, {}):
        trees = trees_of(tmp_path, {"env": env}, services={"cache": {"kind": "redis"}})
        trees.mirror.fetch_base()
        with clean_tree(trees, base, base) as tree:
            answers = outputs(trees, tree, "redis-cli ping")
    assert answers == ["PONG"]


@pytest.mark.slow
def test_without_a_sandbox_a_server_starts_for_any_user_but_never_on_a_port_in_use(tmp_path, base):
    with socket.create_server(("127.0.0.1", 0)) as other:
        services = {"db": {"kind": "postgres", "port": other.getsockname()[1]}}
        trees = trees_of(
            tmp_path, {"migrate": "psql -c 'create table t ()'"}, services=services, boundary={"sandbox": "none"}
        )
        trees.mirror.fetch_base()
        with pytest.raises(SharedFailure, match="Another program uses port"), clean_tree(trees, base, base):
            pass
    with clean_tree(trees, base, base) as tree:
        assert outputs(trees, tree, *["psql -c 'drop table t'"] * 2) == ["DROP TABLE"] * 2


@pytest.mark.parametrize(
    ("services", "problem"),
    [
        ({"db": {}}, "either `kind`"),
        ({"db": {"kind": "postgres", "start": "postgres"}}, "not both"),
        ({"db": {"kind": "postgres", "ready": "pg_isready"}}, "goes with `start`"),
        ({"db": {"start": "mongod", "port": 2000}}, "goes with `kind`"),
        ({"db": {"kind": "redis", "database": "0"}}, "numbered"),
        ({"db": {"kind": "mysql", "database": "a`b"}}, "letters"),
        ({"db": {"kind": "mysql", "password": "it's"}}, "quotes"),
        ({"db": {"kind": "mysql", "version": "latest"}}, "a version such as"),
        ({"a": {"kind": "redis"}, "b": {"kind": "redis"}}, "both use port 6379"),
    ],
)
def test_a_service_that_cannot_work_is_refused(tmp_path, services, problem):
    with pytest.raises(ValidationError, match=problem):
        config_of(tmp_path, services=services)


def test_a_change_to_what_set_up_runs_is_announced(tmp_path):
    product = {"setup": '. "$SHIFTLINE_SETUP/.profile"'}
    before = settings_of(config_of(tmp_path, product), tmp_path, Secrets())
    write(tmp_path, {"setup/.profile": "true", "setup/.DS_Store": ""})
    after = settings_of(config_of(tmp_path, product, toolchain={"packages": ["libvips"]}), tmp_path, Secrets())
    assert {name for name, _ in before.items() ^ after.items()} == {"file setup/.profile", "toolchain"}
