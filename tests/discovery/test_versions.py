"""Which version of each language `init` proposes."""

import shutil
import tomllib

import pytest

from shiftline.config import ConfigError, load_config
from shiftline.discovery.init import create_vault
from shiftline.discovery.propose import propose
from shiftline.discovery.survey import survey
from shiftline.ecosystems import RUNTIMES
from shiftline.ecosystems.common.product_files import ProductFiles
from shiftline.ecosystems.versions import version_wanted
from world import commit

PYTHON = {"pyproject.toml": '[project]\nname = "a"\n', "tests/test_a.py": "import pytest\n"}
NODE = {"package.json": '{"scripts": {"test": "node --test"}}'}


@pytest.fixture
def host(monkeypatch):
    """The host has every program, until a test adds its name to the set that this returns."""
    missing = set()
    monkeypatch.setattr(shutil, "which", lambda name: None if name in missing else f"/usr/bin/{name}")
    return missing


def look(files, folder=""):
    return survey(ProductFiles(files, lambda path: files[path].encode()), folder)


def ci(action, key, versions):
    steps = f"    steps:\n      - uses: {action}@v5\n        with:\n          {key}: ${{{{ matrix.v }}}}\n"
    return {
        ".github/workflows/ci.yml": f"on: push\njobs:\n  test:\n    strategy: {{matrix: {{v: {versions}}}}}\n{steps}"
    }


def python(requires):
    return PYTHON | {"pyproject.toml": f'[project]\nname = "a"\nrequires-python = "{requires}"\n'}


def engines(node):
    return {"package.json": f'{{"scripts": {{"test": "jest"}}, "engines": {{"node": "{node}"}}}}'}


@pytest.mark.parametrize(
    ("files", "name", "version"),
    [
        (python(">=3.9") | {".python-version": "\ufeff# ours\r\n3.10.4\r\n"}, "python", "3.10"),
        (PYTHON | {"runtime.txt": "python-3.11.9"}, "python", "3.11"),
        (PYTHON | {"mise.toml": '[tools]\npython = { version = "3.12" }'}, "python", "3.12"),
        (PYTHON | ci("actions/setup-python", "python-version", "[3.9, 3.10, 3.15-dev, pypy3.11]"), "python", "3.10"),
        (PYTHON | ci("actions/setup-python", "python-version", "[3.12, 3.13, 3.14]"), "python", "3.13"),
        (PYTHON | {".gitlab-ci.yml": "image: python:3.11-slim\ntest: {script: pytest}"}, "python", "3.11"),
        (python(">=3.14") | ci("actions/setup-python", "python-version", "[3.10]"), "python", "3.14"),
        (python(">=3.8") | {".python-version": "my-virtualenv"}, "python", "3.13"),
        (python(">=3.8") | {".python-version": "3"}, "python", "3.13"),
        (python(">=3.9,<3.12"), "python", "3.11"),
        (python("~=3.11.2"), "python", "3.11"),
        (python("==3.12.*"), "python", "3.12"),
        (PYTHON | {"pyproject.toml": '[tool.poetry.dependencies]\n  python = "~3.10"'}, "python", "3.10"),
        (
            PYTHON | {"pyproject.toml": '[tool.a]\npython = "3.8"\n[project]\nrequires-python = "<3.12"'},
            "python",
            "3.11",
        ),
        (PYTHON | {"Pipfile": '[requires]\npython_full_version = "3.10.4"'}, "python", "3.10"),
        (python(">=3.8") | {"mise.toml": "[tools]\npython = 3.10"}, "python", "3.13"),
        ({"package.json": '{"engines": {"node": ">=16"}, "volta": {"node": "18.1.0"}}'}, "node", "18"),
        ({"pom.xml": "<!-- <release>8</release> -->\n<release>17</release>"}, "java", "17"),
        (python("==3.12.3"), "python", "3.12.3"),
        (NODE | {".nvmrc": "v20.11.1\n"}, "node", "20"),
        (NODE | {".nvmrc": "lts/jod\n"}, "node", "22"),
        (NODE | {".tool-versions": "ruby 3.1.0\nnodejs 18.19.0 # old\n"}, "node", "18"),
        (NODE | ci("actions/setup-node", "node-version", "[20.x, 22.x, latest]"), "node", "22"),
        (engines("^18.18 || ^20.9"), "node", "20"),
        (engines(">= 18"), "node", "24"),
        (engines("22.x"), "node", "22"),
        (engines("20.11.1"), "node", "20"),
        ({"go.mod": "module a\n\ngo 1.22.3\n"}, "go", "1.22"),
        ({"go.mod": "module a\n\ngo 1.22\n\ntoolchain go1.24.1\n"}, "go", "1.24"),
        ({"go.mod": "module a\ngo 1.18\n"} | ci("actions/setup-go", "go-version", "[1.20, stable]"), "go", "1.20"),
        ({"Gemfile": "", ".ruby-version": "ruby-3.3.5"}, "ruby", "3.3"),
        ({"Gemfile": 'ruby file: ".ruby-version"', ".ruby-version": "3.3.5"}, "ruby", "3.3.5"),
        ({"Gemfile": "ruby '3.2.2'"}, "ruby", "3.2.2"),
        ({"Gemfile": "ruby '~> 3.1.0'"}, "ruby", "3.1"),
        ({"composer.json": '{"require": {"php": "^7.3|^8.0"}}'}, "php", "8.5"),
        ({"composer.json": '{"require": {"php": "~8.1.0"}}'}, "php", "8.1"),
        ({"pom.xml": "<java.version>1.8</java.version>"}, "java", "8"),
        ({"build.gradle.kts": "languageVersion = JavaLanguageVersion.of(17)"}, "java", "17"),
        ({"pom.xml": "", ".tool-versions": "java temurin-21.0.2+13.0.LTS"}, "java", "21"),
    ],
)
def test_the_version_is_read_from_version_files_then_ci_then_manifests(host, files, name, version):
    assert {key: found.version for key, found in look(files).toolchain.items()} == {name: version}


