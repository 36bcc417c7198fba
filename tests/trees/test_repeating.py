"""Set-up is repeated when anything that it read changes, and offline for code that is not approved."""

import io
import zipfile
from http.server import BaseHTTPRequestHandler

import pytest

from shiftline.agents.tools.tree import AgentTree
from shiftline.config import Config
from shiftline.sandbox.base import Command
from shiftline.secrets import Secrets
from shiftline.shell.parsing import from_step, with_markers
from shiftline.trees.clean import clean_tree
from shiftline.trees.inputs import inputs_of_run
from shiftline.trees.installing import NeedsNetwork
from shiftline.trees.making import Trees
from shiftline.trees.workspace import open_workspace
from world import commit, web_server, write

LIBRARY = {"libs/core/price.py": "old\n", "libs/core/gone.py": "old\n", "app.py": "old\n", "requirements.txt": "a\n"}
INSTALL = "mkdir deps && date +%N >deps/id && cp -r libs/core deps/core"
# A build backend, which pip must download.
BACKEND = """
import zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/core-1-py3-none-any.whl", "w") as wheel:
        wheel.write("core.py")
        wheel.writestr("core-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: core\\nVersion: 1\\n")
        wheel.writestr("core-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("core-1.dist-info/RECORD", "")
    return "core-1-py3-none-any.whl"
"""


class Product:
    def __init__(self, folder, setup, files=LIBRARY, sandbox="auto", **product):
        self.folder = folder / "product"
        commit(self.folder, files)
        self.settings = {
            "product": {"repo": str(self.folder), "setup": setup, **product},
            "boundary": {"sandbox": sandbox},
            "checks": {"tests": "true"},
            "models": {"default": {"name": "openai/scripted"}},
        }
        self.trees = self.configured()
        self.base = self.trees.mirror.fetch_base()

    def configured(self, **tables):
        settings = {name: self.settings.get(name, {}) | tables.get(name, {}) for name in {*self.settings, *tables}}
        return Trees(Config.model_validate(settings), self.folder / "vault", self.folder.parent / "line", Secrets())

    def change(self, files, parent=None):
        mirror, parent = self.trees.mirror, parent or self.base
        blobs = {path: text and mirror.git.store(text) for path, text in files.items()}
        return mirror.commit(mirror.git.tree_with(parent, blobs), [parent], "Work")

    def merge(self, files):
        commit(self.folder, files)
        self.base = self.trees.mirror.fetch_base()

    def output(self, script, tree=None, setup=None):
        with clean_tree(self.trees, tree or self.base, setup or self.base) as checkout:
            if checkout.generated and not checkout.generated.result.ok:
                return f"failed: {checkout.generated.result.output}"
            return self.trees.sandbox.run(checkout, Command(script)).output.strip()


@pytest.fixture(autouse=True)
def in_a_sandbox_with_a_secret(sandboxed, monkeypatch):
    monkeypatch.setenv("REGISTRY_LOGIN", "made-up-login")


@pytest.mark.parametrize("sandbox", ["auto", "none"])
def test_a_tree_gets_its_own_version_of_a_package_that_set_up_copies(tmp_path, sandbox):
    product = Product(tmp_path, INSTALL, sandbox=sandbox)
    head = product.change({"libs/core/price.py": "new\n", "libs/core/gone.py": None})
    assert product.output("ls deps/core; cat deps/core/*", head) == "price.py\nnew"
    assert product.output("cat deps/core/more/tax.py", product.change({"libs/core/more/tax.py": "added"})) == "added"
    assert product.output("cat deps/core/*") == "old\nold"


def in_workspace(product):
    """Runs a developer's command after writing some files. Returns the line's note, and what the command printed."""
    workspace = open_workspace(product.trees, "T-1", product.base, product.base, lambda: False)
    tree = AgentTree(product.trees, workspace.tree, product.base, setup=product.base)

    def run(script, files={}):  # noqa: B006
        write(workspace.tree.repo, files)
        place, note = tree.for_commands(None)
        return note, product.trees.sandbox.run(place, Command(script)).output.split()

    return workspace, run


