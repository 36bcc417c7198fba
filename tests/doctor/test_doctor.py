"""`doctor` on set-up and checks: counts, progress and remedies, with what `init` proposed."""

import os
import shutil
import subprocess
import tomllib

import pytest

from shiftline.checks.counting import count_tests
from shiftline.config import Config
from shiftline.discovery.init import create_vault
from shiftline.discovery.propose import propose
from shiftline.doctor.progress import listening
from shiftline.doctor.remedies import FailedCommand, explained
from shiftline.line import Line
from terminal import terminal
from world import SHIFTLINE, commit, need, processes, until, write


def examine(line):
    """The findings on set-up and checks, without waiting for the model's."""
    found = {}
    for diagnosis in line.doctor():
        if diagnosis.name == "cache":
            break
        found.setdefault(diagnosis.name, diagnosis)
        if diagnosis.state == "warning":
            found[f"{diagnosis.name} warning"] = diagnosis
    return found


def examine_new(world, files):
    """Make a vault for a new product from the proposal alone, and try it."""
    commit(world.folder / "app", files)
    proposal = propose(str(world.folder / "app"))
    proposal.model = "openai/scripted"
    proposal.api_base = world.address
    create_vault(world.folder / "new", proposal)
    line = Line(world.folder / "new")
    try:
        return examine(line)
    finally:
        line.close()


@pytest.mark.parametrize(
    ("output", "number"),
    [
        ("==== 1 failed, 12 passed, 3 skipped in 0.52s ====", 13),
        ("2 failed, 43 passed, 4 warnings, 15 errors in 9.10s", 60),
        ("2 failed in 0.10s", 2),
        ("1 error in 0.10s", None),
        (".F.sE [100%]", 4),
        ("Ran 7 tests in 0.003s\n\nFAILED (failures=1, skipped=2)", 5),
        ("Tests:       2 failed, 1 skipped, 8 passed, 11 total", 10),
        ("      Tests  1 failed | 31 passed (32)", 32),
        ("  14 passing (9ms)\n  2 failing", 16),
        ("# tests 4\n# pass 3\n# fail 1", 4),
        ("test result: FAILED. 5 passed; 1 failed", 6),
        ("...s. [ 71%]\n..    [100%]", 6),
        ("3 skipped in 0.01s", 0),
        ("no tests ran in 0.01s", 0),
        ("Ran 7 tests in 0.003s\n\nOK (skipped=2)", 5),
        ("Ran 0 tests in 0.000s\n\nOK", 0),
        (" Test Files  2 passed (2)\n      Tests  \x1b[32m31 passed\x1b[39m | 1 skipped (32)", 31),
        ("Test Suites: 2 passed, 2 total\nTests:       1 skipped, 8 passed, 9 total", 8),
        ("a test:       Tests  2 passed (2)\nb test:       Tests  3 passed (3)", 5),
        ("No test files found, exiting with code 0", 0),
        ("  14 passing (9ms)", 14),
        ("  21 tests passed", 21),
        ("  1 failed\n    [chromium] a.spec.ts:2:1\n  15 passed (4.6m)", 16),
        ("# tests 4\n# pass 4\n# fail 0", 4),
        ("test result: ok. 0 passed; 0 failed\ntest result: ok. 6 passed; 0 failed", 6),
        ("test result: ok. 0 passed; 0 failed", 0),
        ("?   \tm/a\t[no test files]\nok  \tm/b\t0.01s", 1),
        ("?   \tm/a\t[no test files]", 0),
        (
            "[INFO] Tests run: 4, Failures: 0, Errors: 0, Skipped: 0, Time elapsed: 0.1 s\n"
            "[INFO] Tests run: 9, Failures: 0, Errors: 0, Skipped: 1",
            8,
        ),
        ('<testsuite name="A" tests="3" skipped="1" failures="0">', 2),
        ("5 examples, 0 failures, 1 pending", 4),
        ("6 runs, 9 assertions, 0 failures, 0 errors, 0 skips", 6),
        ("OK (11 tests, 20 assertions)", 11),
        ("No tests executed!", 0),
        ("All checks passed!", None),
    ],
)
def test_tests_are_counted_from_each_runners_summary(output, number):
    count = count_tests(output)
    assert (count.number if count else None) == number


