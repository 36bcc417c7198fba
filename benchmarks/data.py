"""How long a command waits for its own copy of a small database: 20 tables of 500 rows, or 10,000 keys."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from shiftline.config import Config
from shiftline.sandbox.base import Command
from shiftline.secrets import Secrets
from shiftline.trees.clean import clean_tree
from shiftline.trees.making import Trees

RUNS = 11
ROWS = ", ".join(f"({number}, 'name {number}')" for number in range(500))
SQL = "".join(
    f"create table t{n} (id int primary key, name text); insert into t{n} values {ROWS};\n" for n in range(20)
)
SEEDS = {
    "none": "",
    "sqlite": """python3 -c 'import sqlite3; sqlite3.connect("app.db").executescript(open("seed.sql").read())'""",
    "postgres": "psql -v ON_ERROR_STOP=1 -f seed.sql",
    "mysql": "mysql <seed.sql",
    "redis": "seq 10000 | sed 's/.*/set key& &/' | redis-cli",
}
SERVICES = {"postgres": {}, "mysql": {"database": "shop", "password": "shop"}, "redis": {}}


def seconds(folder: Path, kind: str) -> list[float]:
    tables = {
        "product": {"repo": str(folder / "product"), "seed": SEEDS[kind]},
        "services": {"db": {"kind": kind, **SERVICES[kind]}} if kind in SERVICES else {},
        "checks": {"tests": "true"},
        "models": {"default": {"name": "unused"}},
    }
    trees = Trees(Config.model_validate(tables), folder / "vault", folder / "state", Secrets())
    base = trees.mirror.fetch_base()
    with clean_tree(trees, base, base) as tree:
        results = [trees.sandbox.run(tree, Command("true", services=True)) for _ in range(RUNS)]
    assert all(result.ok for result in results), results
    return [result.seconds for result in results]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        product = Path(name, "product")
        product.mkdir()
        (product / "seed.sql").write_text(SQL)
        identity = "-c user.name=Benchmark -c user.email=benchmark@example.com -c commit.gpgsign=false"
        subprocess.run(f"git init -qb main && git add . && git {identity} commit -qm Start", shell=True, cwd=product)
        for kind in SEEDS:
            found = seconds(Path(name), kind)
            print(f"{kind:9} median {statistics.median(found):.2f} s, slowest {max(found):.2f} s")
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
