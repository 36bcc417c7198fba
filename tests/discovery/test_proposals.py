"""What is proposed for each ecosystem, from CI and from manifests alone."""

import json
import shutil

import pytest

from shiftline.discovery.survey import survey
from shiftline.ecosystems.common.product_files import ProductFiles

PYPROJECT = '[project]\nname = "a"\n'
PYTEST = ".venv/bin/python -m pytest -q"


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    """Every tool is installed, until a test adds its name to the set that this returns."""
    missing = set()
    monkeypatch.setattr(shutil, "which", lambda name: None if name in missing else f"/usr/bin/{name}")
    return missing


def ci(*commands, job="", on="[push, pull_request]"):
    steps = "".join(f"      - run: {json.dumps(command)}\n" for command in commands)
    return {".github/workflows/ci.yml": f"on: {on}\njobs:\n  test:\n{job}    steps:\n{steps}"}


def package(scripts=None, **fields):
    return json.dumps({"scripts": scripts or {}, **fields})


def look(files, folder=""):
    found = survey(ProductFiles(files, lambda path: files[path].encode()), folder)
    found.setup = " && ".join(step for project in found.projects for step in project.setup)
    found.said = "\n".join(found.unknown)
    return found


FROM_CI = {
    "pip": (
        {"pyproject.toml": PYPROJECT, "requirements/ci.txt": ""}
        | ci(
            "pip install -U pip && pip install -r requirements/ci.txt '.[fast]'",
            "ruff check --fix src && ruff format src",
            "python -m mypy --strict src",
            "coverage run -m pytest -v --cov=a --cov-report xml -m 'not slow' tests | tee log",
        ),
        "pip install -q -e '.[fast]' -r requirements/ci.txt ruff mypy pytest",
        {
            "lint": ".venv/bin/ruff check --no-fix src",
            "format": ".venv/bin/ruff format --check src",
            "types": ".venv/bin/mypy --strict src",
            "tests": f"{PYTEST} -m 'not slow' tests",
        },
    ),
    "uv": (
        {"pyproject.toml": PYPROJECT + '[dependency-groups]\nqa = ["pytest"]', "uv.lock": 'name = "pytest"'}
        | ci("uv run --python 3.12 --group qa pytest"),
        "uv sync --frozen --all-extras --group qa",
        {"tests": PYTEST},
    ),
    "poetry": (
        {"pyproject.toml": "[tool.poetry.group.qa]\noptional = true\ndependencies.mypy = '*'", "poetry.lock": "#"}
        | ci("poetry install --with qa", "poetry run mypy", "poetry run python -m unittest discover -v"),
        "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction --all-extras --with qa",
        {"types": ".venv/bin/mypy", "tests": ".venv/bin/python -m unittest discover"},
    ),
    "tox.ini": (
        {
            "setup.py": "",
            "tox.ini": "[tox]\nenvlist = py{311,312},lint,docs\n[testenv]\nextras = test\n"
            "deps =\n  freezegun\n  old: six\nsetenv = TZ = UTC\n"
            "commands = pytest --basetemp={envtmpdir} {posargs:tests}\n"
            "[testenv:lint]\ndeps = ruff==0.9.1\ncommands = ruff check .\n"
            "[testenv:docs]\ndeps = sphinx\ncommands = sphinx-build docs out\n",
        }
        | ci("pip install tox", "tox"),
        "pip install -q -e '.[test]' freezegun ruff==0.9.1 pytest",
        {"tests": f"TZ=UTC {PYTEST} tests", "lint": ".venv/bin/ruff check --no-fix"},
    ),
    "tox in pyproject.toml": (
        {
            "pyproject.toml": PYPROJECT + '[tool.tox.env_run_base]\ndependency_groups = ["tests"]\n'
            'commands = [["pytest", {replace = "posargs", default = ["unit"], extend = true}]]\n'
        }
        | ci("tox run -e ${{ format('py{0}', matrix.python) }}"),
        "pip install -q -e . --group tests pytest",
        {"tests": f"{PYTEST} unit"},
    ),
    "pre-commit": (
        {
            "setup.py": "",
            ".pre-commit-config.yaml": "repos:\n- rev: v0.9.1\n  hooks:\n  - {id: ruff, args: [--fix]}\n",
        }
        | ci("pre-commit run --all-files", "pytest"),
        "ruff==0.9.1",
        {"lint": ".venv/bin/ruff check --no-fix", "tests": PYTEST},
    ),
    "make and a script": (
        {
            "setup.py": "",
            "Makefile": "SRC := lib\nci: types\n\t@scripts/test\ntypes:\n\tmypy \\\n\t  $(SRC)\n",
            "scripts/test": '#!/bin/sh\nWHERE="checks"\npytest $WHERE "$@"\n',
        }
        | ci("make ci"),
        "-e . mypy pytest",
        {"types": ".venv/bin/mypy lib", "tests": f"{PYTEST} checks"},
    ),
    "npm": (
        {
            "package.json": package({"test": "jest", "cover": "jest --coverage", "check-types": "tsc", "build": "x"}),
            "package-lock.json": "{}",
        }
        | ci("npm ci --legacy-peer-deps", "npm run check-types", "npm run build", "npm test", "npm run cover"),
        "npm ci --legacy-peer-deps",
        {"types": "npm run check-types", "build": "npm run build", "tests": "npm run test"},
    ),
    "yarn classic": (
        {"package.json": package({"spec": "mocha"}), "yarn.lock": ""} | ci("yarn", "yarn tsc --noEmit", "yarn spec"),
        "yarn install --frozen-lockfile",
        {"types": "yarn run tsc --noEmit", "tests": "yarn run spec"},
    ),
    "yarn berry": (
        {"package.json": package({"test": "ava"}, packageManager="yarn@4.5.0+sha512.ab"), "yarn.lock": ""}
        | ci("yarn test"),
        "@yarnpkg/cli-dist@4.5.0 && yarn install --immutable",
        {"tests": "yarn run test"},
    ),
    "pnpm workspaces": (
        {
            "package.json": package({"check-types": "turbo run check-types"}),
            "pnpm-workspace.yaml": "packages: ['libs/*']",
            "pnpm-lock.yaml": "",
            "libs/a/package.json": package({"test": "vitest", "check-types": "tsc --noEmit"}),
        }
        | ci("pnpm install", "pnpm check-types", "pnpm -r test"),
        "pnpm install --frozen-lockfile",
        {"types": "pnpm run check-types", "tests": "pnpm -r test"},
    ),
    "go": (
        {"go.mod": ""} | ci("go vet ./...", "gofmt -w .", "go test -v -race -coverprofile c.out $(go list ./...)"),
        "go mod download",
        {"lint": "go vet ./...", "format": "! gofmt -l . | grep .", "tests": "go test -race ./..."},
    ),
    "cargo workspace": (
        {"Cargo.toml": '[package]\n[workspace]\nmembers = ["b"]', "b/Cargo.toml": ""}
        | ci("cargo test -p b", "cargo test --verbose", "cargo clippy --all -- -D warnings", "cargo fmt"),
        "cargo fetch",
        {
            "tests": "cargo test --offline --workspace",
            "lint": "cargo clippy --offline --workspace -- -D warnings",
            "format": "cargo fmt --all --check",
        },
    ),
    "maven": (
        {"pom.xml": "", "mvnw": ""} | ci("./mvnw install -DskipTests", "./mvnw -B verify", "./mvnw deploy"),
        "./mvnw -B -q clean verify -Dmaven.test.failure.ignore=true && ./mvnw -B -q clean",
        {"tests": "./mvnw -B --offline verify"},
    ),
    "gradle": (
        {"build.gradle.kts": "", "pom.xml": "", "gradlew": ""} | ci("./gradlew build publishToSonatype"),
        "--continue check ||",
        {"tests": "./gradlew --no-daemon --no-build-cache --offline check"},
    ),
    "bundler": (
        {"Gemfile": ""} | ci("bundle exec rubocop -A", "bundle exec rake spec", "bundle exec rake release"),
        "bundle config set --local path vendor/bundle && bundle install",
        {"lint": "bundle exec rubocop", "tests": "bundle exec rake spec"},
    ),
    "composer": (
        {
            "composer.json": package(
                {"ci": ["@style", "phpunit --coverage-clover c.xml"], "style": "php-cs-fixer fix"},
                **{"require-dev": {"phpunit/phpunit": "*", "friendsofphp/php-cs-fixer": "*"}},
            )
        }
        | ci("composer ci"),
        "composer install",
        {"format": "vendor/bin/php-cs-fixer fix --dry-run", "tests": "vendor/bin/phpunit"},
    ),
    "composer exec": (
        {"composer.json": '{"require-dev": {"phpunit/phpunit": "*"}}'}
        | ci("composer exec phpunit -- --exclude-group server", "composer exec phpunit -- --group server"),
        "composer install",
        {"tests": "vendor/bin/phpunit --exclude-group server"},
    ),
    "checked out into a folder": (
        {
            "go.mod": "",
            ".github/workflows/ci.yml": "on: push\njobs:\n  test:\n    steps:\n"
            "    - {uses: actions/checkout@v4, with: {path: src/app}}\n"
            "    - {run: cd src/other && go test ./other}\n"
            "    - {run: go test -race ., working-directory: src/app}\n",
        },
        "go mod download",
        {"tests": "go test -race ."},
    ),
    "gitlab": (
        {
            "go.mod": "",
            ".gitlab-ci.yml": ".base: &base\n  script: [go test -short ./...]\nunit:\n  <<: *base\n"
            "ship:\n  stage: deploy\n  script: [go build .]\n",
        },
        "go mod download",
        {"tests": "go test -short ./..."},
    ),
    "circleci": (
        {"Gemfile": "", ".circleci/config.yml": "jobs:\n  a:\n    steps: [checkout, {run: {command: rspec}}]"},
        "bundle install",
        {"tests": "bundle exec rspec"},
    ),
    "travis": ({"go.mod": "", ".travis.yml": "script: go test ."}, "go mod download", {"tests": "go test ."}),
    "no known ecosystem": ({"t/run-tests.sh": "prove"} | ci("sh t/run-tests.sh"), "", {"tests": "sh t/run-tests.sh"}),
}