def test_a_product_that_names_no_version_is_told_that_it_gets_the_hosts_unless_there_is_none(host):
    found = look(NODE)
    assert found.toolchain == {} and "this machine's is used" in "".join(found.unknown)
    host.update({"node", "npm"})
    found = look(NODE)
    assert found.toolchain["node"].version == "24" and "not installed" not in "".join(found.unknown)


def test_projects_that_want_different_versions_are_reported(host):
    files = {f"{folder}/{name}": text for folder in "ab" for name, text in NODE.items()}
    found = look(files | {".nvmrc": "20", "b/.nvmrc": "22"})
    assert found.toolchain["node"].version == "20" and "b/.nvmrc wants node 22" in "".join(found.unknown)


def test_set_up_with_a_toolchain_needs_no_package_manager_of_the_host(host):
    found = look(python(">=3.12") | NODE | {"uv.lock": "", "pnpm-lock.yaml": "", ".nvmrc": "22"})
    setup = " ".join(step for project in found.projects for step in project.setup)
    assert "pip install -q uv" in setup and "pnpm@10" in setup


def test_init_writes_the_toolchain_and_shows_the_sandbox_none_of_the_hosts(tmp_path):
    commit(tmp_path / "app", python(">=3.9"))
    proposal = propose(str(tmp_path / "app"))
    proposal.model, proposal.settings = "openai/any", ["toolchain.python=3.10", "toolchain.node=22"]
    create_vault(tmp_path / "vault", proposal)
    file = tmp_path / "vault/shiftline.toml"
    assert load_config(file.parent).toolchain.versions == {"python": "3.10", "node": "22"}
    assert "py" not in str(tomllib.loads(file.read_text()).get("boundary"))
    text = file.read_text()
    for line, cause in {
        "python = 3.10": "in quotes",
        'python = "latest"': "not a version",
        'pyhton = "3.10"': "Did you mean `python`",
        'packages = ["elsewhere::gradle"]': "not a package of conda-forge",
    }.items():
        file.write_text(text.replace('python = "3.10"', line))
        with pytest.raises(ConfigError, match=cause):
            load_config(file.parent)


def test_a_version_file_in_utf_16_is_named_as_unreadable():
    files = ProductFiles([".nvmrc"], lambda path: "v20.11.1".encode("utf-16"))
    assert version_wanted(RUNTIMES["node"], files, "", []) is None
    assert files.problems[0].startswith(".nvmrc was skipped") and "UTF-16" in files.problems[0]
