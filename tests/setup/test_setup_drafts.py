"""What a draft may hold, how it is written into the config's text, and when it checks less."""

import tomllib

import pytest

from shiftline.agents.stops import Rejected
from shiftline.config import Config
from shiftline.setup.comparing import CheckChange, CheckOutcome, paired, weaker_checks, weaker_settings
from shiftline.setup.config_text import rewritten
from shiftline.setup.draft import SetupDraft
from shiftline.setup.settings import parse_settings, settable_reference, with_settable_part

TEXT = """# The shop.
[product]
repo = "../shop"   # the clone
setup = "make"  # slow
tests = [
  "tests/**",  # unit
]
env.COLOUR = "#fff"

# What must pass.
[checks]
tests = "make test"
# Ana wants this.
lint = "make lint"  # since May

[services.db]
start = "db"

# Keep this cheap.
[models.default]
name = 'openai/x'
"""
NEW = """
[toolchain]
node = "24"
[product]
setup = "make all"
seed = "make seed"
tests = ["tests/**", "spec/**"]
env = { COLOUR = "#fff", MODE = "test" }
[checks]
tests = "make test"
types = "make types"
[services.cache]
kind = "redis"
"""
PATHS = ["tests/unit/test_a.py", "src/a.py"]


@pytest.mark.parametrize(("bom", "ending"), [("", "\n"), ("\ufeff", "\r\n")])
def test_comments_other_keys_and_line_endings_are_kept(bom, ending):
    wanted = with_settable_part(tomllib.loads(TEXT), parse_settings(NEW))
    text = rewritten(bom + TEXT.replace("\n", ending), wanted)
    assert text.startswith(f"{bom}# The shop.{ending}") and text.count("\n") == text.count(ending)
    text = text.removeprefix(bom).replace(ending, "\n")
    assert tomllib.loads(text) == wanted and wanted["product"]["repo"] == "../shop" and "db" not in wanted["services"]
    kept = ['repo = "../shop"   # the clone', '"make all"  # slow', "# unit", "# Ana wants this.", "# since May"]
    kept += ["# What must pass.\n[checks]", "# Keep this cheap.\n[models.default]\nname = 'openai/x'"]
    assert [text.count(part) for part in kept] == [1] * len(kept), text


def test_a_long_list_has_one_item_per_line_and_no_escaped_quotes():
    pages = ['/orders; log in; expect "Order 1"', '/customers; log in; expect "Ada"']
    text = rewritten(TEXT, tomllib.loads(TEXT) | {"browser": {"pages": pages}})
    assert f"pages = [\n    '{pages[0]}',\n    '{pages[1]}',\n]\n" in text


@pytest.mark.parametrize("names", [["build", "tests", "lint"], ["lint", "tests"]])
def test_checks_are_written_in_the_order_in_which_they_were_replayed(names):
    document = tomllib.loads(TEXT)
    text = rewritten(TEXT, document | {"checks": {name: document["checks"].get(name, "make") for name in names}})
    assert list(tomllib.loads(text)["checks"]) == names and "# since May" in text


@pytest.mark.parametrize(
    "text",
    [
        '[boundary]\nsandbox = "none"',
        '[product]\nsetup_secrets = ["KEY"]',
        '[product]\nrepo = "other"',
        '[browser]\nchromium = "/usr/bin/env"',
        'checks = "true"',
        "[checks",
    ],
)
def test_any_other_key_is_refused(text):
    with pytest.raises(Rejected):
        parse_settings(text)


def test_the_reference_has_only_the_keys_that_may_be_set():
    text = settable_reference()
    assert all(part in text for part in ("[toolchain]", "[checks]", "\nmigrate: ", "\nlogin: ", "\nkind: "))
    assert not any(part in text for part in ("\nchromium: ", "\nrepo: ", "[boundary]"))


@pytest.mark.parametrize("name", ["../shiftline.toml", "/etc/x", "a/../../b", ".gitattributes", "link/x", "seed/x"])
def test_a_file_stays_inside_the_folder(tmp_path, name):
    (tmp_path / "link").symlink_to(tmp_path.parent)
    (tmp_path / "seed").write_text("x")
    with pytest.raises(Rejected):
        SetupDraft({}).with_files([(name, "text")], tmp_path, {})


@pytest.mark.parametrize(
    ("old", "had", "new", "has", "said"),
    [
        ("pytest", 9, "uv run pytest", 9, ""),
        ("pytest", None, "python manage.py test", 9, ""),
        ("pytest", None, "pytest --ds=shop.settings", 9, ""),
        ("pytest -n 4", 9, "pytest tests", 9, ""),
        ("ruff check .", None, "cd . && .venv/bin/ruff check .", None, ""),
        ("pytest", 9, "pytest", 8, "8 instead of 9"),
        ("pytest", 9, "pytest >/dev/null", None, "gives no number"),
        ("pytest", 9, "pytest || true", 9, "cannot fail"),
        ("pytest", None, "pytest -k easy", 2, "adds `-k`"),
        ("pytest", None, "pytest tests/unit", 2, "adds `tests/unit`"),
        ("pytest", None, "PYTEST_ADDOPTS='-k easy' pytest", 2, "adds `PYTEST_ADDOPTS"),
        ("pytest --cov-fail-under=90", 9, "pytest", 9, "drops `--cov-fail-under=90`"),
        ("pytest && ruff check .", 9, "pytest", 9, "no longer runs `ruff check .`"),
        ("pytest", 9, "sh $SHIFTLINE_SETUP/test.sh", 9, "no longer runs `pytest`"),
        ("mypy --strict .", None, "mypy .", None, "drops `--strict`"),
        ("mypy .", None, "ls .", None, "no longer runs `mypy .`"),
        ("flake8", None, "flake8 --ignore=E", None, "adds `--ignore=E`"),
        (".venv/bin/flake8 --exclude=.venv", None, "venv/bin/flake8 --exclude=venv", None, ""),
    ],
)
def test_a_weaker_check_is_named(old, had, new, has, said):
    change = CheckChange("tests", CheckOutcome(old, True, had), CheckOutcome(new, True, has))
    found = " ".join(weaker_checks([change], PATHS, edits_files=False))
    assert said in found and bool(found) == bool(said)


def test_a_renamed_check_is_not_dropped():
    assert paired({"a": "x", "b": "y"}, {"c": "x"}) == {"a": "c", "b": None}
    dropped = CheckChange("b", CheckOutcome("y"), None)
    assert list(weaker_checks([dropped], PATHS, edits_files=False)) == ["The check `b` is dropped."]


def test_fewer_pages_and_test_files_are_named():
    def config(pages, **product):
        browser = {"start": "serve", "url": "http://localhost:1", "pages": pages, "login": ["click Go"]}
        return Config.model_validate(tomllib.loads(TEXT) | {"product": {"repo": ".", **product}, "browser": browser})

    before = config(["/", "/orders"])
    assert not list(weaker_settings(before, config(["/; log in", "/orders", "/new"]), PATHS, pages_worked=True))
    assert not list(weaker_settings(before, config(["/a", "/b"]), PATHS, pages_worked=False))
    assert len(list(weaker_settings(before, config(["/a", "/b"]), PATHS, pages_worked=True))) == 2
    assert list(weaker_settings(before, config(["/"], tests=["spec/**"]), PATHS, pages_worked=False)) == [
        "product.tests no longer covers 1 file, such as tests/unit/test_a.py.",
        "The page `/orders` is dropped.",
    ]
