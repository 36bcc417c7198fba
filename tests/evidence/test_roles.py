from shiftline.config.product import ProductSettings
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.repo.mirror import Mirror
from shiftline.secrets import NO_SECRETS
from world import SUBMIT, commit, put

CASE = "import unittest\n\nclass A(unittest.TestCase):\n    def test_a(self):\n        self.assertTrue(1)\n"
SOURCES = {
    "pkg/testing.py": "import unittest\n\nclass Base(unittest.TestCase):\n    def assert_ok(self): ...\n",
    "pkg/testimonials.py": "QUOTES = []\n",
    "pkg/test.py": "class Client: ...\n",
    "pkg/tests.py": "def test_odd(value):\n    return value % 2\n",
}
TESTS = {
    "pkg/test_empty.py": "",
    "pkg/testparser.py": CASE,
    "shop/tests.py": "from django.test import TestCase\n",
    "tests/testing.py": "def make(): ...\n",
}


def test_a_module_whose_name_merely_starts_with_test_is_source(tmp_path):
    commit(tmp_path / "product", SOURCES | TESTS)

    def tests_under(*patterns):
        mirror = Mirror(tmp_path, ProductSettings(repo=str(tmp_path / "product"), tests=list(patterns)), NO_SECRETS)
        roles = FileRoles(mirror, mirror.fetch_base())
        return set(filter(roles.is_test, [*SOURCES, *TESTS, "new/tests.py", "new/test_a.py", "new/testing.py"]))

    assert tests_under("tests/**", "**/test*.py") == {*TESTS, "new/tests.py", "new/test_a.py"}
    assert tests_under("**/tests.py") == {"shop/tests.py", "new/tests.py"}
    assert tests_under("pkg/testing.py") == {"pkg/testing.py"}


def test_a_change_to_such_a_module_is_shown_as_source(world):
    commit(world.product, SOURCES)
    world.configure(product={"tests": ["tests/**", "**/test*.py"]})
    evidence = world.build(put("pkg/testing.py", "RETRIES = 2\n"), SUBMIT).merge.evidence
    assert {mark.role for mark in evidence.marks} == {"source"} and evidence.proof.tests == {}
