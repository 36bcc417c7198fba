"""Replays the same tool traces through Shiftline and mini-swe-agent, against one provider that bills by prefix rules.

    python benchmarks/context.py [--turns 50 100 200] [--model NAME] [--cache FOLDER]

It needs bubblewrap. The model is a script, so this measures cost, and not how well a model solves anything.
"""

import argparse
import os
import random
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import tomllib
from itertools import pairwise
from pathlib import Path

import tomlkit

from evidence_changes import release, write_tree
from shiftline.demo.server import Said, call
from shiftline.discovery.init import create_vault
from shiftline.discovery.propose import Proposal
from shiftline.git import LINE_IDENTITY, Git
from shiftline.line import Line

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from provider import Bill, Provider, serving  # noqa: E402

PEER, PRODUCT = "mini-swe-agent==2.4.6", ("pytest", "8.3.5")
MODELS = ("openai/gpt-4.1", "openai/gpt-5.6", "anthropic/claude-sonnet-5-5")
RESULT_TOKENS, KEPT_WHOLE, FETCH_ONE_IN = 1600, 5, 10
TASK = "Find out why a fixture's finalizer sometimes runs twice, and mend it."
_PEER_RUN = """
import sys, yaml, litellm.cost_calculator
from minisweagent.agents.default import DefaultAgent
from minisweagent.config import builtin_config_dir
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models import get_model
model, address, task, output = sys.argv[1:]
config = yaml.safe_load((builtin_config_dir / "mini.yaml").read_text())
config["model"]["model_kwargs"] |= {"api_base": address, "api_key": "none"}
agent = config["agent"] | {"cost_limit": 0, "output_path": output}
DefaultAgent(get_model(model, config["model"]), LocalEnvironment(**config["environment"]), **agent).run(task)
"""


def tokens_in(text: str) -> int:
    from litellm import encoding

    return len(encoding.encode(text, disallowed_special=()))


def trace_of(product: Path, turns: int) -> list[str]:
    """Shell commands that read, search and now and then edit the product. Each prints about `RESULT_TOKENS`."""
    chunks, seeded = [], random.Random(1)
    for file in sorted(product.glob("src/**/*.py")):
        first, size = 1, 0
        for number, line in enumerate(file.read_text().splitlines(keepends=True), 1):
            if (size := size + tokens_in(line)) >= RESULT_TOKENS:
                chunks.append((file.relative_to(product), first, number))
                first, size = number + 1, 0
    words = ["fixture", "config", "request", "report", "collect", "import", "return", "assert", "item", "session"]
    commands, unread = [], []
    for turn in range(turns):
        unread = unread or list(chunks)
        path, first, last = unread.pop(seeded.randrange(len(unread)))
        edit = f"echo '# looked at on turn {turn}' >> {path}; " * (turn % 10 == 9)
        search = f"git grep -n {words[turn // 5 % 10]} -- '*.py' | tail -n +{turn // 50 * 75 + 1} | head -c 6100"
        commands.append(search if turn % 5 == 2 else f"{edit}sed -n {first},{last}p {shlex.quote(str(path))}")
    return commands


class Replay:
    """Says the trace's next command. One dropped result in ten is fetched again first, on a turn of its own."""

    def __init__(self, trace: list[str], tool: str, ending: Said) -> None:
        self.trace, self.tool, self.ending = iter(trace), tool, ending
        self.dropped, self.fetched = list[int](), 0

    def __call__(self, bill: Bill) -> Said:
        stubs = [re.fullmatch(r"\[Dropped\. fetch\(result=(\d+)\).*", text) for text in bill.texts("result")]
        if any(stubs[-KEPT_WHOLE:]):
            sys.exit(f"One of the last {KEPT_WHOLE} results was dropped.")
        self.dropped += [int(stub[1]) for stub in stubs if stub and int(stub[1]) not in self.dropped]
        if self.fetched < round(len(self.dropped) / FETCH_ONE_IN):
            self.fetched += 1
            return call("fetch", result=self.dropped[min(self.fetched * FETCH_ONE_IN, len(self.dropped)) - 1])
        command = next(self.trace, None)
        return call(self.tool, command=command) if command else self.ending


