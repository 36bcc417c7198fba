"""Packages that a spec names, and the commands that the line derives for them."""

import base64
import hashlib
import io
import json
import shutil
import tarfile
from http.server import BaseHTTPRequestHandler

import pytest

from shiftline.demo.server import call
from shiftline.ecosystems.common.packages import CannotAdd, Package
from shiftline.trees.package_managers import lock_command, plan_addition
from world import SUBMIT, WRITE, commit, git, need, put, spec, web_server

INSTALL = "mkdir -p .deps && for p in $(cat requirements.txt); do [ $p != nosuch ] && touch .deps/$p || exit 1; done"


def needing(name, manifest="requirements.txt", check="test -f T-1.txt", **more):
    packages = [{"name": name, "manifest": manifest, **more}]
    criteria = [{"text": "It is there", "check": check}]
    return call("submit_spec", spec="Make it.", criteria=criteria, files=["T-1.txt"], packages=packages)


def start(world, *planner):
    commit(world.product, {"requirements.txt": "a\n"})
    world.configure(product={"setup": INSTALL})
    world.model.planner = list(planner)
    world.line.add("Make it")
    world.line.tick()
    (request,) = world.line.inbox()
    return request


def with_files(world, files):
    commit(world.product, files)
    trees = world.line._trees()
    return trees, trees.mirror.fetch_base()


def test_a_specs_packages_take_one_approval_before_the_developer_is_paid(world):
    request = start(world, needing("b", version="1.2", check="test -f T-1.txt -a -f .deps/b==1.2"))
    assert (request.asks.kind, world.model.to("developer")) == ("dependency", [])
    assert "b 1.2, in requirements.txt" in request.asks.detail and "+b==1.2" in world.line.diff(request)
    world.settle(request.id)
    world.line.tick()
    (merge,) = world.line.inbox()
    assert (merge.id, len(world.model.to("planner")), merge.merge.evidence.unexpected) == ("R-2", 1, ["untested"])
    world.settle(merge.id)
    assert git(world.product, "show", "main:requirements.txt") == "a\nb==1.2"


def test_a_failed_install_and_a_rejection_go_back_to_the_planner(world):
    world.settle(start(world, needing("nosuch"), needing("b"), needing("b"), spec()).id)
    world.line.tick()
    world.settle("R-2", "rejected", "Write it yourself.")
    world.line.tick()
    failed, rejected, repeated = world.model.results("planner")
    assert "Not installed" in failed and "Write it yourself." in rejected and "Write it yourself." in repeated
    assert [file.path for file in world.line.inbox()[0].merge.evidence.files] == ["T-1.txt"]


def test_a_package_that_the_final_spec_drops_is_not_installed_for_the_checks(world):
    request = start(world, needing("b", check="test -f README.md"), spec("test -f T-1.txt -a ! -f .deps/b"))
    world.settle(request.id)
    world.line.tick()
    assert [file.path for file in world.line.inbox()[0].merge.evidence.files] == ["T-1.txt"]


# A manifest, the lock file beside it, and how the commands to lock and to add `p` at version 1 begin or end.
MANAGERS = [
    ("package.json", "yarn.lock", "# yarn lockfile v1", "yarn install --ignore-scripts", "--dev p@1"),
    ("package.json", "yarn.lock", "__metadata:", "yarn install --mode update-lockfile", "update-lockfile --dev p@1"),
    ("package.json", "package-lock.json", "", "npm install --package-lock-only", "--save-dev p@1"),
    ("package.json", "pnpm-lock.yaml", "", "pnpm install --lockfile-only", "--save-dev p@1"),
    ("pyproject.toml", "uv.lock", "", "uv lock", "uv add --no-sync --dev p==1"),
    ("pyproject.toml", "poetry.lock", "", "if poetry lock", "poetry add --lock --group dev p==1"),
    ("Cargo.toml", "Cargo.lock", "", "cargo fetch", "cargo add --dev p@1 && cargo fetch"),
    ("Gemfile", "Gemfile.lock", "", "bundle lock", "--group development p --version 1 && bundle lock"),
]


def test_commands_follow_the_nearest_lock_file(world):
    locks = {f"{number}/{row[1]}": row[2] for number, row in enumerate(MANAGERS)}
    manifests = [f"{number}/member/{row[0]}" for number, row in enumerate(MANAGERS)]
    trees, base = with_files(world, locks | dict.fromkeys(manifests, ""))
    mirror = trees.mirror
    for number, (*_, locking, adding) in enumerate(MANAGERS):
        edited = mirror.git.tree_with(base, {manifests[number]: mirror.git.store("edited")})
        assert lock_command(trees.config, trees.mirror, base, edited).startswith(f"(cd ./{number} && {locking}")
        command = plan_addition(
            trees.config, trees.mirror, base, [Package(manifests[number], "p", "1", dev=True)]
        ).command
        assert command.startswith(f"(cd ./{number}/member && ") and command.endswith(f"{adding})")


def test_go_and_composer_are_told_only_the_packages_that_changed(world):
    files = {"go.mod": "module m\nrequire a.io/old v1.0.0\n", "composer.json": '{"require": {"a/old": "1"}}'}
    trees, base = with_files(world, files | {"composer.lock": ""})
    required = {"a/old": "1", "a/new": "2", "$(reboot)": "1", "--evil/x": "1"}
    files = {
        "go.mod": files["go.mod"] + "require a.io/new v2.0.0\n",
        "composer.json": json.dumps({"require": required}),
    }
    composer, go = lock_command(trees.config, trees.mirror, base, with_files(world, files)[1]).split(" && ")
    assert composer.endswith("--with-dependencies a/new") and go == "go get a.io/new@v2.0.0"


