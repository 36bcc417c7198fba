import os
import tomllib

import pytest

from shiftline.onboarding import toolchains
from shiftline.onboarding.propose import propose
from world import commit, git, write

PYTEST = "import pytest\n"


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        (
            {"pyproject.toml": '[project]\nname="a"\noptional-dependencies.test=["pytest"]', "tests/test_a.py": PYTEST},
            "pip install -q -e '.[test]' pytest",
            ".venv/bin/python -m pytest -q",
        ),
        ({"manage.py": "", "requirements.txt": "django"}, "-r requirements.txt", "manage.py test --noinput"),
        ({"tests/test_a.py": "import unittest\n"}, "", "python3 -m unittest discover -s tests"),
        ({"package.json": '{"scripts": {"test": "vitest"}}', "package-lock.json": "{}"}, "npm ci", "npm run test"),
        ({"go.mod": "module a"}, "go mod download", "go test ./..."),
        ({"Makefile": "check:\n\ttrue\n"}, "", "make check"),
    ],
    ids=["pytest", "django", "unittest", "node", "go", "make"],
)
def test_set_up_and_checks_are_proposed_from_the_product(tmp_path, files, setup, check):
    commit(tmp_path / "app", files)
    proposal = propose(str(tmp_path / "app"))
    assert setup in "".join(proposal.setup) and bool(setup) == bool(proposal.setup)
    assert ("makemigrations --check" in proposal.checks.pop("migrations", "")) == ("manage.py" in files)
    assert [command.endswith(check) for command in proposal.checks.values()] == [True]


def test_init_asks_nothing_takes_the_model_from_the_key_and_never_stores_the_key(world, tmp_path):
    commit(world.product, {"Makefile": "test:\n\tsh tests/run.sh\n"})
    world.cli("init", "../second", "--repo", "../product", env={"ANTHROPIC_API_KEY": "made-up-for-this-test"})
    text = (tmp_path / "second/shiftline.toml").read_text()
    config = tomllib.loads(text)
    assert config["checks"] == {"tests": "make test"}
    assert config["models"]["default"]["name"].startswith("anthropic/")
    assert "made-up" not in text
    assert git(tmp_path / "second", "status", "--porcelain") == git(world.product, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("vault", "repo", "cause"),
    [
        (".", "../product", "already a vault"),
        ("../product/v", "../product", "outside"),
        ("../v", "../nowhere", "not the root"),
    ],
)
def test_init_refuses_with_the_cause(world, vault, repo, cause):
    assert cause in world.cli("init", vault, "--repo", repo, code=1)


def test_the_vault_is_found_from_the_product_the_variable_and_the_flag(world, tmp_path):
    world.line.add("One")
    assert "One" in world.cli("list", cwd=world.product / "tests")
    assert "One" in world.cli("list", cwd=tmp_path, env={"SHIFTLINE_VAULT": str(world.vault)})
    assert "One" in world.cli("--vault", world.vault, "list", cwd=tmp_path)
    assert "No vault here" in world.cli("list", cwd=tmp_path, code=1)


def test_a_shim_is_resolved_to_its_toolchain_and_never_to_the_whole_home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    real = home / ".pyenv/versions/3.12.1"
    write(home, {".pyenv/shims/python3": f"#!/bin/sh\necho {real}\n", ".local/bin/just": "#!/bin/sh\n"})
    write(real, {"bin/python3": ""})
    for program in (".pyenv/shims/python3", ".local/bin/just"):
        (home / program).chmod(0o755)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}/.pyenv/shims:{home}/.local/bin:{os.environ['PATH']}")
    assert toolchains.resolve(["python3", "just"], tmp_path) == (
        ["~/.pyenv/versions/3.12.1", "~/.local/bin/just"],
        ["~/.pyenv/versions/3.12.1/bin", "~/.local/bin"],
    )


def test_doctor_tries_everything_in_the_real_sandbox(world, sandboxed):
    world.configure(product={"setup": "touch installed"}, checks={"inside": 'test -f installed -a "$PWD" = /workspace'})
    found = {one["name"]: one["state"] for one in world.cli("doctor", "--json")}
    assert set(found.values()) == {"ok"}
    assert {"config", "notes", "git", "sandbox", "set-up", "check inside", "model default"} <= set(found)


def test_doctor_says_how_to_mend_each_fault(world):
    world.configure(checks={"lint": "no-such-linter"}, models={"default": {"api_key_env": "MISSING_KEY"}})
    write(world.vault, {"tickets/T-1.md": "---\nlane: redy\n---\n"})
    said = world.cli("doctor", code=1)
    assert "tickets/T-1.md, line 2" in said and "Did you mean `ready`?" in said
    assert "`no-such-linter` fails on the base" in said and "`readable`" in said
    assert "$MISSING_KEY, which is not set" in said
