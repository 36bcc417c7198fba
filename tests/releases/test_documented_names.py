import inspect
import json
import re
from functools import reduce
from pathlib import Path
from typing import get_args

from pydantic import BaseModel
from typer.main import get_command

import shiftline
from shiftline_tui.cli.app import application

HERE = Path(__file__).parent


def tables_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [table for inner in get_args(annotation) for table in tables_in(inner)]


def config_keys(table, prefix=""):
    for name, field in table.model_fields.items():
        yield prefix + name
        for inner in tables_in(field.annotation):
            yield from config_keys(inner, f"{prefix}{name}.")


def test_the_names_in_the_manual_and_in_that_of_each_release_work():
    for page in [HERE.parents[1] / "README.md", *HERE.parents[1].glob("docs/**/*.md")]:
        for imported in re.findall(r"(?m)^from shiftline import (.+)", page.read_text()):
            assert set(imported.split(", ")) <= set(shiftline.__all__), page.name
    for name in shiftline.__all__:
        getattr(shiftline, name)

    commands = get_command(application()).commands
    releases = list(HERE.glob("*/names.json"))
    assert releases
    for documented in (json.loads(file.read_text()) for file in releases):
        assert set(documented["exports"]) <= set(shiftline.__all__)
        assert set(documented["keys"]) <= set(config_keys(shiftline.Config))
        for name, arguments in documented["methods"].items():
            method = reduce(getattr, name.split("."), shiftline)
            if arguments:
                now = inspect.signature(method).parameters
                # A new argument may come before those that can only be passed by name.
                positional = [one for one in now if one != "self" and now[one].kind != inspect.Parameter.KEYWORD_ONLY]
                kept = [one for one in arguments if one in positional]
                assert set(arguments) <= set(now) and positional[: len(kept)] == kept, name
        for name, options in documented["commands"].items():
            assert set(options) <= {option for parameter in commands[name].params for option in parameter.opts}, name