def test_names_and_versions_from_a_model_stay_text(world):
    project = '[project]\nname = "x"  # ours\n[dependency-groups]\ndev = ["pytest"]\n'
    world.configure(product={"setup": "pip install -e . --group dev"})
    trees, base = with_files(world, {"package.json": "{}", "yarn.lock": "", "pyproject.toml": project})
    for name in ("a; touch x", "$(id)", "--registry=x", "user/repo", "../a", "a\nb", "git+ssh://host/a"):
        with pytest.raises(CannotAdd, match="not the name"):
            plan_addition(trees.config, trees.mirror, base, [Package("package.json", name)])
    for version in ("1; id", "file:../a", "`id`", "1\n--index-url x"):
        with pytest.raises(CannotAdd, match="not a version"):
            plan_addition(trees.config, trees.mirror, base, [Package("package.json", "a", version)])
    packages = [Package("package.json", "@a/b", ">=1 || <3"), Package("pyproject.toml", "c", ">=2", dev=True)]
    addition = plan_addition(trees.config, trees.mirror, base, packages)
    assert addition.command.endswith(" '@a/b@>=1 || <3'")
    assert addition.edited == {"pyproject.toml": project.replace('"pytest"', '"pytest", "c>=2"')}


class Registry(BaseHTTPRequestHandler):
    """An npm registry in which every package exists, at version 1.0.0."""

    def do_GET(self):
        name = self.path.strip("/").removesuffix(".tgz")
        manifest = {"name": name, "version": "1.0.0"}
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for path, text in {"package.json": json.dumps(manifest), "index.js": "module.exports = 1"}.items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        body = packed.getvalue()
        if not self.path.endswith(".tgz"):
            integrity = f"sha512-{base64.b64encode(hashlib.sha512(body).digest()).decode()}"
            dist = {"tarball": f"http://{self.headers['Host']}/{name}.tgz", "integrity": integrity}
            versions = {"1.0.0": {**manifest, "dist": dist}}
            body = json.dumps({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)


@pytest.mark.slow
@pytest.mark.parametrize("asks", [True, False])
def test_real_npm_installs_a_specs_package_and_locks_a_developers_with_one_approval_each(world, asks):
    need(shutil.which("npm"), "npm")
    manifest = {"name": "web", "version": "1.0.0"}
    lock = {**manifest, "lockfileVersion": 3, "packages": {"": manifest}}
    commit(world.product, {"web/package.json": json.dumps(manifest), "web/package-lock.json": json.dumps(lock)})
    both = json.dumps({**manifest, "dependencies": {"first": "^1.0.0", "second": "^1.0.0"}})
    uses = """test -f T-1.txt && cd web && node -e 'require("first"); require("second")'"""
    world.model.planner = [needing("first", "web/package.json", uses)]
    world.model.developer = [
        put("web/package.json", both),
        *([call("request", kind="dependency", reason="It needs a second one.")] if asks else []),
        WRITE,
        SUBMIT,
    ]
    with web_server(Registry) as address:
        settings = {"registry": address, "audit": "false", "fund": "false", "update_notifier": "false"}
        env = {f"npm_config_{name}": value for name, value in settings.items()}
        commit(world.product, {"web/.npmrc": f"registry={address}\n"})
        world.configure(product={"setup": "cd web && npm ci", "folder": "web", "env": env})
        world.line.add("Make it")
        for request in ("R-1", "R-2"):
            world.line.tick()
            assert world.settle(request).outcome == "done"
        world.line.tick()
        assert world.settle("R-3").asks.kind == "merge"
    locked = json.loads(git(world.product, "show", "main:web/package-lock.json"))["packages"]
    assert sorted(locked) == ["", "node_modules/first", "node_modules/second"]


def test_an_update_edits_the_manifest_as_little_as_its_manager_can(world):
    yarn = 'web@^1.0.0:\n  version "1.0.0"\n'
    npm = json.dumps({"packages": {f"node_modules/{name}": {"version": "1.0.0"} for name in ("web", "util")}})
    files = {"a/package.json": '{"dependencies": {"web": "^1.0.0"}}', "a/yarn.lock": yarn}
    files |= {"b/package.json": '{"dependencies": {"web": "1.0.0"}}', "b/package-lock.json": npm}
    requirements = "Web_App[fast]==1.0 ; os_name == 'posix'  # why\r\nweb-app-extra==1.0\r\n"
    trees, base = with_files(world, files | {"requirements.txt": requirements})

    def planned(*package, **more):
        return plan_addition(trees.config, trees.mirror, base, [Package(*package, **more)])

    assert planned("a/package.json", "web", "1.1.0").command.endswith(" 'web@^1.1.0')")
    assert planned("b/package.json", "web", "1.1.0").command.endswith(" --save-exact web@1.1.0)")
    assert "npm update" in planned("b/package.json", "util", indirect=True).command
    assert "npm install" in planned("b/package.json", "util").command
    edited = planned("requirements.txt", "web-app", "1.1").edited
    assert edited == {"requirements.txt": requirements.replace("1.0", "1.1", 1)}
    with pytest.raises(CannotAdd, match="give a version"):
        planned("requirements.txt", "web-app")
