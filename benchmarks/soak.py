"""Takes two vaults' tickets into one repository on a real Gitea, with every kind of trouble; then audits the result.

    python benchmarks/soak.py [--tickets 10] [--kills 300] [--seed 1] [--merge merge|squash] [--no-rule] [--protect]
    python benchmarks/soak.py --audit FOLDER

The vault `shop` has `--tickets` tickets, with conflicts, stacks, questions and rejections. The vault `desk` earns a
rule, loses it and earns it again, which takes about 55. With `--no-rule` it does what `shop` does. Meanwhile both
engines are killed, their provider fails, their disk fills, their configs are edited, and main gets outside commits.

It needs `make tools`, and Linux user namespaces, which give it a small disk to fill and a process table of its own.
The seed fixes the tickets and the decisions. What an engine is doing when it is killed is up to chance.
"""

import argparse
import os
import pickle
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from shiftline.demo.server import serve
from shiftline.discovery.init import create_vault
from shiftline.discovery.propose import Proposal
from shiftline.errors import ShiftlineError
from shiftline.line import Line
from soak_audit import Run, audit
from soak_cast import PRICE, PRODUCT, Provider
from soak_forge import DESK, OWNER, REPO, ROOT, VAULTS, Forge, forge_in, git
from soak_operator import Operator, RuleEarner
from soak_trouble import FORGE_WRITE, MODEL_CALL, Disk, Trouble

DISK_MEGABYTES = 400
TICKETS_A_FULL_DISK = 12
STEP_SECONDS = 0.5
# These are counted in steps, so that a machine that sleeps does not end the run.
STUCK_SECONDS = 600


def start_product(folder: Path, forge: Forge, protect: bool) -> None:
    git(folder, "init", "-q", "-b", "main", "checkout")
    checkout = folder / "checkout"
    for name, text in PRODUCT.items():
        (checkout / name).write_text(text)
    git(checkout, "add", ".")
    git(checkout, "commit", "-qm", "Start")
    git(checkout, "remote", "add", "origin", forge.url_for(OWNER))
    git(checkout, "push", "-q", "origin", "main")
    if protect:
        forge.gitea.call(
            "POST", "branch_protections", rule_name="main", enable_push=True, block_on_outdated_branch=True
        )


def start_vault(vault: Path, forge: Forge, model: str, relay: str, merge: str) -> Line:
    checks = {"tests": "sh check.sh 0"}
    create_vault(vault, Proposal(forge.url_for(vault.name), "main", checks=checks, model="openai/x", api_base=model))
    config = vault / "shiftline.toml"
    priced = f"[models.default]\nprice = {{ input = {PRICE[0]}, output = {PRICE[1]} }}"
    text = config.read_text().replace("[models.default]", priced).replace("[product]", f'[product]\nmerge = "{merge}"')
    tables = [
        "[clock]\nparallel = 3\nmax_waiting = 12\nkeep_awake = false",
        "[budget]\nday_usd = 1000",
        f'[forge]\nkind = "gitea"\nurl = "{relay}"\nrepo = "{REPO}"\npoll_seconds = 20',
        '[live]\nstaging = "true"',
    ]
    config.write_text("\n\n".join([text, *tables]) + "\n")
    git(vault, "commit", "-qam", "Configure")
    line = Line(vault, shares_process=True)
    keys = vault / ".shiftline/env"
    keys.touch(0o600)
    keys.write_text(f"FORGE_TOKEN={forge.token_for(vault.name)}\n")
    return line


