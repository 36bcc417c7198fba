import os
import subprocess
import threading
from pathlib import Path

import pytest

from shiftline.config import Config
from shiftline.errors import Interrupted
from shiftline.sandbox import bubblewrap
from shiftline.sandbox.base import Command, Tree
from shiftline.sandbox.scratch import scratch_folder
from shiftline.secrets import NO_SECRETS
from shiftline.trees import copies
from shiftline.trees.clean import clean_tree
from shiftline.trees.generation import find_generator
from shiftline.trees.making import Trees
from shiftline.trees.workspace import find_workspace, open_workspace
from world import commit, git, need, until


@pytest.fixture
def product(tmp_path, sandboxed):
    commit(tmp_path / "product", {"a.txt": "one\n", "b.txt": "one\n", "c.txt": "one\n"})
    return tmp_path / "product"


def trees_of(product, setup="", generate="", **boundary):
    settings = {"checks": {"tests": "true"}, "models": {"default": {"name": "openai/scripted"}}, "boundary": boundary}
    config = Config.model_validate(
        {"product": {"repo": str(product), "setup": setup, "generate": generate}, **settings}
    )
    return Trees(config, product.parent / "vault", product.parent / "line", NO_SECRETS)


def workspace_of(trees, ticket):
    base = trees.mirror.fetch_base()
    return open_workspace(trees, ticket, base, base, lambda: False)


def shell(trees, tree, script):
    result = trees.sandbox.run(tree, Command(f"set -e; {script}"))
    assert result.ok, str(result)
    return result.output


def hand_off(workspace, script):
    shell(workspace.trees, workspace.tree, script)
    return workspace.accept(workspace.propose("Work"), "Work")


def test_a_tree_holds_the_bases_tags_and_none_of_another_tickets_refs_or_objects(product):
    git(product, "tag", "-am", "First", "v1")
    trees = trees_of(product)
    hand_off(workspace_of(trees, "T-1"), "echo unmerged >theirs")
    trees.mirror.git("gc", "--quiet")
    # The second base's history is made from the first's.
    workspace_of(trees, "T-3")
    commit(product, {"b.txt": "two\n"})
    workspace = workspace_of(trees, "T-2")
    head = hand_off(workspace, "echo own >ours")
    everything = "git fsck; git describe; git for-each-ref; git cat-file --batch-all-objects --batch | tr -d '\\0'"
    with clean_tree(trees, head, workspace.base) as tree:
        seen = [shell(trees, tree, everything), shell(trees, workspace.tree, everything)]

    for text in seen:
        assert "v1-2-g" in text and "own\n" in text
        assert "T-1" not in text and "unmerged" not in text


def test_after_main_moves_a_reset_in_the_workspace_reverts_no_other_ticket(product):
    trees = trees_of(product)
    hand_off(workspace_of(trees, "T-1"), "echo ours >a.txt")
    base = commit(product, {"b.txt": "another ticket\n"})
    workspace = workspace_of(trees, "T-1")
    assert workspace.conflicts == []
    assert shell(trees, workspace.tree, "test ! -e .git/MERGE_HEAD; git status --short; git reset -q --hard") == ""
    shell(trees, workspace.tree, "rm -rf .git")
    workspace.propose("Work")
    head = hand_off(workspace, "git reset --hard; git checkout .")
    assert [change.path for change in trees.mirror.changes(base, head)] == ["a.txt"]


