"""A world that several tests begin with. It is prepared once per process, and each test gets a fresh copy.

The journal and the config name folders by their paths, so every copy is put where the world was prepared.
"""

import copy
import subprocess

import pytest

from shiftline.disk import remove_tree
from world import World, processes, proven, until


def starts_with(prepare):
    """Marks a test whose world is as `prepare(world)` leaves it, with the model's script and the calls so far."""
    return pytest.mark.starts_with.with_args(prepare)


def _build_with_a_test(world):
    world.build(*proven())


# T-1 is in review, and R-1 asks to merge it.
after_a_build = starts_with(World.build)
after_a_proven_build = starts_with(_build_with_a_test)


class Start:
    def __init__(self, prepare, folder):
        self.prepare, self.folder, self._saved = prepare, folder / "world", folder / "saved"
        self.folder.mkdir()
        self._world = None

    def open(self, model, address):
        self._clear()
        if self._world is None:
            self._save(model, address)
        else:
            _copy(self._saved, self.folder)
        vars(model).update(_script_of(self._world.model))
        world = copy.copy(self._world)
        world.model, world.address = model, address
        world.open_line()
        return world

    def _save(self, model, address):
        world = World(self.folder, model, address)
        self.prepare(world)
        world.line.close()
        self._wait_for_engines()
        _copy(self.folder, self._saved)
        world.model = copy.copy(model)
        self._world = world

    def _clear(self):
        """The product's git folder is only emptied, since the line knows the repository by that folder's inode."""
        self._wait_for_engines()
        kept = [self.folder, self.folder / "product", self.folder / "product/.git"]
        for entry in [entry for folder in kept for entry in folder.glob("*") if entry not in kept]:
            remove_tree(entry) if entry.is_dir() else entry.unlink()

    def _wait_for_engines(self):
        until(lambda: not processes(f"shiftline settle {self.folder}"))


def _copy(source, target):
    subprocess.run(["cp", "-a", f"{source}/.", target], check=True)


def _script_of(model):
    return {name: list(value) if isinstance(value, list) else value for name, value in vars(model).items()}