@pytest.mark.parametrize(("files", "setup", "checks"), FROM_CI.values(), ids=FROM_CI)
def test_the_checks_are_what_ci_runs(files, setup, checks):
    found = look(files)
    assert found.checks == checks
    assert setup in found.setup
    assert "manifests" not in found.sources.values()


FROM_MANIFESTS = {
    "ruff and mypy": (
        {"pyproject.toml": PYPROJECT + "[tool.ruff]\n[tool.mypy]\n", "src/a.py": "", "tests/test_a.py": ""},
        {"lint": ".venv/bin/ruff check --no-fix", "types": ".venv/bin/mypy src", "tests": PYTEST},
    ),
    "scripts": (
        {"package.json": package({"test": "jest", "check-types": "tsc", "build": "next build", "dev": "next"})},
        {"types": "npm run check-types", "build": "npm run build", "tests": "npm run test"},
    ),
    "npm workspaces": (
        {"package.json": package(workspaces=["p/*"]), "p/a/package.json": package({"test": "node --test"})},
        {"tests": "npm run test --workspaces --if-present"},
    ),
    "cargo workspace": ({"Cargo.toml": "[package]\n[workspace]"}, {"tests": "cargo test --offline --workspace"}),
    "go workspace": (
        {"go.work": "use (\n\t./a\n\t./b\n)\n", "a/go.mod": ""},
        {"lint": "go vet ./a/... ./b/...", "tests": "go test ./a/... ./b/..."},
    ),
    "maven": ({"pom.xml": ""}, {"tests": "mvn -B --offline test"}),
    "gradle": ({"build.gradle": ""}, {"tests": "gradle --no-daemon --no-build-cache --offline test"}),
    "bundler": ({"Gemfile": "", "spec/a_spec.rb": ""}, {"tests": "bundle exec rspec"}),
    "composer": ({"composer.json": '{"require-dev": {"pestphp/pest": "*"}}'}, {"tests": "vendor/bin/pest"}),
    "two folders": (
        {"api/go.mod": "", "web/package.json": package({"test": "jest"}), "docs/package.json": package({"test": "x"})},
        {
            "api-lint": "cd api && go vet ./...",
            "api-tests": "cd api && go test ./...",
            "web-tests": "cd web && npm run test",
        },
    ),
}


