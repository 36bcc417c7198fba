"""Follows a command through make, other task runners and the product's shell scripts to the tools that it runs."""

import re
from collections.abc import Iterator
from dataclasses import replace

from shiftline.ecosystems import ECOSYSTEMS
from shiftline.ecosystems.common.product_files import ProductFiles
from shiftline.shell.calls import Call, parse
from shiftline.shell.make import Makefile
from shiftline.shell.paths import join

_DEEPEST = 5
_SHELLS = ("sh", "bash", "zsh")


def followed(files: ProductFiles, call: Call, depth: int = 0) -> Iterator[Call]:
    """The commands that this one comes down to. One that cannot be followed is given as it is."""
    inner = _inner(files, call) if depth < _DEEPEST else []
    if not inner:
        yield call
    for command in inner:
        yield from followed(files, command, depth + 1)


def _inner(files: ProductFiles, call: Call) -> list[Call]:
    if call.program == "make":
        makefile = Makefile.called_with(call.args, files.paths, files.text, call.folder)
        return [inner for line in makefile.commands() for inner in parse(line, replace(call, folder=makefile.folder))]
    for ecosystem in ECOSYSTEMS:
        if (inner := ecosystem.discovery.follow(files, call)) is not None:
            return inner
    if call.program in _SHELLS and "-c" in call.args:
        return parse(call.subcommand, call)
    path = join(call.folder, call.subcommand if call.program in _SHELLS else call.words[0])
    if path in files:
        script = files.text(path)
        if call.program in _SHELLS or path.endswith(".sh") or re.match(r"#!.*\b(ba|z)?sh\b", script):
            return parse(script, call)
    return []
