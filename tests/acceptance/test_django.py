"""A Django product on a real PostgreSQL, run by a user who is not root and whose Python is in their home folder."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from install import build_wheel, install
from shiftline import Line, create_vault, propose
from shiftline.demo.server import call, serve
from world import SUBMIT, commit, need, put, spec, ticket_of

SYSTEM_PYTHON = Path("/usr/bin/python3")
STRANGER = 54321
MIGRATE = call("run", command=".venv/bin/python manage.py makemigrations && .venv/bin/python manage.py migrate")
PRODUCT = {
    "requirements.txt": "django>=5.2,<5.3\npsycopg[binary]\n",
    ".gitlab-ci.yml": "test:\n  services: [postgres]\n  script: python manage.py test --noinput\n",
    "manage.py": "import os\nfrom django.core.management import execute_from_command_line\n"
    'os.environ["DJANGO_SETTINGS_MODULE"] = "settings"\nexecute_from_command_line()\n',
    "settings.py": 'SECRET_KEY = "test"\nINSTALLED_APPS = ["django.contrib.postgres", "shop"]\n'
    'DEFAULT_AUTO_FIELD = "django.db.models.AutoField"\n'
    'DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres"}}\n',
    "shop/__init__.py": "",
    "shop/models.py": "from django.contrib.postgres.fields import ArrayField\nfrom django.db import models\n\n\n"
    "class Book(models.Model):\n    title = models.TextField()\n",
    "shop/migrations/__init__.py": "",
    "shop/migrations/0001_initial.py": "from django.db import migrations, models\n\n\n"
    "class Migration(migrations.Migration):\n    operations = [migrations.CreateModel('Book', [\n"
    "        ('id', models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),\n"
    "        ('title', models.TextField())])]\n",
}


def case(name, create, query):
    text = (
        "from django.test import TestCase\nfrom shop.models import Book\n\n\nclass Case(TestCase):\n"
        f"    def test_it(self):\n        Book.objects.create({create})\n"
        f"        self.assertEqual(Book.objects.filter({query}).count(), 1)\n"
    )
    return {"path": f"shop/test_{name}.py", "content": text}


WORK = {
    "T-1": [
        call("write", **case("T1", "tags=['sea']", "tags__contains=['sea']")),
        call(
            "edit", path="shop/models.py", old="()\n", new="()\n    tags = ArrayField(models.TextField(), null=True)\n"
        ),
        MIGRATE,
    ],
    "T-2": [call("write", **case("T2", "title='Tides'", "title__search='mountain'"))],
}


@pytest.fixture
def home():
    probe = "import sys, ensurepip; assert sys.version_info >= (3, 11)"
    need(SYSTEM_PYTHON.exists() and not subprocess.run([SYSTEM_PYTHON, "-c", probe]).returncode, "a system Python")
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def test_a_ticket_merges_and_one_whose_model_lies_does_not(home, model, sandboxed, tmp_path):
    python, name = home / ".python", SYSTEM_PYTHON.resolve().name
    shutil.copytree(Path("/usr/lib") / name, python / "lib" / name, ignore_dangling_symlinks=True, symlinks=True)
    (python / "bin").mkdir()
    shutil.copy(SYSTEM_PYTHON, python / "bin/python3")
    command = install(build_wheel(tmp_path), home / ".shiftline", python / "bin/python3", "--link-mode=copy")
    first = case("books", "title='Tides'", "title='Tides'")
    commit(home / "shop", PRODUCT | {first["path"]: first["content"]})
    user = {"user": STRANGER, "group": STRANGER, "extra_groups": []} if os.getuid() == 0 else {}
    if user:
        subprocess.run(["chown", "-R", f"{STRANGER}:{STRANGER}", home], check=True)
    mirrors = {
        name: value for name, value in os.environ.items() if name.lower().startswith(("pip_", "http", "no_pr", "ssl_"))
    }
    env = mirrors | {"HOME": str(home), "USER": "operator", "PATH": f"{python}/bin:/usr/bin:/bin"}

    def run(*args):
        done = subprocess.run(args, cwd=home / "shop", env=env, capture_output=True, text=True, **user)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    check = ".venv/bin/python manage.py test --noinput shop.test_{}"
    model.planner = lambda asked: spec(check.format(ticket_of(asked).replace("-", "")), ["shop/**"])
    model.developer = lambda asked: [*WORK[ticket_of(asked)], call("submit_work", summary="All tests pass.")]
    quickly = ("--set=budget.attempts=1", "--set=evidence.seconds=0")
    with serve(model) as address:
        run(command, "init", "../vault", "--repo", ".", "--model", "openai/scripted", "--api-base", address, *quickly)
        assert 'readable = ["~/.python"]' in (home / "vault/shiftline.toml").read_text()
        for title in ("Tag books", "Find a book that is not there"):
            run(command, "add", title)
        run(command, "tick")

    inbox = {request["ticket"]: request for request in json.loads(run(command, "inbox", "--json"))}
    assert {ticket: one["kind"] for ticket, one in inbox.items()} == {"T-1": "merge", "T-2": "failure"}
    assert "AssertionError: 0 != 1" in inbox["T-2"]["detail"]
    assert any("Applying shop.0002_book_tags... OK" in asked.last for asked in model.to("developer"))
    run(command, "approve", inbox["T-1"]["id"])
    merged = set(run("git", "ls-tree", "-r", "--name-only", "main").split()) - set(PRODUCT)
    assert merged == {"shop/migrations/0002_book_tags.py", first["path"], "shop/test_T1.py"}


PAGES = {
    "settings.py": PRODUCT["settings.py"] + 'DEBUG = True\nROOT_URLCONF = "shop.urls"\nSTATIC_URL = "/static/"\n'
    'INSTALLED_APPS += ["django.contrib.staticfiles"]\n',
    "shop/urls.py": "from django.http import HttpResponse\nfrom django.urls import path\n"
    "from shop.models import Book\n\n"
    'PAGE = \'<link rel="stylesheet" href="/static/shop.css"><h1>{} books</h1>\'\n'
    'urlpatterns = [path("", lambda request: HttpResponse(PAGE.format(Book.objects.count())))]\n',
    "shop/static/shop.css": "h1 { margin: 0 }\n",
}


def test_a_crashed_page_is_fixed_with_no_operator_and_a_change_of_style_has_pictures(home, model, browser, tmp_path):
    first = case("books", "title='Tides'", "title='Tides'")
    commit(tmp_path / "shop", PRODUCT | PAGES | {first["path"]: first["content"]})

    def developer(asked):
        old, new = ("cuont()", "count()") if "<sent_back>" in asked.goal else ("count()", "cuont()")
        edits = [
            call("edit", path="shop/urls.py", old=old, new=new),
            put("shop/static/shop.css", "h1 { margin: 2em }\n"),
        ]
        return [*edits, SUBMIT]

    model.developer = developer
    with serve(model) as address:
        proposal = propose(str(tmp_path / "shop"))
        proposal.model, proposal.api_base = "openai/scripted", address
        proposal.settings = ["evidence.seconds=0", "evidence.coverage=false"]
        create_vault(tmp_path / "vault", proposal)
        line = Line(tmp_path / "vault")
        line.add("More room", lane="ready")
        line.tick()

    sent_back = model.to("developer")[-1].goal
    assert "GET / answered 500" in sent_back and "no attribute 'cuont'" in sent_back
    page, narrow = line.inbox()[0].merge.evidence.browsing.pages
    assert (narrow.place, narrow.state) == ("/ on a phone", "changed")
    assert (page.state, page.errors, page.tree_diff) == ("changed", [], [])
    assert line.merges.picture(page.pictures.before) != line.merges.picture(page.pictures.after)
