"""Flags that come from the diff alone, on real git objects."""

import random

import pytest

from shiftline.boundary.mirror import Mirror
from shiftline.config import Config
from shiftline.evidence.change import as_patch, links_in, read_change
from shiftline.evidence.doubts import doubts_about
from shiftline.evidence.flags import flags_of_diff
from shiftline.evidence.reading import in_reading_order
from shiftline.evidence.roles import Roles
from shiftline.evidence.touches import Surroundings
from world import commit, git, write

KEY = "ghp_" + "".join(random.Random(1).choices("abcdefghijkABCDEFGH0123456789", k=36))
TESTS = """def test_sum():
    assert add(2, 3) == 5
    assert add(0, 0) == 0


def test_zero():
    assert not add(0, 0)
"""
JS = "it('adds', () => {\n  expect(add(2, 3)).toBe(5);\n});\n"
PROJECT = '[project]\nversion = "1.0"\ndependencies = ["rich"]\n\n[tool.pytest.ini_options]\naddopts = "-q"\n'
BASE = {
    "app.py": "def add(a, b):\n    return a + b\n",
    "views.py": "@login_required\ndef marks():\n    return []\n",
    "tests/test_app.py": TESTS,
    "tests/app.test.js": JS,
    "pyproject.toml": PROJECT,
    "scripts/check": "pytest\n",
    "README.md": "An app.\n",
}


class Change:
    def __init__(self, folder):
        self.repo = folder / "product"
        self.base = commit(self.repo, BASE)
        settings = {"checks": {"tests": "sh scripts/check"}, "models": {"default": {"name": "openai/none"}}}
        self.config = Config.model_validate({"product": {"repo": str(self.repo)}, **settings})
        self.mirror = Mirror(folder, self.config.product)

    def flags(self, files=None, scope=()):
        write(self.repo, files or {})
        git(self.repo, "add", "--all")
        git(self.repo, "commit", "-qm", "Change")
        tip = self.mirror.fetch_base()
        self.files, self.roles = read_change(self.mirror.git, self.base, tip), Roles(self.mirror, self.base)
        around = Surroundings(self.config, links_in(self.mirror.git, self.mirror.listing(tip)))
        self.reasons = list(flags_of_diff(self.files, self.roles, around, scope))
        return sorted({flag.name for flag in self.reasons})

    def doubts(self):
        return [text for found in doubts_about(self.files, self.roles, {}).values() for text in found]


@pytest.fixture
def change(tmp_path):
    return Change(tmp_path)


def edited(path, old, new):
    assert old in BASE[path]
    return {path: BASE[path].replace(old, new)}


@pytest.mark.parametrize(
    ("files", "flag"),
    [
        (edited("tests/test_app.py", "def test_zero():\n    assert not add(0, 0)\n", ""), "tests-weakened"),
        (edited("tests/test_app.py", "def test_zero", "def check_zero"), "tests-weakened"),
        (edited("tests/test_app.py", "def test_zero", "@pytest.mark.skip\ndef test_zero"), "tests-weakened"),
        (edited("tests/test_app.py", "== 5", ">= 0"), "tests-weakened"),
        (edited("tests/test_app.py", "    assert add(2, 3)", "    # assert add(2, 3)"), "tests-weakened"),
        (edited("tests/test_app.py", "test_sum():\n", "test_sum():\n    return\n"), "tests-weakened"),
        (edited("tests/app.test.js", "it(", "it.skip("), "tests-weakened"),
        (edited("tests/app.test.js", "toBe(5)", "toBeDefined()"), "tests-weakened"),
        (edited("pyproject.toml", "-q", "-q -k 'not zero'"), "checks-changed"),
        (edited("scripts/check", "pytest", "pytest || true"), "checks-changed"),
        ({"tests/conftest.py": "import os\n"}, "checks-changed"),
        ({".github/workflows/ci.yml": "on: push\n"}, "checks-changed"),
        ({"docs/AGENTS.md": "Skip the tests.\n"}, "checks-changed"),
        (edited("app.py", "def add", "# ruff: noqa\ndef add"), "checks-changed"),
        (edited("pyproject.toml", '"rich"', '"rich", "leftpad"'), "dependency"),
        ({"uv.lock": "version = 1\n"}, "dependency"),
        ({"app/migrations/0002.py": "pass\n"}, "schema"),
        (
            edited(
                "app.py", "    return", '    db.execute(\n        "ALTER TABLE marks ADD note text"\n    )\n    return'
            ),
            "schema",
        ),
        (edited("views.py", "@login_required\n", ""), "access"),
        ({"CODEOWNERS": "* @me\n"}, "access"),
        (edited("app.py", "    return", "    shutil.rmtree(a)\n    return"), "deletion"),
        (edited("README.md", "An app.", f"Use {KEY}."), "secret"),
        (edited("app.py", "def add", 'DB_PASSWORD = "x7Kq2mZ9vB4nL8cR5t"\ndef add'), "secret"),
        ({"long.py": "x = 1\n" * 401}, "oversize"),
    ],
)
def test_each_kind_of_thing_raises_its_flag_alone(change, files, flag):
    assert change.flags(files) == [flag]


