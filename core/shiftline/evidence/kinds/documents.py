"""Which files are prose for people. A product may also serve a Markdown file, or give it to a model as a prompt."""

import re
from pathlib import PurePosixPath

from markdown_it import MarkdownIt
from markdown_it.token import Token

from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.repo.diff import File, Version

_USUAL_PLACE = re.compile(
    r"(?i)[^/]+|(.*/)?(readme|change(s|log)|contributing)[^/]*"
    r"|((packages|apps|libs|crates|services)/[^/]+/)?(docs?|documentation|manual|wiki|adrs?|rfcs?|\.github|\.changeset"
    r"|changelog\.d|newsfragments|changelogs)/.+"
)
_SCREENSHOT = re.compile(
    r"(?i)((docs?|documentation|\.github|screenshots?)/.+|[^/]*(screen ?|clean)(shot|cap)[^/]*)\.(png|jpe?g|gif|webp)"
)
_SERVED = re.compile(r"(?i)(^|/)(templates|views|public|static|prompts?|skills)/|(^|/)[^/]*prompt[^/]*$")
# What a browser or a site generator runs or follows.
_ACTIVE = re.compile(
    r"(?im)<(script|style|iframe|object|embed|form|meta|link|base|svg)\b|<[^>]*[\s/\"']on\w+\s*=|<[?%]|\{[{%]"
    r"|javascript:\S|^(import .* from |import ['\"]|export (const|default|function) )|--8<--"
    r"|^include::|pass:\w*\[|^\+{4}"
    r"|^\s*\.\. (raw|(literal)?include|exec\w*|plot|ipython|jupyter-execute|program-output)::"
)
_FRONT_MATTER = re.compile(r"(?s)\A\ufeff?(---|\+\+\+)\r?\n(.*?)\n\1\r?\n")
_DESCRIBES = re.compile(r"\s*(title|description|date|tags|authors?|status|order|weight|label|sidebar\w*)\s*[:=]|\s*$")


def is_document(path: str, roles: FileRoles) -> bool:
    """Whether the file is of the kind `docs`: prose, in a usual place for that, which the base's code does not name."""
    inside = path.removeprefix(f"{roles.mirror.product.folder}/")
    if not (roles.is_prose(inside) and _USUAL_PLACE.fullmatch(inside)) or _SERVED.search(inside):
        return False
    name = PurePosixPath(inside)
    folder = name.parts[0] if name.parts[1:] and not name.name.lower().startswith("readme") else ""
    readers = [*roles.code_naming(name.name), *(roles.code_naming(folder) if folder else ())]
    # The code that builds a manual lies beside its pages, and is no part of the product.
    # Nor is a script that writes the changelog.
    tools = "|scripts?|tools" if re.match(r"(?i)readme|change", name.name) else ""
    return all(re.search(rf"(^|/)(docs?|documentation{tools})/", reader) for reader in readers)


def is_spare_screenshot(file: File, roles: FileRoles) -> bool:
    """Whether the change deletes a picture that only people look at, and that no other file still names."""
    inside = file.path.removeprefix(f"{roles.mirror.product.folder}/")
    if file.new or not _SCREENSHOT.fullmatch(inside) or _SERVED.search(inside) or roles.is_test(file.path):
        return False
    # A document that still shows it is left with a broken link, which the check of links finds.
    return all(map(roles.is_prose, roles.grep("-F", "-e", PurePosixPath(inside).name)))


def changes_active_markup(file: File) -> bool:
    """Whether a document gains or changes something that runs, or a setting for its site generator."""
    return bool(_active_parts(file.new) - _active_parts(file.old))


def is_markdown(path: str) -> bool:
    return path.lower().endswith((".md", ".markdown"))


def markdown_tokens(text: str) -> list[Token]:
    """The blocks, each followed by what it holds."""
    blocks = MarkdownIt("commonmark").enable("table").parse(_FRONT_MATTER.sub("", text).removeprefix("\ufeff"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def _active_parts(side: Version | None) -> set[str]:
    if not side:
        return set()
    if not is_markdown(side.path):
        return set(filter(_ACTIVE.search, re.split(r"\n\s*\n(?=\S)", side.text)))
    front = _FRONT_MATTER.match(side.text)
    # A changelog entry's front matter only names a package and the size of its next release.
    settings = front[2].splitlines() if front and ".changeset/" not in side.path else []
    shown = (token.content for token in markdown_tokens(side.text) if token.type.startswith(("html", "text")))
    return {*filter(_ACTIVE.search, shown), *(line for line in settings if not _DESCRIBES.match(line))}
