import re
import runpy
from dataclasses import fields
from pathlib import Path

from shiftline.line import Line, Status

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def test_the_manual_has_every_status_field_and_every_method_of_the_line():
    names = [field.name for field in fields(Status)] + [name for name in dir(Line) if not name.startswith("_")]
    assert [name for name in names if not re.search(rf"`{name}[`(]", page("scripting"))] == []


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
