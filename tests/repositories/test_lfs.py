import hashlib
import json
import shutil
from http.server import BaseHTTPRequestHandler

import pytest

from shiftline.demo.server import call
from shiftline.line import Line
from world import SUBMIT, WRITE, commit, git, need, put, run, web_server

ATTRIBUTES = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}


def oid(text):
    return hashlib.sha256(text.encode()).hexdigest()


def pointer(text):
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid(text)}\nsize {len(text)}\n"


@pytest.fixture(autouse=True)
def installed():
    need(shutil.which("git-lfs"), "git-lfs")


@pytest.fixture
def checkout(world):
    git(world.product, "lfs", "install", "--local")
    commit(world.product, ATTRIBUTES | {"old.bin": "old content\n"})
    world.configure(checks={"content": "grep -q content *.bin && ! grep -q sha256 *.bin"})


@pytest.fixture
def server():
    """An LFS server with the batch API. Yields its address and its objects."""
    objects = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.body())
            if self.path != "/objects/batch":
                return self.send_error(404)
            listed = [
                entry | {"actions": {asked["operation"]: {"href": f"{address}/{entry['oid']}"}}}
                if asked["operation"] == "upload" or entry["oid"] in objects
                else entry | {"error": {"code": 404, "message": "No such object"}}
                for entry in asked["objects"]
            ]
            self.answer(json.dumps({"objects": listed}).encode())

        def do_GET(self):
            self.answer(objects[self.path[1:]])

        def do_PUT(self):
            objects[self.path[1:]] = self.body()
            self.answer(b"")

        def body(self):
            return self.rfile.read(int(self.headers["Content-Length"]))

        def answer(self, body):
            self.send_response(200)
            self.send_header("Content-Type", "application/vnd.git-lfs+json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with web_server(Handler) as address:
        yield address, objects


def test_agents_see_content_and_the_product_gets_pointers_and_objects(world, model, checkout, diagnose):
    assert diagnose("git lfs")[0][0] == "ok" and diagnose("git hooks") == []
    model.reviewer = [call("read", path="new.bin"), call("search", pattern="new content"), *model.reviewer]
    merge = world.build(call("read", path="old.bin"), put("new.bin", "new content\n"), SUBMIT)
    assert model.results()[0] == "1\told content" and "sha256" not in model.to("developer")[0].goal
    assert [text.strip() for text in model.results("reviewer")] == ["1\tnew content", "new.bin:1:new content"]
    assert "in Git LFS, 12 bytes" in model.to("reviewer")[0].goal
    world.approve(merge.id)
    assert git(world.product, "show", "main:new.bin") == pointer("new content\n").strip()
    assert (world.product / "new.bin").read_text() == "new content\n"
    assert git(world.product, "status", "--short") == ""


def test_objects_come_from_and_go_to_the_server_that_the_base_names(world, model, server):
    address, objects = server
    objects[oid("old\n")] = b"old\n"
    commit(world.product, ATTRIBUTES | {"old.bin": pointer("old\n"), ".lfsconfig": f"[lfs]\nurl = {address}\n"})
    world.use_bare_product()
    world.configure(live={"staging": "true"})
    redirect = put(".lfsconfig", f"[lfs]\nurl = {address}/elsewhere\n")
    merge = world.build(run("cat old.bin old.bin >new.bin"), redirect, SUBMIT)
    assert objects[oid("old\nold\n")] == b"old\nold\n"
    world.approve(merge.id)
    assert git(world.bare, "show", "main:new.bin") == pointer("old\nold\n").strip()


def test_a_secret_or_a_pointer_without_content_is_refused_and_raw_content_is_converted(world, model, checkout):
    world.keys(DEPLOY_TOKEN="made-up-deploy-token")
    merge = world.build(
        run("printf 'made-up-%s' deploy-token >new.bin"), SUBMIT,
        put("new.bin", pointer("never stored")), SUBMIT,
        run("echo raw content >new.bin; echo '*.bin -filter' >.git/info/attributes"), SUBMIT,
    )  # fmt: skip
    assert "holds one of the operator's secrets" in model.results()[1]
    assert "pointer with no content" in model.results()[3]
    assert git(world.product, "show", f"{merge.asks.commit}:new.bin") == pointer("raw content\n").strip()


def test_a_missing_object_and_a_file_that_was_committed_raw_are_left_alone(world, diagnose):
    commit(world.product, ATTRIBUTES | {"raw.bin": "raw\n", "lost.bin": pointer("lost")})
    assert "lost.bin" in diagnose("git lfs")[0][1]
    merge = world.build(run("touch *.bin"), WRITE, SUBMIT)
    assert [file.path for file in merge.merge.evidence.files] == ["T-1.txt"]


def test_a_backup_holds_the_objects_of_unmerged_work(world, checkout):
    merge = world.build(put("new.bin", "new content\n"), SUBMIT)
    world.line.backup(world.folder / "saved")
    next(world.product.glob(".git/lfs/objects/*/*/" + oid("new content\n"))).unlink()
    line = Line.from_backup(world.folder / "saved", world.folder / "copy")
    line.resume()
    line.approve(merge.id)
    assert (world.product / "new.bin").read_text() == "new content\n"


def test_git_works_in_the_planners_read_only_tree(world, model, checkout):
    note = world.vault / "agents/planner.md"
    note.write_text(note.read_text().replace("tools: [", "tools: [run, "))
    model.planner = [run("git status --short; git diff; cat old.bin"), call("ask", question="Enough?")]
    world.line.add("Look")
    world.line.tick()
    assert model.results("planner") == ["old content\n[exit 0]"]