def test_the_developer_s_commands_get_its_own_version_of_a_package_that_set_up_copies(tmp_path):
    product = Product(tmp_path, f"{INSTALL} && ! grep -r broken deps/core && echo spoilt >app.py")
    workspace, run = in_workspace(product)
    first = run("cat deps/id")[1]
    assert run("rm libs/core/gone.py; cat deps/id", {"notes.txt": "new"}) == ("", first)
    note, output = run("ls deps/core; cat deps/core/* deps/id app.py", {"libs/core/price.py": "new\n"})
    assert "was repeated" in note and output == ["price.py", "new", *first, "old"]
    assert run("true")[0] == ""
    for word in ("one", "two"):
        assert run("cat deps/core/more/tax.py", {"libs/core/more/tax.py": word})[1] == [word]
    changed = {change.path for change in product.trees.mirror.changes(product.base, workspace.propose("Work"))}
    assert changed == {"notes.txt", "libs/core/gone.py", "libs/core/price.py", "libs/core/more/tax.py"}

    note, output = run("cat deps/core/price.py", {"libs/core/price.py": "broken\n"})
    assert "price.py:broken" in note and output == ["new"] and run("true")[0] == note
    run("git reset -q --hard")
    assert run("ls deps/core; cat deps/core/price.py")[1] == ["gone.py", "price.py", "old"]


def test_without_a_sandbox_the_developer_is_told_that_the_copy_is_old(tmp_path):
    _, run = in_workspace(Product(tmp_path, INSTALL, sandbox="none"))
    assert run("true")[0] == ""
    assert "older than your edits" in run("true", {"libs/core/price.py": "newer\n"})[0]


def test_only_the_steps_that_a_change_affects_are_repeated_and_a_merge_makes_a_new_snapshot(tmp_path):
    product = Product(tmp_path, INSTALL)
    first = product.output("cat deps/id")
    assert product.output("cat deps/id", product.change({"libs/core/price.py": "new\n"})) == first
    product.merge({"app.py": "new\n", "other.py": "new\n"})
    assert product.output("cat deps/id") == first
    product.merge({"libs/core/price.py": "merged\n"})
    assert product.output("cat deps/core/price.py") == "merged" and product.output("cat deps/id") != first


def test_a_step_that_removed_an_earlier_ones_files_is_repeated_with_that_one(tmp_path):
    product = Product(tmp_path, "echo head >part && cat part app.py >built && mv part used")
    assert product.output("cat built", product.change({"app.py": "new\n"})) == "head\nnew"


def test_a_step_that_takes_its_files_from_git_is_repeated(tmp_path):
    product = Product(tmp_path, "mkdir deps && git archive HEAD libs | tar -xC deps")
    assert product.output("cat deps/libs/core/price.py", product.change({"libs/core/price.py": "new"})) == "new"


def test_unapproved_code_has_no_network_or_secret_and_its_own_failure_is_a_failure(tmp_path):
    with web_server(BaseHTTPRequestHandler) as address:
        port = address.split(":")[2]
        probe = f'echo "[$REGISTRY_LOGIN]" | wc -c; (: >/dev/tcp/127.0.0.1/{port}) 2>&- && echo online; true'
        files = {"tool.sh": probe}
        product = Product(tmp_path, "bash tool.sh >seen && date >>seen.log", files, setup_secrets=["REGISTRY_LOGIN"])
        assert product.output("cat seen") == "16\nonline"
        assert product.output("cat seen", product.change({"tool.sh": f"{probe}\n# edited"})) == "3"
    assert product.output("true", product.change({"tool.sh": "echo broken >&2; false"})) == "failed: broken\n"


def test_a_step_that_cannot_run_offline_is_not_blamed_on_the_change(tmp_path):
    with web_server(BaseHTTPRequestHandler) as address:
        script = f"set -e; (: >/dev/tcp/127.0.0.1/{address.split(':')[2]}) 2>&-; cp app.py built"
        product = Product(tmp_path, "bash install.sh", {**LIBRARY, "install.sh": script})
        with pytest.raises(NeedsNetwork) as raised:
            product.output("true", product.change({"app.py": "new\n"}))
    assert raised.value.paths == ["app.py"]


def test_before_has_the_bases_packages_and_after_the_approved_ones(tmp_path):
    product = Product(tmp_path, "cp requirements.txt installed && date +%N >>installed.at")
    approved = product.change({"requirements.txt": "a==2\n"})
    with_tests = product.change({"test_a.py": "new\n"})
    head = product.change({"requirements.txt": "a==2\n", "app.py": "new\n"})
    assert product.output("cat installed*", with_tests, approved) == product.output("cat installed*")
    assert product.output("cat installed*", head, approved) == product.output("cat installed*", approved, approved)
    assert product.output("cat installed", head, approved) == "a==2"


def test_every_input_is_part_of_the_key(tmp_path):
    product = Product(tmp_path, INSTALL)
    base = product.base
    edits = [
        {},
        {"product": {"env": {"MODE": "strict"}}},
        {"product": {"ci": False}},
        {"product": {"setup": "true"}},
        {"product": {"generate": "true"}},
        {"services": {"db": {"start": "true"}}},
        {"boundary": {"path": ["/opt/tools"]}},
        {"boundary": {"command_seconds": 5}},
    ]
    keys = [inputs_in(product.configured(**edit), base, base, "check").key for edit in edits]
    keys.append(inputs_in(product.trees, base, base, "another check").key)
    keys.append(inputs_in(product.trees, product.change({"app.py": "new\n"}), base, "check").key)
    assert len(set(keys)) == len(keys)
    same = product.configured(product={"merge": "squash"})
    assert inputs_in(same, product.change({}), base, "check").key == keys[0]