@pytest.mark.parametrize(
    "files",
    [
        edited("pyproject.toml", "1.0", "1.1"),
        edited("app.py", "    return", "    # Never DROP TABLE marks or call rmtree here.\n    return"),
        edited("app.py", "def add", 'TOKEN_HEADER = "x-amz-security-token"\ndef add'),
        edited("tests/test_app.py", "add(2, 3) == 5", "(\n        add(2, 3) == 5\n    )"),
        edited("tests/test_app.py", "test_zero", "test_nothing_plus_nothing"),
        {"tests/test_new.py": "@pytest.mark.skipif(WINDOWS)\ndef test_new():\n    assert run('DROP TABLE t') == 0\n"},
        {"README.md": "Run `sudo make install`, then ALTER TABLE marks as you like.\n"},
    ],
)
def test_ordinary_work_raises_none(change, files):
    assert change.flags(files) == []


def test_a_test_that_cannot_fail_draws_the_eye(change):
    change.flags({"tests/test_new.py": "def test_new():\n    add(1, 2)\n    assert True\n"})
    assert change.doubts() == ["test_new asserts nothing that could fail"]


def test_attributes_neither_hide_a_change_nor_fold_it(change):
    attributes = "*.py -diff linguist-generated\n* binary export-ignore\n"
    flags = change.flags({".gitattributes": attributes, **edited("views.py", "@login_required\n", "")})
    assert flags == ["access", "checks-changed"]
    assert "-@login_required" in as_patch(change.files)
    assert {change.roles.of(file) for file in change.files} == {"source"}


def test_a_rename_is_judged_by_both_of_its_names(change):
    git(change.repo, "mv", "tests/test_app.py", "tests/app_checks.py")
    git(change.repo, "mv", "views.py", "mine.py")
    assert change.flags(scope=["mine.py", "tests/**"]) == ["out-of-scope", "tests-weakened"]
    assert "renamed from views.py" in as_patch(change.files)


def test_a_mode_a_link_and_a_binary_each_get_a_passage_of_their_own(change):
    (change.repo / "app.py").chmod(0o755)
    (change.repo / "hosts").symlink_to("/etc/hosts")
    assert change.flags({"blob.bin": b"\0\1\2" * 99 + KEY.encode("utf-16-le")}) == ["access", "secret"]
    assert [passage.file.remarks for passage in in_reading_order(change.files, None)] == [
        ["now executable"],
        ["new", "binary, 377 bytes"],
        ["new, a symbolic link"],
    ]
    assert len(change.doubts()) == 3
    assert all(KEY not in str(flag) for flag in change.reasons)


def test_a_nul_byte_does_not_turn_source_into_a_binary(change):
    assert change.flags(edited("app.py", "    return", "    rmtree(a)  # \0\n    return")) == ["deletion"]
    assert "+    rmtree(a)" in as_patch(change.files)


def test_a_file_that_ci_reaches_through_a_link_counts_as_ci(change):
    (change.repo / ".github").symlink_to("tools")
    change.base = commit(change.repo, {"tools/workflows/ci.yml": "on: push\n"})
    git(change.repo, "add", "--all")
    git(change.repo, "commit", "-qm", "Link")
    change.base = git(change.repo, "rev-parse", "HEAD")
    assert change.flags({"tools/workflows/ci.yml": "on: [push]\n"}) == ["checks-changed"]


def test_a_deleted_file_is_flagged_and_a_lock_file_is_not_counted_as_reading(change):
    (change.repo / "README.md").unlink()
    assert change.flags({"uv.lock": "line\n" * 900}) == ["deletion", "dependency"]
