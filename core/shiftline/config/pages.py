"""A page to open in the browser, and the one line in which the config, a ticket or an agent writes it."""

import re
from dataclasses import dataclass
from typing import Literal

Action = Literal["log in", "open", "click", "fill", "press", "post", "expect", "expect no"]

MAX_PAGES = 20
MAX_STEPS = 30
FORMAT = '/marks on a phone; log in; fill "Name" with "Ada"; click "Save"; expect "Saved"'
_MAX_CHARS = 2000
_PHONE = " on a phone"
_QUOTED = r'"(?:[^"\\]|\\.)*"|“[^”]*”'
_WORDS = rf"{_QUOTED}|.+?"
_PART = re.compile(rf"(?:{_QUOTED}|[^;])+")
_PLACE = re.compile(r"`?(/[^\s`]*)`?(\s+on (?:a )?phone)?", re.IGNORECASE)
_FILL = re.compile(rf"fill(?: in)?\s+({_WORDS})\s+with\s+({_WORDS})", re.IGNORECASE)
_POST = re.compile(rf"post\s+({_WORDS})\s+with\s+(.+)", re.IGNORECASE)
_ON_TARGET: tuple[Action, ...] = ("expect no", "expect", "open", "click", "press")


@dataclass(frozen=True)
class PageStep:
    action: Action
    target: str = ""
    value: str = ""

    def __str__(self) -> str:
        match self.action:
            case "log in":
                return self.action
            case "fill" | "post":
                return f"{self.action} {_quoted(self.target)} with {_quoted(self.value)}"
        return f"{self.action} {_quoted(self.target)}"


@dataclass(frozen=True)
class Page:
    """An address within the app, and the steps that lead from there to the state to look at."""

    path: str
    phone: bool = False
    steps: tuple[PageStep, ...] = ()

    @property
    def place(self) -> str:
        return self.path + _PHONE if self.phone else self.path

    @property
    def may_store(self) -> bool:
        """Whether its steps may change what the product has stored."""
        return any(step.action in ("click", "fill", "press", "post") for step in self.steps)

    def __str__(self) -> str:
        return "; ".join([self.place, *map(str, self.steps)])


def parse_page(line: str) -> Page:
    """Parse a page's line. Raises `ValueError`, with a message for whoever wrote the line."""
    if len(line) > _MAX_CHARS or not line.replace("\t", " ").replace("\xa0", " ").isprintable():
        raise ValueError(f"a page is one line of at most {_MAX_CHARS:,} characters")
    first, *steps = [part.strip() for part in _PART.findall(line) if part.strip()] or [""]
    if not (place := _PLACE.fullmatch(first)):
        raise ValueError(f"`{first[:80]}` is not a page. Start with its path, as in: {FORMAT}")
    if len(steps) > MAX_STEPS:
        raise ValueError(f"a page has at most {MAX_STEPS} steps")
    return Page(_within_the_app(place[1]), bool(place[2]), tuple(map(parse_step, steps)))


def parse_step(text: str) -> PageStep:
    text = text.strip()
    if re.fullmatch(r"log ?in", text, re.IGNORECASE):
        return PageStep("log in")
    if fill := _FILL.fullmatch(text):
        return PageStep("fill", _unquoted(fill[1]), _unquoted(fill[2]))
    if post := _POST.fullmatch(text):
        return PageStep("post", _within_the_app(_unquoted(post[1])), _unquoted(post[2]))
    for action in _ON_TARGET:
        if (step := re.fullmatch(rf"{action}\s+({_WORDS})", text, re.IGNORECASE)) and (target := _unquoted(step[1])):
            return PageStep(action, _within_the_app(target) if action == "open" else target)
    raise ValueError(
        f"`{text[:80]}` is not a step. Use: log in, open PATH, click TEXT, fill LABEL with TEXT, press KEY, "
        "post PATH with BODY, expect TEXT or expect no TEXT"
    )


def _within_the_app(path: str) -> str:
    if not path.startswith("/") or path.startswith("//") or "\\" in path:
        raise ValueError(f"`{path[:80]}` is not a path within the app, such as /marks")
    return path


def _quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def _unquoted(text: str) -> str:
    if re.fullmatch(_QUOTED, text):
        return re.sub(r'\\(["\\])', r"\1", text[1:-1])
    return text[1:-1] if re.fullmatch(r"'.*'|`.*`", text) else text