@pytest.mark.parametrize(("files", "checks"), FROM_MANIFESTS.values(), ids=FROM_MANIFESTS)
def test_without_ci_the_manifests_decide_and_init_says_so(files, checks):
    found = look(files)
    assert found.checks == checks
    assert "a guess from the manifests" in found.said


@pytest.mark.parametrize(
    "scripts",
    [
        {"build": "tsup && npm publish"},
        {"build": "tsup", "postbuild": "wrangler pages deploy dist"},
        {"build": "run-s build:*", "build:js": "tsup", "build:site": "node scripts/deploy.js"},
        {"build": "./go.sh"},
        {"build": "automd && tsup"},
        {"build": "tsup --watch"},
    ],
)
def test_a_script_that_ships_or_rewrites_is_never_proposed(scripts):
    files = {"package.json": package({"test": "jest", **scripts}), "go.sh": "tsup\ngit push origin main"}
    found = look(files | ci("npm run build", "npm test"))
    assert found.checks == {"build": "npx --no-install tsup", "tests": "npm run test"}
    assert "`npm run build` is not a check, because it" in found.said


@pytest.mark.parametrize("command", ["yarn run env", "yarn c8", "pnpm nyc --reporter lcov"])
def test_a_launcher_with_nothing_to_start_is_no_check(command):
    found = look({"package.json": package({"test": "jest"})} | ci(command, "npm test"))
    assert found.checks == {"tests": "npm run test"}


def test_a_fixing_linter_is_proposed_in_its_reading_form():
    found = look({"package.json": package({"test": "jest", "lint": "eslint --fix . && prettier --write ."})})
    assert found.checks["lint"] == "npx --no-install eslint ."
    assert found.checks["format"] == "npx --no-install prettier --check ."


