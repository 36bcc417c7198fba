"""A request as one HTML page that needs no other file. It has no scripts, and the template escapes every text."""

import base64
from collections.abc import Iterator
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from rich.console import Console
from rich.text import Text

from shiftline import Line, Request, media_type, tree_line, type_of
from shiftline_tui.render.diff import DiffOptions, diff_lines
from shiftline_tui.render.merge_request import (
    built_with,
    decision_of,
    evidence_of,
    findings_of,
    merge_facts,
    whole_card,
)
from shiftline_tui.render.requests import request_heading
from shiftline_tui.render.text import plain, row_text, safe

_CONSOLE = Console(color_system="standard")


def web_page(line: Line, request: Request) -> str:
    def address(name: str | None) -> str | None:
        content = line.merges.picture(name)
        return f"data:{media_type(name)};base64,{base64.b64encode(content).decode()}" if name and content else None

    evidence = evidence_of(request)
    reading = line.merges.reading(request)
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"spans": _spans, "row_text": row_text, "shown": safe, "address": address}
    environment.filters |= {"tree_lines": lambda diff: [plain(*tree_line(text)) for text in diff]}
    return environment.get_template("web_page.html").render(
        heading=f"{line.status().product} {request_heading(request)}",
        request=request,
        command=type_of(request).card().command,
        card=whole_card(request, line.merges.left_to_you(request)) if request.merge else None,
        facts=" · ".join(filter(None, [merge_facts(request), decision_of(request), built_with(request)])),
        pages=evidence.browsing.visible if evidence and evidence.browsing else [],
        diff=list(diff_lines(reading, findings_of(request), DiffOptions(whole=True, unfolded=True))),
    )


def _spans(text: Text) -> Iterator[tuple[str, str]]:
    """Each run of text, with the names of its colour and weight as classes."""
    for segment in Text.assemble(text).render(_CONSOLE):
        yield segment.text, str(segment.style or "")
