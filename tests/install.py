"""Shiftline installed as a user would install it, outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

CHECKOUT = Path(__file__).parents[1]


def uv(*args):
    subprocess.run([find_uv_bin(), "--quiet", *map(str, args)], check=True, env=os.environ | {"UV_SYSTEM_CERTS": "1"})


def build_wheel(folder):
    uv("build", "--python", sys.executable, "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


def install(what, folder, python=sys.executable, *options):
    """Returns the installed command."""
    uv("venv", "--python", python, folder)
    uv("pip", "install", "--python", folder, "--constraint", CHECKOUT / "constraints.txt", *options, what)
    return folder / "bin" / "shiftline"