def test_a_make_target_that_deploys_is_not_the_test_command():
    found = look({"Makefile": "test: ship\n\tprove\nship:\n\trsync -a . host:\n"})
    assert found.checks == {}
    assert "`make test` is not a check" in found.said and "No command that runs the tests" in found.said


def test_jobs_for_releases_other_platforms_and_built_packages_are_not_copied():
    workflow = """
on: {pull_request: {}}
jobs:
  publish: {steps: [{run: go test ./publish}]}
  windows: {runs-on: windows-latest, steps: [{run: go test ./windows}]}
  optional: {continue-on-error: true, steps: [{run: go test ./optional}]}
  packaged:
    env: {FROM_DIST: "1"}
    steps: [{uses: actions/download-artifact@v4}, {run: go vet .}, {run: go build .}]
  test:
    strategy: {matrix: {os: [macos-14, ubuntu-24.04], suite: [unit]}}
    runs-on: ${{ matrix.os }}
    env: {TZ: UTC, TOKEN: "${{ secrets.TOKEN }}", FORCE_COLOR: "1"}
    steps:
      - {if: "matrix.os == 'macos-14'", run: go test ./mac}
      - {if: "matrix.suite == 'slow'", run: go test ./slow}
      - {uses: ./.github/actions/test, with: {suite: "${{ matrix.suite }}"}}
"""
    files = {
        "go.mod": "",
        ".github/workflows/ci.yml": workflow,
        ".github/workflows/tag.yml": "on: {push: {tags: [v*]}}\njobs: {test: {steps: [{run: go test ./tag}]}}",
        ".github/actions/test/action.yml": "runs: {steps: [{run: 'go test ./${{ inputs.suite }}'}]}",
    }
    assert look(files).checks == {
        "lint": "go vet .",
        "build": "go build -o /dev/null .",
        "tests": "TZ=UTC go test ./unit",
    }


def test_it_says_what_it_could_not_work_out(installed):
    installed.add("cargo")
    files = {"Cargo.toml": "", "Jenkinsfile": ""} | ci("nox -s tests")
    files[".github/workflows/shared.yml"] = "on: push\njobs: {test: {uses: org/ci/.github/workflows/rust.yml@v1}}"
    said = look(files).said
    for part in ("`nox -s tests`", "Jenkinsfile was not read", "org/ci/", "`cargo` is not installed", "a guess"):
        assert part in said


def test_set_up_fetches_a_package_manager_that_is_not_installed(installed):
    installed.update({"pnpm", "uv"})
    found = look({"package.json": package({"test": "jest"}, packageManager="pnpm@9.1.0"), "pnpm-lock.yaml": ""})
    assert found.setup.startswith("npm install --global --prefix ~/.node-tools pnpm@9.1.0 && pnpm install")
    assert found.projects[0].path == [".node-tools/bin"]
    assert "pip install -q uv && $tool/bin/uv sync" in look({"pyproject.toml": PYPROJECT, "uv.lock": ""}).setup


def test_a_workspace_member_is_installed_from_the_root_and_checked_in_its_folder():
    files = {
        "package.json": package({"test": "turbo test"}, workspaces=["apps/*"]),
        "package-lock.json": "",
        "apps/web/package.json": package({"test": "vitest"}),
        "apps/api/package.json": package({"test": "jest"}),
    }
    found = look(files | ci("npm test"), "apps/web")
    assert (found.setup, found.checks) == ("npm ci", {"tests": "cd apps/web && npm run test"})
    modules = {"pom.xml": "<module>core</module>", "core/pom.xml": ""}
    assert look(modules, "core").checks == {"tests": "mvn -B -pl core -am --offline test"}


def test_only_ignored_generated_code_gets_a_generator():
    files = {"package.json": package({"test": "jest", "codegen": "graphql-codegen"}, devDependencies={"prisma": "6"})}
    assert look(files).projects[0].generate == []
    found = look(files | {".gitignore": "src/generated/\n", "prisma/schema.prisma": ""})
    assert found.projects[0].generate == ["npx --no-install prisma generate", "npm run codegen"]
    assert found.setup == "npm install && npx --no-install prisma generate && npm run codegen"


@pytest.mark.parametrize("files", [files for files, _, _ in FROM_CI.values()], ids=FROM_CI)
def test_files_saved_on_windows_give_the_same_checks(files):
    saved = {path: "\ufeff" + text.replace("\n", "\r\n") for path, text in files.items()}
    assert look(saved).checks == look(files).checks


@pytest.mark.parametrize("junk", ["", "[1, 2]", "{{{", "jobs: [a]\non: push", '{"scripts": 1, "workspaces": 2}', "\0"])
def test_a_damaged_file_never_stops_the_proposal(junk):
    for files, _, _ in FROM_CI.values():
        for path in files:
            found = look(files | {path: junk})
            assert found.checks or "No command that runs the tests" in found.said