def test_conflicts_are_named_survive_a_reset_and_never_reach_the_branch(product):
    trees = trees_of(product)
    mirror = trees.mirror
    hand_off(workspace_of(trees, "T-1"), "echo ours | tee a.txt >c.txt")
    git(product, "rm", "-q", "c.txt")
    commit(product, {"a.txt": "theirs\n", "b.txt": "another ticket\n"})
    workspace = workspace_of(trees, "T-1")
    shell(trees, workspace.tree, "git reset --hard; git checkout .; git clean -fd; echo more | tee new >>a.txt")
    assert workspace.conflicts == find_workspace(trees, "T-1").conflicts == ["a.txt", "c.txt"]

    base = commit(product, {"d.txt": "a third ticket\n"})
    workspace = workspace_of(trees, "T-1")
    assert [mirror.text(mirror.tip("T-1"), path) for path in ("a.txt", "new")] == ["ours\nmore\n", "more\n"]
    assert workspace.conflicts == ["a.txt", "c.txt"]
    shell(trees, workspace.tree, "echo both >a.txt")
    assert workspace.conflicts == ["c.txt"]
    head = hand_off(workspace, "rm c.txt c.txt.CONFLICT")
    assert [change.path for change in mirror.changes(base, head)] == ["a.txt", "new"]
    assert ">>>>>>>" not in mirror.git("log", "--patch", "-m", head)


def test_only_trees_that_need_a_snapshot_wait_for_it_and_they_can_be_cancelled(product):
    slow, quick = trees_of(product, "touch started; sleep 60"), trees_of(product, "touch installed")
    base = slow.mirror.fetch_base()
    stop = threading.Event()

    def set_up_slowly():
        with pytest.raises(Interrupted), clean_tree(slow, base, base, stop.is_set):
            pass

    thread = threading.Thread(target=set_up_slowly)
    thread.start()
    try:
        until(lambda: list(slow.state.glob("scratch/*/snapshot/repo/started")))
        with clean_tree(quick, base, base) as tree:
            assert (tree.repo / "installed").exists()
        with pytest.raises(Interrupted), clean_tree(slow, base, base, lambda: True):
            pass
        assert thread.is_alive()
    finally:
        stop.set()
        thread.join()


INSTALL = """mkdir -p deps/a/lib deps/b deps/c deps/d ~/.npm/_cacache ~/.cargo; ln -s a/lib/x deps/link
for file in deps/{a/lib,b,c,d}/{x,y} ~/.npm/_cacache/x ~/.cargo/x; do echo installed >$file; done"""
DESCRIBE = "find deps ~ -printf '%p %y %m %l %T@\\n' -type f -exec cat {} ';' | sort; ls -A"


@pytest.mark.parametrize("reused", [True, False])
def test_no_tree_alters_another_or_the_snapshot_though_copies_are_reused(product, monkeypatch, reused):
    if not reused:
        monkeypatch.setattr(copies, "changes_are_visible", lambda folder: False)
    need(copies.changes_are_visible(product) == reused, "a file system that notes every write")
    trees = trees_of(product, INSTALL, generate="true")
    base = trees.mirror.fetch_base()
    # This uses trees too. It comes first, so that only one used copy is left to be reused.
    find_generator(trees, base)
    outside = product.parent / "outside"
    outside.mkdir()
    edits = f"""touch -r deps/b/x /tmp/time; echo INSTALLED >deps/b/x; touch -r /tmp/time deps/b/x
        perl -e 'rename "deps/a", "deps/moved" or die'; rm deps/b/y deps/link; mkdir deps/link; chmod 700 deps/c
        rm -r deps/d; ln -s {outside} deps/d; touch deps/c/new ~/new new; echo edited >~/.cargo/x"""
    with clean_tree(trees, base, base) as tree:
        fresh = shell(trees, tree, DESCRIBE)
        assert ".cargo/x" in fresh and "_cacache" not in fresh
        shell(trees, tree, edits)
        assert shell(trees, tree, "cat deps/moved/lib/x") == "installed\n"
        assert (tree.repo / "deps/b/x").read_text() == "INSTALLED\n"
        (tree.repo / "deps/c/y").touch()
        os.link(tree.repo / "deps/c/x", product.parent / "same-file")
        marker = (tree.home / ".npm").stat().st_ctime_ns
    for _ in range(2):
        with clean_tree(trees, base, base) as tree:
            assert shell(trees, tree, DESCRIBE) == fresh
            assert ((tree.home / ".npm").stat().st_ctime_ns == marker) == reused
            shell(trees, tree, edits)
    with clean_tree(trees, base, base) as tree, clean_tree(trees, base, base) as other:
        shell(trees, tree, f"{edits}; chmod 0 deps/b")
        assert shell(trees, other, DESCRIBE) == fresh
    for ticket in ("T-1", "T-2"):
        assert shell(trees, workspace_of(trees, ticket).tree, DESCRIBE) == fresh
    assert list(outside.iterdir()) == []


