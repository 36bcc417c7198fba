"""`init` takes services from the product's CI or Compose file, and invents neither a server nor a variable."""

import pytest

from shiftline.discovery.config_file import with_settings
from shiftline.discovery.propose import propose
from world import commit

PRODUCT = {"requirements.txt": "pytest\npsycopg\n", "tests/test_it.py": "def test_it(): pass\n"}
CI = """on: push
jobs:
  test:
    runs-on: ubuntu-latest
    strategy: {matrix: {pg: ["16.2", "17"]}}
    env: {NAME: shop_test}
    %s
    steps:
      - run: %s
        env: {%s}
"""
IN_CI = """services:
      db:
        image: postgres:${{ matrix.pg }}-alpine
        env: {POSTGRES_USER: shop, POSTGRES_DB: "${{ env.NAME }}", POSTGRES_PASSWORD: "${{ secrets.DB }}"}
        ports: ["5566:5432"]
      redis: {image: "redis:7", ports: [6379]}
      mail: {image: mailhog/mailhog}"""
COMPOSE = """x-login: &login
  MYSQL_USER: ${DB_USER:-shop}
  MYSQL_PASSWORD: ${DB_PASSWORD}
services:
  cache: {image: nginx}
  web: {build: ., depends_on: [db], environment: ["DATABASE_URL=mysql://shop@db/shop"]}
  db:
    image: mysql:8.4.2
    env_file: [db.env]
    environment: {<<: *login, MYSQL_ROOT_PASSWORD: other}
    ports: ["127.0.0.1:${DB_PORT-3307}:3306"]
  reports: {image: postgres, profiles: [reports]}
"""
COMPOSED = {
    "compose.yaml": COMPOSE,
    ".env.example": "DB_PASSWORD='secret' # for development\n",
    "db.env": "MYSQL_DATABASE=shop\nMYSQL_USER=overridden\n",
}
MYSQL = {"kind": "mysql", "version": "8.4", "database": "shop", "user": "shop", "password": "secret", "port": 3307}


def proposed(folder, files):
    commit(folder / "app", PRODUCT | files)
    proposal = propose(str(folder / "app"))
    proposal.settings = ["clock.parallel=1"]
    with_settings(folder, proposal)
    return proposal


def workflow(services="", run="pytest", env=""):
    return {".github/workflows/ci.yml": CI % (services, run, env)}


def test_ci_s_services_keep_their_names_and_ports_and_come_before_compose(tmp_path):
    proposal = proposed(tmp_path, COMPOSED | workflow(IN_CI, env="DATABASE_URL: 'postgres://db:db@db:5566/shop_test'"))
    assert proposal.services == {
        "db": {"kind": "postgres", "version": "16", "database": "shop_test", "user": "shop", "port": 5566},
        "redis": {"kind": "redis"},
    }
    assert proposal.env == {"DATABASE_URL": "postgres://db:db@localhost:5566/shop_test"}
    assert any("CI starts mailhog" in text for text in proposal.unknown)


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize("start", ["docker compose up -d", "docker-compose -f compose.yaml up --wait web"])
def test_compose_is_read_with_its_variables_but_never_the_operator_s(tmp_path, monkeypatch, start, saved):
    ci = workflow(run=f"{start} && pytest")
    monkeypatch.setenv("DB_USER", "operator")
    proposal = proposed(tmp_path, {name: saved(text) for name, text in COMPOSED.items()} | ci)
    assert (proposal.services, proposal.env) == ({"db": MYSQL}, {})


@pytest.mark.parametrize(
    "files",
    [
        {},
        COMPOSED,
        COMPOSED | workflow(),
        COMPOSED | workflow(run="docker compose build && pytest"),
        COMPOSED | workflow(run="docker compose up cache && pytest"),
    ],
)
def test_neither_a_driver_nor_a_compose_file_that_ci_ignores_makes_a_service(tmp_path, files):
    proposal = proposed(tmp_path, files)
    assert (proposal.services, proposal.env) == ({}, {})
    assert any("No service is proposed for mysql (compose.yaml)" in text for text in proposal.unknown) == bool(files)


@pytest.mark.parametrize("run", ["pytest", "make test", "sh ci.sh"])
def test_a_job_that_gives_no_check_gives_no_service_or_variable(tmp_path, run):
    other = """  smoke-test:
    runs-on: ubuntu-latest
    services: {db: {image: postgres}}
    env: {DATABASE_URL: "postgres://localhost/shop"}
    steps: [{run: ./smoke}]
"""
    files = {".github/workflows/ci.yml": CI % ("", run, "") + other, "Makefile": "test:\n\tpytest\n", "ci.sh": "pytest"}
    proposal = proposed(tmp_path, files)
    assert (proposal.services, proposal.env) == ({}, {})
    assert any("No service is proposed for postgres" in text for text in proposal.unknown)


def test_rails_s_database_tasks_are_left_out_of_the_check_and_named(tmp_path):
    commit(tmp_path, {"Gemfile": "", "bin/rails": ""} | workflow(run="bin/rails db:schema:load test"))
    proposal = propose(str(tmp_path))
    assert proposal.checks["tests"].endswith("bin/rails test")
    assert any("`db:schema:load`" in text for text in proposal.unknown)


def test_gitlab_s_services_take_the_job_s_variables_and_a_stand_in_is_named(tmp_path):
    ci = """test:
      services: ["mariadb:11"]
      variables: {MYSQL_DATABASE: shop, MYSQL_ROOT_PASSWORD: root}
      script: pytest"""
    proposal = proposed(tmp_path, {".gitlab-ci.yml": ci})
    assert proposal.services == {"mariadb": {"kind": "mysql", "database": "shop", "password": "root"}}
    assert any("uses mariadb:11" in text for text in proposal.unknown)
