import json
import re
from pathlib import Path

import pytest

from forked import run_forked
from shiftline.line import Line
from world import SHIFTLINE, git

HERE = Path(__file__).parent


def read(vault, command):
    return json.loads(run_forked([SHIFTLINE, *command.split(), "--json"], vault).stdout)


def as_in(old, new):
    """What `old` knew of `new`: a later release may add fields, and events at the end."""
    if isinstance(old, dict):
        return {key: as_in(value, new[key]) for key, value in old.items()}
    return list(map(as_in, old, new)) if isinstance(old, list) else new


@pytest.mark.parametrize("stored", sorted(HERE.glob("[0-9]*")), ids=lambda folder: folder.name)
def test_what_a_release_stored_reads_as_it_did_and_its_request_can_be_merged(stored, tmp_path):
    line = Line.from_backup(stored / "backup.tar.gz", tmp_path / "vault")
    line.journal.rebuild_views()
    for command, old in json.loads((stored / "readings.json").read_text()).items():
        new = read(line.vault.root, command)
        if command.startswith("bus") and stored.name == "0.1.0":
            # That release put no decisions on the bus.
            new = [one for one in new if not re.match(r"R-\d+ \w+ by ", one["text"])]
        assert as_in(old, new) == old, command

    git(tmp_path, "clone", "-q", "--bare", *map(str, tmp_path.glob("state/*/*/mirror.git")), "product.git")
    git(tmp_path / "product.git", "branch", "main", "HEAD")
    config = line.vault.root / "shiftline.toml"
    config.write_text(re.sub(r'(?m)^repo = ".*"', 'repo = "../product.git"', config.read_text()))
    request = next(one for one in line.inbox() if one.asks.kind == "merge")
    assert f"Merged {request.ticket}" in line.approve(request.id)
