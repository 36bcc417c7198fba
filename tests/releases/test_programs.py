"""Programs that were written against a release, run on today's code. When one fails, fix the code."""

import subprocess
import sys
from pathlib import Path

import pytest

SHARED = ("stage.py", "shapes.py")
PROGRAMS = [path for path in sorted(Path(__file__).parent.glob("[0-9]*/programs/*.py")) if path.name not in SHARED]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_a_program_written_against_a_release_still_works(program, tmp_path, sandboxed):
    done = subprocess.run([sys.executable, program, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