def test_a_script_is_marked_and_cut_at_its_steps():
    script = "export A=1 && cd 'a b' && x >out; y || z"
    assert with_markers(script, "m") == "m 0\nexport A=1 && m 1 && cd 'a b' && m 2 && x >out; m 3 && y || z"
    assert from_step(script, 3) == "export A=1\ncd 'a b'\ny || z"
    assert with_markers("x; test $? = 1", "m") == "m 0\nx; test $? = 1"


class Index(BaseHTTPRequestHandler):
    """A package index with one wheel, the build backend."""

    WHEEL = "backend-1-py3-none-any.whl"

    def do_GET(self):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as wheel:
            wheel.writestr("backend.py", BACKEND)
            wheel.writestr("backend-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: backend\nVersion: 1\n")
            wheel.writestr("backend-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr("backend-1.dist-info/RECORD", "")
        is_wheel = self.path.endswith(".whl")
        self.send_response(200 if is_wheel or self.path == "/backend/" else 404)
        self.send_header("Content-Type", "application/zip" if is_wheel else "text/html")
        self.end_headers()
        self.wfile.write(packed.getvalue() if is_wheel else f'<a href="/{self.WHEEL}">{self.WHEEL}</a>'.encode())


@pytest.mark.slow
def test_pip_builds_a_local_package_again_from_what_it_downloaded_for_the_base(tmp_path):
    project = '[build-system]\nrequires = [%s]\nbuild-backend = "backend"\n'
    files = {
        "requirements.txt": "./libs/core\n",
        "libs/core/pyproject.toml": project % '"backend"',
        "libs/core/core.py": "PRICE = 1\n",
    }
    with web_server(Index) as address:
        setup = "python3 -m venv .venv && .venv/bin/pip install -q -r requirements.txt"
        product = Product(tmp_path, setup, files, env={"PIP_INDEX_URL": address, "PIP_DISABLE_PIP_VERSION_CHECK": "1"})
        price = ".venv/bin/python -c 'import core; print(core.PRICE)'"
        assert product.output(price, product.change({"libs/core/core.py": "PRICE = 2\n"})) == "2"
        with pytest.raises(NeedsNetwork):
            product.output(price, product.change({"libs/core/pyproject.toml": project % '"backend", "more"'}))


@pytest.mark.parametrize(
    ("setup", "files", "changed"),
    [
        ("tar c libs | tar x -C deps", {"libs/__init__.py": "", "libs/a.py": "a"}, "libs/__init__.py"),
        ("tar c --exclude='test_*' libs | tar x -C deps", {"libs/test_a.py": "a", "libs/a.py": "a"}, "libs/b.py"),
        ("cp -r libs deps", {"libs/mail/notice.txt": "old"}, "libs/mail/notice.txt"),
        ("if [ -f local.cfg ]; then cp local.cfg deps; fi", LIBRARY, "local.cfg"),
    ],
)
def test_a_file_counts_if_set_up_takes_it_unopened_or_would_take_it(tmp_path, setup, files, changed):
    product = Product(tmp_path, f"mkdir deps && {setup}", files)
    assert product.output(f"cat deps/{changed}", product.change({changed: "new"})) == "new"


def test_a_link_that_set_up_read_through_counts(tmp_path):
    product = Product(tmp_path, "cp conf/a* built", {"conf/one": "one", "conf/two": "two"})
    for target in ("one", "two"):
        (product.folder / "conf/active").unlink(missing_ok=True)
        (product.folder / "conf/active").symlink_to(target)
        product.merge({})
        assert product.output("cat built") == target


def test_a_step_that_adds_to_an_earlier_steps_file_starts_from_that_step(tmp_path):
    setup = "date +%N >packages && cat schema >db && cat seed >>db"
    product = Product(tmp_path, setup, {"schema": "table\n", "seed": "old row\n"})
    changed = product.change({"seed": "new row\n"})
    assert product.output("cat db packages", changed) == f"table\nnew row\n{product.output('cat packages')}"


def inputs_in(trees, *arguments):
    return inputs_of_run(trees.mirror, trees.sandbox, *arguments)


def test_only_a_command_without_the_network_is_told_not_to_retry_and_each_has_a_shell(tmp_path):
    show = 'echo "[$npm_config_fetch_retries]"'
    assert Product(tmp_path, f"{show} >seen").output(f"cat seen; printenv SHELL >/dev/null && {show}") == "[]\n[0]"
