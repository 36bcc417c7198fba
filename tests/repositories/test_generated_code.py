import json
import shutil

import pytest

from shiftline.shell.parsing import steps
from world import SUBMIT, commit, git, need, put, run

# One file of the client for each word of the schema. The product uses `name`.
PRODUCT = {
    "schema.txt": "name\n",
    "gen.sh": 'set -e; mkdir -p client; for field in $(cat schema.txt); do echo "$field" >client/$field; done\n',
    ".gitignore": "client/\nnode_modules/\npackage-lock.json\n",
}


@pytest.fixture
def product(world):
    commit(world.product, PRODUCT)
    world.configure(checks={"tests": "cat client/name"}, budget={"attempts": 1})


def assert_a_stale_client_is_red_and_a_fresh_one_merges(world):
    red = world.build(put("schema.txt", "title\n"), SUBMIT)
    assert red.asks.kind == "failure" and "client/name: No such file" in red.asks.detail
    green = world.build(put("schema.txt", "name\nage\n"), SUBMIT, body="## Criteria\n- [ ] Age: `test -f client/age`")
    assert [file.path for file in green.merge.evidence.files] == ["schema.txt"]
    world.approve(green.id)
    assert git(world.product, "show", "main:schema.txt") == "name\nage"
    return green


@pytest.mark.parametrize("setup", ["", "sh gen.sh"])
def test_generate_rebuilds_the_code_for_each_change(world, model, product, setup):
    world.configure(product={"setup": setup, "generate": "sh gen.sh"})
    green = assert_a_stale_client_is_red_and_a_fresh_one_merges(world)
    assert [check.name for check in green.merge.evidence.checks][:2] == ["generate", "tests"]
    assert "rebuild it with: sh gen.sh" in model.to("developer")[0].goal


def test_a_step_of_set_up_that_generates_is_found_and_repeated(world, product, sandboxed, diagnose):
    world.configure(product={"setup": "mkdir deps && date +%N >deps/id && sh gen.sh"})
    (found,) = diagnose("generated code")
    assert found == ("ok", "set-up makes client/name, so `sh gen.sh` runs again in each tree, offline")
    assert_a_stale_client_is_red_and_a_fresh_one_merges(world)


def test_so_is_a_postinstall_script(world, product, sandboxed):
    need(shutil.which("npm"), "npm")
    commit(world.product, {"package.json": json.dumps({"scripts": {"postinstall": "sh gen.sh"}})})
    quiet = {"npm_config_update_notifier": "false", "npm_config_offline": "true"}
    world.configure(product={"setup": "npm install --offline --no-audit", "env": quiet})
    red = world.build(put("schema.txt", "title\n"), SUBMIT)
    assert "client/name: No such file" in red.asks.detail


def test_generate_has_no_network_or_secret_and_its_failure_is_a_failed_check(world, model, product, sandboxed):
    port = world.address.split(":")[2].split("/")[0]
    world.keys(REGISTRY_LOGIN="made-up-login")
    generate = f'test -z "$REGISTRY_LOGIN" && ! (: >/dev/tcp/127.0.0.1/{port}) && sh gen.sh'
    world.configure(product={"setup": "true", "setup_secrets": ["REGISTRY_LOGIN"], "generate": generate})
    request = world.build(run("cat client/name; echo no/such >schema.txt"), SUBMIT)
    assert model.results()[0] == "name\n[exit 0]"
    assert "check `generate` failed" in request.asks.title and "client/no/such" in request.asks.detail


def test_a_script_is_split_into_its_steps_as_written():
    script = "cd 'a && b' && x | y >out && (p || q); z >last # why\nw || true"
    assert steps(script) == ["cd 'a && b'", "x | y >out", "(p || q)", "z >last", "w || true"]
