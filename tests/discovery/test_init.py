import json
import os
import tomllib

import pytest
from pathspec import GitIgnoreSpec

from shiftline.config import load_config
from shiftline.discovery import toolchains
from shiftline.discovery.init import create_vault
from shiftline.discovery.propose import Proposal, propose
from shiftline.errors import ShiftlineError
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
    assert proposal.checks["tests"].endswith(check)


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
    found = {one["name"]: one["state"] for one in world.view("doctor", "--json")}
    assert set(found.values()) == {"ok"}
    assert {"config", "notes", "git", "sandbox", "set-up", "check inside", "model default"} <= set(found)


def test_doctor_says_how_to_fix_each_fault(world):
    world.configure(checks={"lint": "no-such-linter"}, models={"default": {"api_key_env": "MISSING_KEY"}})
    write(world.vault, {"tickets/T-1.md": "---\nlane: redy\n---\n"})
    said = world.cli("doctor", code=1)
    assert "tickets/T-1.md, line 2" in said and "Did you mean `ready`?" in said
    assert "`no-such-linter` fails on the base" in said and "`readable`" in said
    assert "$MISSING_KEY, which is not set" in said


def test_source_files_with_names_like_tests_stay_source(tmp_path):
    tests = ["tests/data.json", "pkg/test_a.py", "pkg/tests.py", "pkg/conftest.py", "[id]/tests/test_b.js"]
    commit(tmp_path / "app", dict.fromkeys([*tests, "pkg/testing.py", "pkg/test/client.py", "setup.py"], ""))
    patterns = GitIgnoreSpec.from_lines(propose(str(tmp_path / "app")).tests)
    assert set(patterns.match_files(git(tmp_path / "app", "ls-files").split())) == set(tests)


def test_tests_of_coloured_output_run_without_the_sandboxs_no_color(tmp_path):
    commit(tmp_path / "app", {"go.mod": "", "main.go": "NO_COLOR"})
    assert propose(str(tmp_path / "app")).checks["tests"] == "go test ./..."
    commit(tmp_path / "app", {"main_test.go": "NO_COLOR"})
    assert propose(str(tmp_path / "app")).checks["tests"] == "unset NO_COLOR && go test ./..."


def test_openrouter_is_proposed_only_when_its_key_is_the_only_one(world, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "made-up")
    proposal = propose(str(world.product))
    proposal.checks = {"tests": "true"}
    create_vault(world.folder / "new", proposal)
    model = load_config(world.folder / "new").models["default"]
    assert (model.name.partition("/")[0], model.api_key_env) == ("openrouter", "OPENROUTER_API_KEY")
    monkeypatch.setenv("GEMINI_API_KEY", "made-up")
    assert propose(str(world.product)).model.startswith("gemini/")


def test_the_products_conventions_reach_the_config_and_the_gaps_reach_the_operator(world):
    files = {
        "package.json": json.dumps({"scripts": {"test": "jest"}, "commitlint": {"extends": "config-conventional"}}),
        ".npmrc": "//registry.invalid/:_authToken=${PRIVATE_NPM}\n# ${OLD}\nkey=${OPENAI_API_KEY}\ncache=${HOME}/c\n",
        ".github/workflows/ci.yml": "jobs: {",
    }
    commit(world.product, files)
    printed = world.cli("init", "../new", "--repo", "../product", "--model", "openai/a", "--json")
    product = load_config(world.folder / "new").product
    assert (product.setup_secrets, product.commit_subject) == (["PRIVATE_NPM"], "{type}: {title}")
    assert (product.sign, product.ci) == ("auto", True)
    assert "ci.yml was skipped" in printed["unknown"][0] and "$PRIVATE_NPM, which is not set" in printed["unknown"][-1]
    screen = world.cli("init", "../other", "--repo", "../product")
    assert all(sentence in screen for sentence in printed["unknown"])


def test_conventional_commits_are_recognised_from_the_history(tmp_path):
    for number, subject in enumerate(["Start", "feat: a", "fix(b): c", "chore: d", "feat!: e"]):
        commit(tmp_path / "app", {"a": str(number)}, subject)
        assert bool(propose(str(tmp_path / "app")).commit_subject) == (number == 4)


def test_each_folder_of_a_monorepo_gets_its_own_vault(world):
    commit(world.product, {"apps/web/Makefile": "test:\n\ttrue\n", "apps/api/go.mod": "", "apps/api/tests/a": ""})
    world.cli("init", "../web", "--repo", "../product/apps/web", "--model", "openai/a")
    world.cli("init", "../api", "--repo", "../product", "--folder", "./apps/api/", "--model", "openai/a")
    web, api = load_config(world.folder / "web"), load_config(world.folder / "api")
    assert (web.product.repo, web.product.folder) == (str(world.product), "apps/web")
    assert web.checks == {"tests": "cd apps/web && make test"}
    assert (api.product.folder, api.product.setup) == ("apps/api", "(cd apps/api && go mod download)")
    assert "apps/api/tests/**" in api.product.tests
    assert world.cli("status", "--json", cwd=world.product / "apps/api/tests")["product"] == "api"
    assert "outside" in world.cli("init", "../product/v", "--repo", "../product/apps/web", code=1)
    for folder in ("apps/nowhere", "../product", "/apps/web"):
        with pytest.raises(ShiftlineError, match="has no committed folder"):
            propose(str(world.product), folder=folder)


def test_set_writes_any_key_with_the_type_that_the_key_takes(world):
    commit(world.product, {"go.mod": ""})
    settings = [
        "clock.parallel=1",
        "models.default.seconds=3600",
        "models.default.price={input = 1, output = 2}",
        "checks.always=true",
        "checks.lint=",
        "product.env.GOFLAGS=-mod=mod",
        'probes."db.version"=echo 16',
        'boundary.readable=["/srv/data"]',
    ]
    options = [word for setting in settings for word in ("--set", setting)]
    world.cli("init", "../new", "--repo", "../product", "--model", "openai/a", *options)
    config = load_config(world.folder / "new")
    assert (config.clock.parallel, config.models["default"].seconds) == (1, 3600)
    assert config.models["default"].price.output == 2
    assert config.checks == {"tests": "go test ./...", "always": "true"}
    assert (config.product.env, config.probes) == ({"GOFLAGS": "-mod=mod"}, {"db.version": "echo 16"})
    assert "/srv/data" in config.boundary.readable


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("clock.paralel=1", "Did you mean `parallel`"),
        ("clock.parallel=0", "clock.parallel: Input should be greater"),
        ("clock.parallel", "takes KEY=VALUE"),
        ("=1", "takes KEY=VALUE"),
        ("product.repo.x=1", "`repo` is not a table"),
        ("checks.lint=", "not proposed"),
        ("product=", "product: Field required"),
        ("models=3", "models: Input should be"),
    ],
)
def test_a_wrong_setting_is_refused_before_anything_is_written(tmp_path, setting, cause):
    with pytest.raises(ShiftlineError, match=cause):
        create_vault(tmp_path / "new", Proposal(str(tmp_path / "app"), "main", settings=[setting]))
    assert not (tmp_path / "new").exists()