def soak(folder: Path, options: argparse.Namespace) -> Run:
    sizes = dict.fromkeys(VAULTS, options.tickets) | ({} if options.no_rule else {DESK: RuleEarner.TICKETS})
    operators, troubles = dict[str, Operator](), dict[str, Trouble]()

    def moment(name: str, what: str) -> None:
        troubles[name].moment(what)

    with ExitStack() as stack:
        forge = stack.enter_context(forge_in(folder))
        start_product(folder, forge, options.protect)
        for name in VAULTS:
            provider = Provider(folder, name, options.seed)
            provider.on_call = partial(moment, name, MODEL_CALL)
            model = stack.enter_context(serve(provider))
            relay = stack.enter_context(forge.relay(name, partial(moment, name, FORGE_WRITE)))
            line = start_vault(folder / "disk" / name, forge, model, relay, options.merge)
            role = RuleEarner if name == DESK and not options.no_rule else Operator
            operators[name] = role(folder, name, line, provider, options.seed, sizes[name])
            kills = (options.kills + (name == DESK)) // 2
            troubles[name] = Trouble(folder, name, line, options.seed, kills)
            troubles[name].begin()
        disk = Disk(folder, options.seed, max(1, sum(sizes.values()) // TICKETS_A_FULL_DISK))
        work(operators, troubles, disk)
        for name, operator in operators.items():
            troubles[name].end()
            operator.line.close()
            operator.record.seen += operator.provider.faults
            operator.record.kills, operator.record.exits = troubles[name].kills, troubles[name].exits
        pulls = forge.pulls()
    records = {name: operator.record for name, operator in operators.items()}
    return Run(records, pulls, forge.writes, processes_left(), options.kills, disk.fills, not options.no_rule)


def work(operators: dict[str, Operator], troubles: dict[str, Trouble], disk: Disk) -> None:
    """Returns when all the work and the trouble are over, or when nothing has merged for too long."""
    started, merged, waited = time.monotonic(), 0, 0.0
    total = sum(operator.tickets for operator in operators.values())
    while waited < STUCK_SECONDS:
        time.sleep(STEP_SECONDS)
        disk.step(merged / total)
        for name, operator in operators.items():
            try:
                operator.step()
            except (OSError, sqlite3.OperationalError, ShiftlineError, subprocess.CalledProcessError) as error:
                operator.record.seen[f"the operator had to try again: {type(error).__name__}"] += 1
            # Kills fall due a little ahead of the merges, so that the last still find work to cut off.
            troubles[name].share_done = (operator.done + 1) / (0.85 * operator.tickets)
            troubles[name].is_idle = operator.is_over
            if disk.empty_at or operator.mend_at:
                troubles[name].excused_until = time.monotonic() + 2 * STEP_SECONDS
        waited += STEP_SECONDS
        if (now := sum(operator.done for operator in operators.values())) != merged:
            merged, waited = now, 0
            kills = sum((trouble.kills for trouble in troubles.values()), Counter[str]()).total()
            print(f"{merged} merged, {kills} kills, {time.monotonic() - started:.0f} s", file=sys.stderr)
        is_calm = not (disk.due or disk.empty_at or any(trouble.kills_left for trouble in troubles.values()))
        if is_calm and all(operator.is_over for operator in operators.values()):
            return


def processes_left() -> list[str]:
    """The soak has its own process table, so anything but itself and process 1 is the line's."""
    time.sleep(3)
    left = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(entry.name) not in (1, os.getpid()):
                left.append((entry / "cmdline").read_text())
    return left


def inside(folder: Path, options: argparse.Namespace) -> bool:
    os.environ["PATH"] += f":{ROOT}/.tools/gitea/bin"
    started = time.monotonic()
    try:
        (folder / "run.pickle").write_bytes(pickle.dumps(soak(folder, options)))
        used = sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        print(f"seed {options.seed}, {time.monotonic() - started:.0f} s, over {used:.0f} s of processor time")
        return all_hold(folder)
    finally:
        subprocess.run(["cp", "-a", folder / "disk", folder / "kept"], check=True)


def all_hold(folder: Path) -> bool:
    findings = audit(folder, pickle.loads((folder / "run.pickle").read_bytes()))
    for claim, exceptions in findings.items():
        print(f"FAILED {claim}: {', '.join(exceptions[:10])}" if exceptions else f"ok     {claim}")
    print(f"{sum(not exceptions for exceptions in findings.values())} of {len(findings)} hold")
    return not any(findings.values())


def run_inside_namespaces(keep: bool) -> int:
    """Run this program again with `--inside FOLDER`, with a small disk and a process table of its own."""
    folder = Path(tempfile.mkdtemp(prefix="shiftline-soak-"))
    (folder / "disk").mkdir()
    # The shell stays as process 1, to collect the orphans that each kill leaves.
    script = f'mount -t tmpfs -o size={DISK_MEGABYTES}m disk "$0/disk" && "$@"; exit $?'
    namespaces = ["unshare", "--user", "--map-root-user", "--mount", "--pid", "--kill-child", "--mount-proc"]
    inner = [sys.executable, *sys.argv, "--inside", str(folder)]
    code = subprocess.run([*namespaces, "bash", "-c", script, folder, *inner]).returncode
    if code or keep:
        with suppress(FileNotFoundError):
            (folder / "kept").replace(folder / "disk")
        print(f"The vaults, the forge and the logs are in {folder}")
    else:
        shutil.rmtree(folder)
    return code


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tickets", type=int, default=10)
    parser.add_argument("--kills", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--merge", choices=["merge", "squash"], default="merge")
    parser.add_argument("--no-rule", action="store_true")
    parser.add_argument("--protect", action="store_true", help="have the forge demand an up-to-date branch")
    parser.add_argument("--keep", action="store_true", help="keep the run's folder even if every audit holds")
    parser.add_argument("--audit", type=Path, help="only audit the folder of an earlier run of your own")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not (folder := options.audit or options.inside):
        return run_inside_namespaces(options.keep)
    os.environ["XDG_STATE_HOME"] = os.environ["XDG_DATA_HOME"] = str(folder / "disk" / "state")
    return not (all_hold(folder) if options.audit else inside(folder, options))


if __name__ == "__main__":
    sys.exit(main())
