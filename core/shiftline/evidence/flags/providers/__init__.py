"""One module per kind of evidence. Each has a function `flags(subject)`, and adding a module is all that it takes."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module

from shiftline.evidence.flags.subject import Subject
from shiftline.journal.evidence import Flag


def all_flags(subject: Subject) -> Iterator[Flag]:
    for module in pkgutil.iter_modules(__path__):
        yield from import_module(f"{__name__}.{module.name}").flags(subject)