def test_a_failure_shows_its_cause_though_a_long_table_follows():
    config = Config.model_validate(
        {"product": {"repo": "."}, "checks": {"tests": "make test"}, "models": {"default": {"name": "openai/none"}}}
    )
    cause = ["✔ reports an error politely", "✖ lists users", *["  Error: no table users"] * 2]
    output = "\n".join([*cause, *(f"file{number}.ts | 100" for number in range(30))])
    said = explained(FailedCommand(config, "make test", output, [])).splitlines()
    assert said[:4] == ["✖ lists users", "Error: no table users", "…", "file18.ts | 100"]


def test_a_check_that_runs_no_test_is_not_green_and_one_that_rewrites_files_is_named(world):
    commit(world.product, {"some/test_a.py": "import unittest\nclass A(unittest.TestCase):\n  def test_a(self): 1"})
    unittest = "/usr/bin/python3 -m unittest discover -s"
    world.configure(checks={"some": f"{unittest} some", "none": f"{unittest} tests", "tidy": "echo >>calc.sh"})
    found = examine(world.line)
    assert (found["check some"].state, found["check some"].tests) == ("ok", 1)
    assert found["check some"].text.endswith("; 1 test ran")
    assert (found["check none"].state, found["check none"].tests) == ("failed", 0)
    assert "does not say how many" in found["check tests"].text
    assert "rewrites committed files" in found["check tidy warning"].text


def test_a_failed_set_up_or_generator_is_reported_in_place_of_the_checks(world):
    world.configure(product={"generate": "no-such-generator"})
    found = examine(world.line)
    assert "product.generate" in found["generate"].text and "check tests" not in found
    world.configure(product={"setup": "echo npm error code E401; false"})
    found = examine(world.line)
    assert "product.setup_secrets" in found["set-up"].detail and "generate" not in found


def test_each_step_is_announced_before_it_runs(world):
    world.configure(product={"setup": "touch installed"})
    events = []
    with listening(events.append):
        for diagnosis in world.line.doctor():
            events.append(f"{diagnosis.name} is {diagnosis.state}")
            if diagnosis.name == "check tests":
                break
    assert [event for event in events if not event.startswith("trees")][-4:] == [
        "set-up: touch installed",
        "set-up is ok",
        "check tests: sh tests/run.sh",
        "check tests is ok",
    ]


@pytest.mark.parametrize("options", [[], ["--unattended"]], ids=["attended", "unattended"])
def test_a_check_that_does_not_end_is_shown_with_its_time_and_ended_by_ctrl_c(world, options):
    check = f"sleep 600.{os.getpid()}"
    world.configure(checks={"tests": check})
    with terminal(SHIFTLINE, "doctor", *options, "--vault", world.vault) as tty:
        tty.shows("1 s  check tests: sleep 600")
        until(lambda: processes(check))
        tty.press("C-c")
        until(lambda: not processes(check), 20)


def test_a_lint_check_that_fails_on_the_base_is_dropped_by_the_command_that_doctor_gives(world):
    world.configure(checks={"lint": "false"})
    config = world.vault / "shiftline.toml"
    config.write_text(f"# Mine\n{config.read_text()}")
    before = config.read_text()
    command = examine(world.line)["check lint"].detail.rpartition("run: shiftline ")[2]
    assert "Did you mean `lint`?" in world.cli("doctor", "--drop-check", "lnt", code=1)
    assert "at least one check" in world.cli("doctor", "--drop-check", "lint", "--drop-check", "tests", code=1)
    assert "✗" not in world.view(*command.split())
    assert config.read_text() == before.replace('lint = "false"\n', "")


