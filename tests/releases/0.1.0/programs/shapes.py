"""Compares what a program is given with what the release gave it: names and types, never wording.

With RECORD_SHAPES set, which only the script that stores a release does, the shapes are written instead.
"""

import json
import os
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name

RECORDING = bool(os.environ.get("RECORD_SHAPES"))
FOLDER = Path(__file__).parents[1] / "shapes"


def stored(name, made):
    """What the release recorded under this name. `made` is called only while it is being recorded."""
    file = FOLDER / f"{name}.json"
    if RECORDING:
        rows = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(made().items()))
        FOLDER.mkdir(exist_ok=True)
        file.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    return json.loads(file.read_text())


def name_of(cls):
    return f"{cls.__module__}:{cls.__qualname__}"


def attributes_of(cls):
    """The public fields and properties of a class."""
    fields = [
        *getattr(cls, "model_fields", ()),
        *getattr(cls, "__dataclass_fields__", ()),
        *getattr(cls, "_fields", ()),
    ]
    for base in cls.__mro__:
        if base.__module__.startswith("shiftline"):
            fields += [name for name, value in vars(base).items() if isinstance(value, property | cached_property)]
    return {name for name in fields if not name.startswith("_")}


class Shapes:
    """Call it with a label and a value, which it returns. `compare` fails on whatever has been lost.

    A place is a label or a class, followed by `.field`, `[]` for a list's items or `{}` for a mapping's values.
    """

    def __init__(self, name, *, keys_are_fields):
        self.name, self.keys_are_fields = name, keys_are_fields
        self.old = {} if RECORDING else stored(name, None)
        self.kinds, self.labels = {}, set()

    def __call__(self, label, value):
        self.labels.add(label)
        self.read(label, value)
        return value

    def read(self, place, value):
        kinds = self.kinds.setdefault(place, set())
        if type(value).__module__.startswith("shiftline"):
            for cls in self.classes_of(place, value):
                kinds.add(cls)
                self.read_object(cls, value)
        elif isinstance(value, dict):
            kinds.add("dict")
            if self.keys_are_fields and "seq" in value and "type" in value:
                place = f"event {value['type']}"
                self.kinds[place] = {"dict"}
            for key, item in value.items():
                self.read(f"{place}.{key}" if self.keys_are_fields else f"{place}{{}}", item)
        elif isinstance(value, list | tuple | set | frozenset):
            kinds.add(type(value).__name__)
            for item in value:
                self.read(f"{place}[]", item)
        elif value is not None:
            names = {"int": "number", "float": "number", "PosixPath": "Path"}
            kinds.add(names.get(type(value).__name__, type(value).__name__))

    def classes_of(self, place, value):
        """The release's classes, imported from where it had them, of which this is an instance."""
        if RECORDING:
            return [name_of(type(value))]
        known = [kind for kind in self.old.get(place, []) if ":" in kind and isinstance(value, resolve_name(kind))]
        return known or ["a class that the release did not give here"]

    def read_object(self, cls, value):
        if RECORDING:
            names = attributes_of(type(value)) | {name for name in getattr(value, "__dict__", ()) if name[0] != "_"}
        else:
            names = [place.removeprefix(f"{cls}.") for place in self.old if place.startswith(f"{cls}.")]
        for name in filter(str.isidentifier, names):
            self.read(f"{cls}.{name}", getattr(value, name))

    def compare(self):
        old = stored(self.name, lambda: {place: sorted(kinds) for place, kinds in self.kinds.items()})
        lost = []
        for place, kinds in old.items():
            now, parent = self.kinds.get(place), place.rpartition(".")[0]
            if now is None:
                # A list inside a value may be empty now, and an event may not have happened.
                is_field = "dict" in self.kinds.get(parent, ()) and not place.endswith("[]")
                if is_field or place.removesuffix("[]").removesuffix("{}") in self.labels:
                    lost.append(f"{place} is missing")
            elif kinds and (now or place in self.labels) and not now & set(kinds):
                lost.append(f"{place} was {kinds} and is {sorted(now)}")
        assert not lost, "\n".join(lost)
