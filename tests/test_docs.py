import re
import runpy
from dataclasses import fields
from pathlib import Path
from typing import get_args

from typer.main import get_command

from shiftline.config import Config, Table
from shiftline.line import Status
from shiftline_tui.cli.app import application

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def test_the_manual_has_every_config_key():
    keys = []
    for name, field in Config.model_fields.items():
        for prefix, kind in [
            (name, field.annotation),
            *((f"{name}.NAME", kind) for kind in get_args(field.annotation)),
        ]:
            if isinstance(kind, type) and issubclass(kind, Table):
                keys += [f"{prefix}.{key}" for key in kind.model_fields]
    assert "models.NAME.price" in keys
    assert [key for key in keys if f"`{key}`" not in page("config")] == []


def test_the_manual_has_every_command_option_and_status_field():
    for name, command in get_command(application()).commands.items():
        (row,) = (row for row in page("commands").splitlines() if re.match(rf"\| [^|]*`{name}[ `]", row))
        options = {one.opts[0] for one in command.params if one.opts[0].startswith("--")} - {"--json", "--vault"}
        assert [option for option in options if option not in row] == []
    assert [field.name for field in fields(Status) if f"`{field.name}`" not in page("commands")] == []


def test_the_generated_pages_are_up_to_date():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert path.read_text() == text, "run `make docs`"


def test_every_link_in_the_manual_leads_somewhere():
    for source in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", source.read_text()):
            assert (source.parent / target).exists(), f"{source.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", (source.parent / target).read_text(), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-").replace("'", "") for heading in headings]
