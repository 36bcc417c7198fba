import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import shiftline
import shiftline_tui

# The files in these folders are copied into a product, and run only there.
NOT_MODULES = ("demo/product", "reporters", "pip_hook")


@pytest.mark.parametrize("package", [shiftline, shiftline_tui], ids=lambda package: package.__name__)
def test_every_module_can_be_imported(package):
    """An annotation that uses a name imported under TYPE_CHECKING passes mypy, and fails on import."""
    folder = Path(package.__file__).parent
    for file in sorted(folder.rglob("*.py")):
        if not any(f"/{name}/" in f"/{file.relative_to(folder)}" for name in NOT_MODULES):
            name = ".".join(file.relative_to(folder.parent).with_suffix("").parts).removesuffix(".__init__")
            assert import_module(name).__file__ == str(file)


def test_every_benchmark_can_be_imported():
    folder = Path(__file__).parents[1] / "benchmarks"
    names = ", ".join(file.stem for file in folder.glob("*.py"))
    done = subprocess.run([sys.executable, "-c", f"import {names}"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