def test_an_ignored_env_file_is_made_from_its_example(world):
    files = {".gitignore": ".env\n", ".env.example": "A=1\n", "Makefile": "test:\n\t. ./.env && test $$A = 1\n"}
    found = examine_new(world, files)
    assert (found["set-up"].text, found["check tests"].state) == ("cp .env.example .env", "ok")

    commit(world.product, files)
    world.configure(checks={"tests": "make test", "lint": "true"})
    remedy = examine(world.line)["check tests"].detail
    assert "--drop-check" not in remedy
    assert "Add `cp .env.example .env` to product.setup" in remedy and "readable" not in remedy


def test_yarn_works_as_a_link_into_a_global_prefix(world, sandboxed, tmp_path, monkeypatch):
    need(shutil.which("node"), "Node.js")
    prefix = tmp_path / "npm-global"
    yarn = prefix / "lib/node_modules/yarn"
    write(
        yarn, {"bin/yarn.js": "#!/usr/bin/env node\nrequire('../lib/cli');", "lib/cli.js": "console.log('2 passing')"}
    )
    (yarn / "bin/yarn.js").chmod(0o755)
    (prefix / "bin").mkdir()
    (prefix / "bin/yarn").symlink_to("../lib/node_modules/yarn/bin/yarn.js")
    monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")
    found = examine_new(world, {"package.json": '{"scripts": {"test": "mocha"}}', "yarn.lock": ""})
    assert (found["set-up"].state, found["check tests"].tests) == ("ok", 2)

    # A config that shows only the link gets the settings that make it work.
    world.configure(
        checks={"tests": "yarn test"}, boundary={"readable": [f"{prefix}/bin/yarn"], "path": [f"{prefix}/bin"]}
    )
    remedy = examine(world.line)["check tests"].detail.partition("Under [boundary], set:\n")[2]
    world.configure(boundary=tomllib.loads(remedy))
    assert examine(world.line)["check tests"].tests == 2


def test_every_member_of_a_cargo_workspace_is_tested(world, sandboxed):
    need(shutil.which("cargo") and not subprocess.run(["cargo", "-V"], capture_output=True).returncode, "Cargo")
    manifest = '[package]\nname = "{}"\nversion = "0.1.0"\n[lib]\ndoctest = false\n'
    files = {
        "Cargo.toml": manifest.format("outer") + '[workspace]\nmembers = ["inner"]\n',
        "src/lib.rs": "#[test] fn one() {}",
        "inner/Cargo.toml": manifest.format("inner"),
        "inner/src/lib.rs": "#[test] fn two() {}\n#[test] fn three() {}",
    }
    assert examine_new(world, files)["check tests"].tests == 3


@pytest.mark.parametrize(
    ("output", "circumstances", "remedy"),
    [
        ("sh: 1: no-such-tool: not found", {}, "`no-such-tool` is not on your PATH either"),
        ("bash: line 1: .venv/bin/ruff: No such file or directory", {}, "make product.setup create it"),
        ("ModuleNotFoundError: No module named 'yaml'", {}, "Make product.setup install it"),
        ("Error: getaddrinfo EAI_AGAIN example.invalid", {}, "Checks have no network"),
        ("Error: getaddrinfo EAI_AGAIN example.invalid", {"is_setup": True}, "proxy and package-mirror settings"),
        ("npm error code E401", {"is_setup": True}, "product.setup_secrets"),
        ("connect ECONNREFUSED 127.0.0.1:6379", {}, "[services]"),
        (" DEV  v3.1.0 /workspace", {"timed_out": True}, "runs the tests once"),
        ("compiling", {"timed_out": True, "is_setup": True}, "`setup_seconds`"),
        ("AssertionError: user not found\nFileNotFoundError: No such file: 'data.csv'", {}, ""),
    ],
)
def test_the_remedy_fits_the_failure(output, circumstances, remedy):
    config = Config(product={"repo": "app"}, checks={"tests": "make test"}, models={"default": {"name": "openai/a"}})
    said = explained(FailedCommand(config, "make test", output, [], **circumstances)).removeprefix(output.strip())
    assert remedy in said and bool(said) == bool(remedy)
