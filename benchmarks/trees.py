"""Times a clean tree of a React app, made and removed, against `cp -a` of its snapshot in the same run.

    python benchmarks/trees.py [--installed NODE_MODULES]

It needs bubblewrap. Without --installed, set-up installs the app with npm.
"""

import argparse
import json
import shlex
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from shiftline.config import Config
from shiftline.git import LINE_IDENTITY, Git
from shiftline.sandbox.base import Command
from shiftline.secrets import NO_SECRETS
from shiftline.trees.clean import clean_tree
from shiftline.trees.making import Trees

PACKAGES = {"react": "18.3.1", "react-dom": "18.3.1", "react-scripts": "5.0.1"}
SCRIPTS = {"build": "terser app.js --output built.js"}
# What a test run leaves behind, which the next tree has to undo.
WORK = "cd node_modules && mkdir -p .cache && touch .cache/{1..50} && echo >>react/index.js"
ROUNDS, TREES_PER_ROUND = 3, 3


def react_app(folder: Path, installed: Path | None) -> Trees:
    product = folder / "product"
    product.mkdir()
    (product / "package.json").write_text(json.dumps({"private": True, "dependencies": PACKAGES, "scripts": SCRIPTS}))
    (product / "app.js").write_text("old")
    git = Git(product)
    git("init", "--quiet", "--initial-branch=main")
    git("add", "--all")
    git("commit", "--quiet", "--message=Start", env=LINE_IDENTITY)
    setup = f"cp -a {shlex.quote(str(installed))} node_modules" if installed else "npm install --no-audit --no-fund"
    settings = {
        "product": {"repo": str(product), "setup": f"{setup} && npm run build"},
        "checks": {"tests": "true"},
        "models": {"default": {"name": "unused"}},
        "boundary": {"readable": [str(installed)] if installed else []},
    }
    return Trees(Config.model_validate(settings), folder / "vault", folder / "state", NO_SECRETS)


def time_tree(trees: Trees, base: str, commit: str = "") -> float:
    started = time.perf_counter()
    with clean_tree(trees, commit or base, base) as tree:
        made = time.perf_counter()
        trees.sandbox.run_script(tree, Command(f"test ! -e node_modules/.cache/1 && {WORK}"))
        used = time.perf_counter()
    return made - started + time.perf_counter() - used


def time_copy(source: Path, target: Path) -> float:
    started = time.perf_counter()
    subprocess.run(["cp", "-a", source, target], check=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--installed", type=lambda name: Path(name).resolve())
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        trees = react_app(folder, given.installed)
        base = trees.mirror.fetch_base()
        first = time_tree(trees, base)
        print(f"set-up and the first tree: {first:.1f} s", flush=True)
        (snapshot,) = trees.state.glob("snapshots/*/repo")
        ours, copies = [], []
        for number in range(ROUNDS):
            copies.append(time_copy(snapshot, folder / f"copy-{number}"))
            ours += [time_tree(trees, base) for _ in range(TREES_PER_ROUND)]
        files = sum(path.is_file() for path in snapshot.rglob("*"))
        tree, copy = statistics.median(ours), statistics.median(copies)
        print(f"{files:,} files: a later tree takes {tree:.2f} s and cp -a takes {copy:.2f} s")
        print(
            f"ratio of medians {tree / copy:.3f}, of the best runs {min(ours) / min(copies):.3f} (target 0.1)",
            flush=True,
        )
        mirror = trees.mirror
        changed = mirror.commit(mirror.git.tree_with(base, {"app.js": mirror.git.store("new")}), [base], "Change")
        again = statistics.median(time_tree(trees, base, changed) for _ in range(TREES_PER_ROUND))
        print(f"a tree that repeats set-up's last step takes {again:.2f} s, {again / first:.3f} of the first tree")


if __name__ == "__main__":
    main()