def through_shiftline(folder: Path, model: str, trace: list[str]) -> Provider:
    provider = Provider(Replay(trace, "run", call("ask", question="That is the trace's end.")), tokens_in)
    with serving(provider) as address:
        proposal = Proposal(str(folder / "product"), "main", checks={"tests": "test -d src"}, tests=["testing/**"])
        proposal.model, proposal.api_base = model, address
        create_vault(folder / "vault", proposal)
        config = tomllib.loads((file := folder / "vault/shiftline.toml").read_text())
        config["models"]["default"]["price"] = {"input": 1, "output": 5, "cache_read": 0.1, "cache_write": 1.25}
        config["budget"] = {"run_turns": 2 * len(trace)}
        file.write_text(tomlkit.dumps(config))
        Line(folder / "vault").add("A finalizer runs twice", lane="ready", body=TASK)
        subprocess.run([sys.executable, "-m", "shiftline", "tick", folder / "vault"], check=True, capture_output=True)
    return provider


def through_peer(folder: Path, model: str, trace: list[str], python: Path) -> Provider:
    ending = call("bash", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
    provider = Provider(Replay(trace, "bash", ending), tokens_in)
    env = os.environ | {"MSWEA_GLOBAL_CONFIG_DIR": str(folder / "peer"), "MSWEA_SILENT_STARTUP": "1"}
    with serving(provider) as address:
        command = [python, "-c", _PEER_RUN, model, address, TASK, folder / "trajectory.json"]
        subprocess.run(command, cwd=folder / "product", env=env, check=True)
    return provider


def figures(provider: Provider) -> tuple[float, float, float]:
    """The input bill, the share read from the cache, and the milliseconds from a reply to the next request."""
    bills = provider.bills
    if provider.refusals or next(provider.script.trace, None):
        sys.exit(f"The trace was not finished: {provider.refusals}")
    gaps = [later.arrived - earlier.answered for earlier, later in pairwise(bills[1:])]
    share = sum(bill.read for bill in bills) / sum(bill.tokens for bill in bills)
    return sum(bill.cost for bill in bills), share, 1000 * statistics.mean(gaps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, nargs="+", default=[50, 100, 200])
    parser.add_argument("--model", nargs="+", default=MODELS)
    parser.add_argument("--cache", type=Path, help="keeps downloads between runs")
    given = parser.parse_args()
    os.environ |= dict.fromkeys(("LITELLM_LOCAL_MODEL_COST_MAP", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"), "True")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"], cache = f"{scratch}/state", (given.cache or Path(scratch)).resolve()
        if not (python := cache / "peer/bin/python").exists():
            subprocess.run([sys.executable, "-m", "venv", cache / "peer"], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", "-c", ROOT / "constraints.txt", PEER], check=True)
        print(f"{'model':28} turns   bill  cached (peer)   ms a turn (peer)  ratio  opening  result (peer)  fetched")
        for model, turns in ((model, turns) for model in given.model for turns in given.turns):
            folder = Path(tempfile.mkdtemp(dir=scratch))
            write_tree(folder / "product", release(cache, *PRODUCT))
            for command in ("init -q -b main", "add --all --force", "commit -qm Base"):
                Git(folder / "product")(*command.split(), env=LINE_IDENTITY)
            trace = trace_of(folder / "product", turns)
            ours, peer = through_shiftline(folder, model, trace), through_peer(folder, model, trace, python)
            (bill, share, ms), (their_bill, their_share, their_ms) = figures(ours), figures(peer)
            sizes = [statistics.mean(one.count(b.texts("result")[-1]) for b in one.bills[1:]) for one in (ours, peer)]
            print(
                f"{model:28} {turns:5}  {bill / their_bill:.3f}  {share:.1%} ({their_share:.1%})",
                f"{ms:11.1f} ({their_ms:5.1f})  {ms / their_ms:.2f}  {ours.bills[0].tokens:7,}",
                f"{sizes[0]:6,.0f} ({sizes[1]:,.0f})  {ours.script.fetched} of {len(ours.script.dropped)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
