"""Reading objects through one long-lived process per repository, and fetching without holding up other work."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from shiftline.config.product import ProductSettings
from shiftline.errors import Later
from shiftline.git import Git, GitError
from shiftline.git.repositories import close_repositories
from shiftline.repo.mirror import Mirror
from shiftline.secrets import NO_SECRETS, Secrets
from world import commit, git, processes, until


def readers(folder):
    return sorted(set(processes(f"git -C {folder}")) & set(processes("cat-file --batch-command")))


@pytest.fixture
def secrets():
    own = Secrets()
    yield own
    close_repositories(own)


@pytest.fixture
def mirror(tmp_path, secrets):
    commit(tmp_path / "product", {"a": "1"})
    return Mirror(tmp_path / "state", ProductSettings(repo=str(tmp_path / "product")), secrets)


@pytest.mark.parametrize("kept_open", [True, False])
@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_objects_are_read_as_git_has_them(tmp_path, secrets, monkeypatch, kept_open, hashes):
    folder = tmp_path / "repo"
    git(tmp_path, "init", "-q", f"--object-format={hashes}", "repo")
    files = {"two words": b"a\n", "line\nbreak/x": b"b", "return\r": b"c", "sub/é": b"\0\xff" * 70_000, "empty": b""}
    head = commit(folder, files)
    blob = git(folder, "rev-parse", "HEAD:sub/é")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    repo = Git(folder, secrets=secrets if kept_open else NO_SECRETS)

    assert repo.resolve("HEAD") == head
    assert {path: repo.read(f"{head}:{path}") for path in files} == files
    assert [repo.read(f"{head}:{path}") for path in ("sub", "not there", "a\nHEAD")] == [None, None, None]
    assert [repo.resolve(name) for name in ("absent", blob, "0" * len(head))] == [None, None, None]
    assert repo.entry(head, "sub/é") == ("100644", blob)
    assert repo.entry(head, "sub/e") is repo.entry(head, "empty/x") is None
    assert repo.contents([blob], 140_000) == {blob: files["sub/é"]}
    assert repo.contents([blob], 139_999) == {}
    with pytest.raises(GitError, match="cannot read the object"):
        repo.sizes(["1" * len(head)])
    assert len(readers(folder)) == (1 if kept_open else 0)


def test_the_open_process_follows_the_repository(tmp_path, secrets):
    folder = tmp_path / "repo"
    first = commit(folder, {"a": "1"})
    repo = Git(folder, secrets=secrets)
    assert repo.read("main:a") == b"1"
    started = readers(folder)

    second = commit(folder, {"a": "2"})
    assert (repo.resolve("main"), repo.read("main:a"), readers(folder)) == (second, b"2", started)

    os.kill(started[0], signal.SIGKILL)
    assert [repo.read("main:a"), repo.read("main:a")] == [b"2", b"2"]

    git(folder, "gc", "-q")
    assert repo.resolve(second) == second
    git(folder, "reset", "-q", "--hard", first)
    git(folder, "reflog", "expire", "--expire=now", "--all")
    git(folder, "gc", "-q", "--prune=now")
    assert (repo.resolve("main"), repo.resolve(second)) == (first, None)

    shutil.rmtree(folder)
    other = commit(folder, {"b": "3"})
    assert (repo.resolve("main"), repo.resolve(first)) == (other, None)
    assert len(readers(folder)) == 1


def test_threads_share_one_process(tmp_path, secrets):
    files = {f"file-{number}": str(number).encode() * 5000 for number in range(40)}
    commit(tmp_path / "repo", files)
    repo = Git(tmp_path / "repo", secrets=secrets)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda path: repo.read(f"HEAD:{path}"), [*files] * 5)) == [*files.values()] * 5
    assert len(readers(tmp_path)) == 1


def test_no_process_outlives_an_engine_or_a_closed_line(world):
    during = []
    world.model.before = lambda asked: during.extend(readers(world.folder))
    request = world.build()
    assert during and not readers(world.folder)
    assert world.settle(request.id).outcome == "done"
    assert not readers(world.folder)
    world.line.add("Another")
    assert readers(world.folder)
    world.line.close()
    assert not readers(world.folder)


@pytest.mark.parametrize(
    ("added", "removed", "files"),
    [
        (["a/b", "d/e/g", "../out", "d/.git/config"], [], ["a/b", "d/e/f", "d/e/g"]),
        (["d"], ["d/e/f"], ["a", "d"]),
        ([], ["d/e/f", "a/b", "missing/file"], ["a"]),
        ([], ["a", "d"], ["d/e/f"]),
        ([], ["a", "d/e/f"], []),
    ],
)
def test_a_tree_is_edited_as_an_index_would_be(mirror, tmp_path, added, removed, files):
    commit(tmp_path / "product", {"d/e/f": "1"})
    blobs = dict.fromkeys(added, mirror.fetch_base() and mirror.git.store("new")) | dict.fromkeys(removed)
    tree = mirror.git.tree_with(mirror.fetch_base(), blobs)
    assert list(mirror.listing(tree)) == files
    mirror.git("read-tree", tree)
    assert mirror.git("write-tree") == tree


def test_a_selection_follows_each_commit_though_only_the_first_is_listed(mirror, tmp_path):
    product, seen = tmp_path / "product", []

    def wanted(path, entry):
        seen.append(path)
        return path.startswith("b")

    commit(product, {"b": "1", "bb/c": "1"})
    mirror.git.select(mirror.fetch_base(), wanted)
    git(product, "rm", "-rq", "b", "bb")
    commit(product, {"b/c": "1", "bb": "2"})
    seen.clear()
    head = mirror.fetch_base()
    assert mirror.git.select(head, wanted) == {path: mirror.listing(head)[path] for path in ("b/c", "bb")}
    assert "a" not in seen


@pytest.mark.parametrize("atomic", ["true", "false"])
def test_branches_are_deleted_together_and_only_at_their_tips(mirror, tmp_path, atomic):
    product, base = tmp_path / "product", mirror.fetch_base()
    git(product, "config", "receive.advertiseAtomic", atomic)
    for number in range(4):
        git(product, "branch", f"shiftline/T-{number}")
    (hook := product / ".git/hooks/post-receive").parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho >>pushes\n")
    hook.chmod(0o755)
    mirror.delete_branches({f"shiftline/T-{number}": base for number in range(3)})
    assert len((product / ".git/pushes").read_text()) == (1 if atomic == "true" else 3)
    git(product, "branch", "--force", "shiftline/T-3", commit(product, {"b": "2"}))
    with pytest.raises(Later):
        mirror.delete_branches({"shiftline/T-3": base})
    assert list(mirror.all_branches()) == ["shiftline/T-3"]


def test_only_answers_that_cannot_change_are_reused(mirror, tmp_path, monkeypatch):
    first = mirror.fetch_base()
    second = commit(tmp_path / "product", {"b": "2"})
    assert not mirror.git.is_ancestor(first, second)
    assert set(mirror.listing("HEAD")) == {"a"}
    assert mirror.fetch_base() == second
    assert set(mirror.listing("HEAD")) == {"a", "b"}

    def ask():
        return mirror.fetch_base(), mirror.fetch_branch("T-1"), mirror.diff(first, second), mirror.fork_point(first)

    answers = ask()
    assert mirror.git.is_ancestor(first, second)
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    assert ask() == answers
    assert not (tmp_path / "trace").exists()


def test_a_local_product_is_fetched_again_for_a_new_tag_and_fails_when_unreadable(mirror, tmp_path):
    base = mirror.fetch_base()
    for tag in ("v1", "release/1", "release/2"):
        git(tmp_path / "product", "tag", tag)
        mirror.fetch_base()
        assert mirror.git.resolve(tag) == base
    (tmp_path / "product/.git/HEAD").write_text("damaged")
    for fetch in (mirror.fetch_base, lambda: mirror.fetch_branch("T-1")):
        with pytest.raises(Later):
            fetch()


def test_a_slow_fetch_holds_up_nothing_and_does_not_move_the_base_back(mirror, tmp_path):
    first = mirror.fetch_base()
    product, hold, waiting = tmp_path / "product", tmp_path / "hold", tmp_path / "waiting"
    commit(product, {"a": "2"})
    git(product, "bundle", "create", "-q", str(tmp_path / "bundle"), "main")
    # The product waits before it sends the first pack that is asked for.
    hook = f'if mv {hold} {waiting} 2>/dev/null; then while [ -e {waiting} ]; do sleep 0.02; done; fi; exec "$@"'
    (tmp_path / "slow.sh").write_text(hook)
    git(product, "config", "--global", "uploadpack.packObjectsHook", f"sh {tmp_path}/slow.sh")
    hold.touch()

    def other_work():
        mirror.keep("T-1", first)
        mirror.receive(tmp_path / "bundle", "refs/heads/main", "T-1")
        mirror.copy_to(tmp_path / "clone")
        mirror.forget("T-1")
        newest = commit(product, {"a": "3"})
        assert mirror.fetch_base() == newest
        return newest

    with ThreadPoolExecutor(2) as pool:
        slow = pool.submit(mirror.fetch_base)
        try:
            until(waiting.exists)
            newest = pool.submit(other_work).result(30)
            assert not slow.done()
        finally:
            waiting.unlink(missing_ok=True)
        assert slow.result() == newest
    assert git(mirror.git.folder, "for-each-ref", "--format=%(objectname)") == newest
    assert git(tmp_path / "clone", "cat-file", "-t", first) == "commit"
