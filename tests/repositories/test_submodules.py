import shutil

import pytest

from shiftline.demo.server import call
from shiftline.repo.submodules import resolve_address
from world import SUBMIT, WRITE, commit, git, put, run

STOP = call("ask", question="Enough?")
CHECK = ". vendor/lib/lib.sh && . vendor/lib/inner/inner.sh"


def link(repo, path, url, target):
    """Commit a submodule without checking it out, as in a fresh clone."""
    git(repo, "config", "-f", ".gitmodules", f"submodule.{path}.path", path)
    git(repo, "config", "-f", ".gitmodules", f"submodule.{path}.url", url)
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{target},{path}")
    (repo / path).mkdir(parents=True, exist_ok=True)
    commit(repo, {".gitmodules": (repo / ".gitmodules").read_text()})
    return git(repo, "rev-parse", "HEAD")


@pytest.fixture
def lib(world):
    """The product has the submodule `lib`, which has `inner`. Both addresses are relative."""
    lib = world.folder / "lib"
    commit(lib, {"lib.sh": "VERSION=1\n"})
    tip = link(lib, "inner", "../inner", commit(world.folder / "inner", {"inner.sh": "DEEP=yes\n"}))
    link(world.product, "vendor/lib", "../lib", tip)
    world.configure(checks={"lib": CHECK})
    return lib


def pinned(world, path="vendor/lib"):
    return git(world.product, "rev-parse", f"main:{path}")


@pytest.mark.parametrize("sandbox", ["auto", "none"])
def test_nested_submodules_reach_set_up_agents_and_checks(world, model, lib, sandbox, request):
    if sandbox == "auto":
        request.getfixturevalue("sandboxed")
    setup = "git submodule update --init --recursive && cp vendor/lib/lib.sh vendor/lib/built"
    world.configure(product={"setup": setup}, checks={"built": "test -s vendor/lib/built"})
    world.configure(boundary={"sandbox": sandbox})
    merge = world.build(
        call("search", pattern="DEEP"), put("vendor/lib/lib.sh", "VERSION=9\n"), WRITE, SUBMIT,
        run("git -C vendor/lib checkout ."), SUBMIT,
    )  # fmt: skip
    assert model.results()[0].strip() == "vendor/lib/inner/inner.sh:1:DEEP=yes"
    assert "vendor/lib is a submodule" in model.results()[3]
    assert [file.path for file in merge.merge.evidence.files] == ["T-1.txt"]
    assert "Merged T-1" in world.approve(merge.id)


def test_rework_follows_a_submodule_that_the_base_moved(world, model, lib):
    first = world.build()
    moved = commit(lib, {"lib.sh": "VERSION=2\n"})
    link(world.product, "vendor/lib", "../lib", moved)
    model.developer = [run("cat vendor/lib/lib.sh | tee T-1.txt"), SUBMIT]
    world.reject(first.id, "Again.")
    world.line.tick()
    world.approve(world.line.inbox()[0].id)
    assert (git(world.product, "show", "main:T-1.txt"), pinned(world)) == ("VERSION=2", moved)


def test_a_submodule_can_be_moved_only_to_a_published_commit(world, model, lib):
    newer = commit(lib, {"lib.sh": "VERSION=2\n"})
    git(lib, "tag", "v2")
    merge = world.build(
        run("git -C vendor/lib commit --allow-empty -m Mine"), SUBMIT, run("git -C vendor/lib checkout v2"), SUBMIT
    )
    assert "must be at a published commit" in model.results()[1] and "dependency" in merge.asks.flags
    world.approve(merge.id)
    assert pinned(world) == newer


def test_a_new_address_is_fetched_only_after_an_approval(world, model):
    tip = commit(world.folder / "other", {"other.sh": "OTHER=1\n"})
    declare = put(".gitmodules", '[submodule "other"]\n\tpath = other\n\turl = ../other\n')
    add = run(f"mkdir other && git update-index --add --cacheinfo 160000,{tip},other")
    ask = call("request", kind="dependency", reason="A library.")
    request = world.build(declare, add, SUBMIT, ask, run("cat other/other.sh"), SUBMIT)
    assert "nested git repository, other" in model.results()[2] and "url = ../other" in world.line.diff(request)
    assert not list(world.folder.glob("state/*/*/submodules/*"))
    world.approve(request.id)
    world.line.tick()
    assert model.results()[4].startswith("OTHER=1")
    world.approve(world.line.inbox()[0].id)
    assert pinned(world, "other") == tip


def test_the_operators_checkout_serves_a_submodule_whose_address_is_down(world, lib):
    git(world.product, "-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive")
    shutil.rmtree(lib)
    shutil.rmtree(world.folder / "inner")
    action = world.build(call("request", kind="other", reason="Look.", command=f"{CHECK} && echo $DEEP"), STOP)
    world.approve(action.id)
    world.line.tick()
    assert "yes" in world.model.results()[0]


def test_a_submodule_that_cannot_be_fetched_stays_empty_and_doctor_says_so(world, diagnose):
    link(world.product, "theme", "../gone", "1" * 40)
    ((state, text),) = diagnose("submodules")
    assert state == "warning" and text.startswith("theme stays empty")
    assert "Merged T-1" in world.approve(world.build().id)


@pytest.mark.parametrize(
    ("parent", "address", "resolved"),
    [
        ("https://example.com/team/app.git", "../lib.git", "https://example.com/team/lib.git"),
        ("git@example.com:team/app.git", "../../other/lib.git", "git@example.com:other/lib.git"),
        ("git@example.com:app.git", "../lib.git", "git@example.com:lib.git"),
        ("/srv/app/", "./lib", "/srv/app/lib"),
        ("/srv/app", "ssh://example.com/lib", "ssh://example.com/lib"),
    ],
)
def test_a_relative_address_starts_at_the_parents(parent, address, resolved):
    assert resolve_address(parent, address) == resolved