EVERYTHING = """find . ~ -path ./.git -prune -o -printf '%p %y %m %l\\n' -type f -exec md5sum {} + | sort
git status --short; git rev-parse HEAD; git ls-files --stage"""
# Each is a script that makes the next commit, and one that a command then runs in its tree.
HISTORY = [
    ("mkdir -p src/x/y deps/b; echo 1 | tee src/x/y/z src/k deps/b/own $'caf\\xe9'", "rm -r src/x/y; chmod 700 src"),
    (
        "git rm -rq src/x deps/b/own; ln -s /etc src/link",
        "touch -r b.txt /tmp/t; echo two >b.txt; touch -r /tmp/t b.txt",
    ),
    ("rm src/link src/k; mkdir src/link; echo 1 >src/link/passwd; chmod +x a.txt", "mv src s; ln -s s src; rm -r deps"),
    (
        "rm -r src; echo 1 >src; mkdir -p deps/c; echo own >deps/c/x; echo own >deps/a",
        "echo edit >deps/c/x; rm -rf .git",
    ),
    (
        "git rm -rq deps src; mkdir -p src/n ignored; echo 1 | tee src/n/m >ignored/f",
        "git rm -q c.txt; touch src/n/new",
    ),
    ("git rm -rq ignored; echo '*.txt text eol=crlf' >.gitattributes", "mv src/n src/o; mkdir src/n; touch ~/new"),
    ("git rm -q .gitattributes; mkdir bin; echo 'touch planted' >bin/git; chmod +x bin/git", "true"),
    ("git rm -rq bin", "true"),
]


def test_a_reused_checkout_equals_a_new_one_whatever_the_commits_and_commands_did(product):
    need(copies.changes_are_visible(product), "a file system that notes every write")
    trees = trees_of(product, f"{INSTALL}; mkdir ignored", path=["/workspace/bin"])
    base = trees.mirror.fetch_base()
    untouched, stayed = None, 0
    for edit, command in HISTORY:
        subprocess.run(["bash", "-ec", edit], cwd=product, check=True, capture_output=True)
        git(product, "add", "--all")
        git(product, "commit", "-qm", "Next")
        head, described = trees.mirror.fetch_base(), f"PATH=/usr/bin:/bin; {EVERYTHING}"
        # The second tree finds no used copy, and is not kept.
        with trees.laid_out(head, base, lambda: False) as tree, scratch_folder(trees.state) as folder:
            trees.lay_out(Tree(folder), head, base, lambda: False)
            assert shell(trees, tree, described) == shell(trees, Tree(folder), described), edit
            stayed += untouched == (untouched := (tree.repo / "c.txt").stat().st_ctime_ns)
            shell(trees, tree, command)
    assert stayed == 4


def test_a_command_runs_though_a_private_file_vanishes_as_its_sandbox_starts(product, monkeypatch):
    trees = trees_of(product)
    base = trees.mirror.fetch_base()
    with clean_tree(trees, base, base) as tree:
        listings = iter([[Path("/etc/vanished just now")], []])
        monkeypatch.setattr(bubblewrap, "restricted_paths", lambda *args: next(listings))
        assert shell(trees, tree, "cat a.txt") == "one\n"


def test_git_ignores_what_set_up_made_in_every_tree_though_the_product_does_not(product):
    trees = trees_of(product, "mkdir deps; touch deps/x")
    base = trees.mirror.fetch_base()
    with clean_tree(trees, base, base) as tree:
        assert shell(trees, tree, "ls deps; git status --short") == "x\n"
