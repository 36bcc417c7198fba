"""`doctor` on migrations, seed data and servers."""

import pytest

from shiftline.config import Config
from shiftline.doctor.checks import try_checks
from shiftline.secrets import Secrets
from shiftline.trees.making import Trees
from world import commit

SQLITE = """python3 -c 'import sqlite3; sqlite3.connect("app.db").execute("create table t (a)")'"""


@pytest.fixture
def findings(tmp_path, sandboxed):
    commit(tmp_path / "product", {"schema.txt": "old\n"})

    def examine(check="true", services=None, **product):
        product["repo"] = str(tmp_path / "product")
        tables = {"product": product, "services": services or {}, "checks": {"tests": check}}
        config = Config.model_validate({**tables, "models": {"default": {"name": "unused"}}})
        trees = Trees(config, tmp_path / "vault", tmp_path / "line", Secrets())
        return {(found.name, found.state): f"{found.text}\n{found.detail}" for found in try_checks(trees)}

    return examine


def test_it_says_what_is_kept_and_what_is_put_back(findings):
    found = findings("test -s app.db", migrate=f"{SQLITE}; echo new >schema.txt", seed="touch picture.png")
    assert "kept: app.db, and 1 other file" in found["seed", "ok"]
    assert "schema.txt" in found["seed", "warning"]
    assert {("migrate", "ok"), ("check tests", "ok")} <= found.keys()
    assert "left no database" in findings(migrate="touch /tmp/app.db")["migrate", "warning"]


def test_a_failure_is_blamed_on_its_own_step(findings):
    found = findings(migrate=SQLITE, seed="echo no such table; false")
    assert list(found) == [("set-up", "ok"), ("migrate", "ok"), ("seed", "failed")]
    assert "product.seed" in found["seed", "failed"] and "no such table" in found["seed", "failed"]


@pytest.mark.slow
def test_a_server_that_no_check_connects_to_is_noticed(findings):
    services = {kind: {"kind": kind} for kind in ("postgres", "mysql", "redis")}
    for check, unused in [("psql -c '' && redis-cli ping", {"mysql"}), ("mysql -e 'do 1'", {"postgres", "redis"})]:
        found = findings(check, services)
        assert {name for name, state in found if state != "ok"} == {f"service {name}" for name in unused}
