"""The evidence for `docs`: links that resolve, in the changed documents and in those that point to them."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from urllib.parse import unquote

from shiftline.evidence.changed_tree import ChangedTree
from shiftline.evidence.kinds.commands import commands_in
from shiftline.evidence.kinds.documents import is_illustration, is_markdown, markdown_tokens
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.journal.evidence import Kinds
from shiftline.journal.record import Record
from shiftline.repo.diff import File

_IN_HTML = re.compile(r"""(?i)\b(?:href|src)\s*=\s*["']([^"']+)""")
_IN_OTHER_MARKUP = re.compile(
    r"`[^`<]*<([^`>]*[^`>_])>`_|:doc:`(?:[^`<]*<)?([^`>]+)>?`|\.\. (?:image|figure):: (\S+)"
    r"|\b(?:link:|image::?)([^\s\[]+)\["
)
_ELSEWHERE = re.compile(r"(?i)[a-z][a-z0-9+.-]*:|//")
# On a forge, the first part of the path is the owner, who decides what is there.
_SITE = re.compile(r"(?i)(?:\b(?:https?|ftp):|(?<=[(\"']))//(?:[^\s/@]*@)?((?:git(?:hub|lab)[\w.]*\.com/)?[\w.-]*\w)")
_PLACEHOLDER_SITE = re.compile(r"(.*\.)?(example(\.(com|org|net))?|localhost|test|invalid)|127\.0\.0\.1|[^.]+")
_LEGAL = re.compile(r"(?i)(.*/)?(licen[cs]e|copying|notice|security|privacy|terms)([._-][^/]*)?")
_PAGE_SUFFIXES = (".md", ".mdx", ".markdown", ".rst", ".adoc", ".html")
_MOST_SHOWN = 20


class LinkCheck(Record):
    """`resolved` counts the links into the repository that resolve. `broken` were not broken on the base.

    `with_commands` are the documents in which a block of commands is new or changed.
    """

    resolved: int = 0
    broken: list[str] = []
    new_addresses: int = 0
    new_sites: list[str] = []
    legal: list[str] = []
    pictures: list[str] = []
    with_commands: list[str] = []

    def obstacles(self) -> Iterator[str]:
        if self.broken:
            yield "it breaks a link"
        if self.new_sites:
            yield f"it names a site that the product did not name before, {self.new_sites[0]}"
        if self.legal:
            yield f"{self.legal[0]} is a licence or a policy"
        if self.with_commands:
            yield f"{self.with_commands[0]} has new commands, which nothing ran"


def needs_a_link_check(files: Sequence[File], kinds: Kinds) -> bool:
    """Documents that come with a translation, say, are checked too, so that they get no easier way in.

    Beside code, only a picture or a deleted document needs it, since no flag is raised for those.
    """
    own = [file for file in files if file.path in kinds.paths("docs")]
    return any(file.binary or not (file.new and kinds.changes_code) for file in own)


def check_links(files: Sequence[File], roles: FileRoles) -> LinkCheck:
    """Check the documents of a change. No address is opened."""
    changed = [file for file in files if roles.of(file) == "prose" or is_illustration(file, roles)]
    before, after = _Documents(roles.mirror, roles.base), _Documents(roles.mirror, roles.base, files)
    own = [file.new.path for file in changed if file.new and roles.of(file) == "prose"]
    links = {path: after.links(path) for path in [*own, *_pointing_to(changed, roles)] if path in after.paths}
    broken = [
        f"{path}: {target}"
        for path, targets in links.items()
        for target in targets
        if not after.resolves(path, target) and (target not in before.links(path) or before.resolves(path, target))
    ]
    old, new = ([site.lower() for path in own for site in _SITE.findall(side.text(path))] for side in (before, after))
    unknown = [site for site in dict.fromkeys(new) if site not in old and not _PLACEHOLDER_SITE.fullmatch(site)]
    known = {block for file in changed if file.old for block in commands_in(file.old.path, file.old.text)}
    return LinkCheck(
        resolved=sum(after.resolves(path, target) for path in own for target in links[path]),
        broken=broken[:_MOST_SHOWN],
        new_addresses=max(len(new) - len(old), len(unknown)),
        new_sites=[site for site in unknown if not _is_named_on_base(site, roles)][:_MOST_SHOWN],
        with_commands=[path for path in own if commands_in(path, after.text(path)) - known],
        legal=[path for file in changed for path in file.paths if _LEGAL.fullmatch(path)],
        pictures=[file.path for file in changed if file.new and file.path not in own],
    )


def _pointing_to(changed: Sequence[File], roles: FileRoles) -> list[str]:
    """The base's documents that may link to a changed one."""
    stems = [word for file in changed if file.old for word in ("-e", PurePosixPath(file.old.path).stem)]
    return list(filter(roles.is_prose, roles.grep("-F", *stems))) if stems else []


def _is_named_on_base(site: str, roles: FileRoles) -> bool:
    pattern = rf"//{site.replace('.', '[.]')}[.]?([^[:alnum:]_.-]|$)"
    return bool(roles.grep("-i", "-E", "-e", pattern))


class _Documents(ChangedTree):
    @cached_property
    def _folders(self) -> set[str]:
        return {str(folder) for path in self.paths for folder in PurePosixPath(path).parents}

    def links(self, path: str) -> list[str]:
        """The targets of a document's links into the repository."""
        if is_markdown(path):
            tokens = markdown_tokens(self.text(path))
            targets = [str(token.attrs[name]) for token in tokens for name in ("href", "src") if name in token.attrs]
            targets += _IN_HTML.findall("".join(token.content for token in tokens if token.type.startswith("html")))
        else:
            targets = ["".join(groups) for groups in _IN_OTHER_MARKUP.findall(self.text(path))]
        return [unquote(target) for target in dict.fromkeys(targets) if not _ELSEWHERE.match(target)]

    def resolves(self, source: str, target: str) -> bool:
        place, _, anchor = target.partition("#")
        found = self._find(source, place.partition("?")[0]) if place else source
        if not (found and anchor and is_markdown(found)):
            return bool(found)
        return _letters(anchor) in self._anchors(found)

    def _find(self, source: str, place: str) -> str | None:
        """The file or folder that a link leads to, as a forge or the usual site generators read it."""
        own = PurePosixPath(source)
        if place.startswith("/"):
            starts = [f"{folder}/{served}" for folder in own.parents for served in ("", "public", "static")]
        else:
            # A generator serves `guide.md` at `guide/`, which a link without a suffix then starts from.
            starts = [str(own.parent), *([] if PurePosixPath(place).suffix else [str(own.with_suffix(""))])]
        for start in starts:
            path = posixpath.normpath(f"{start}/{place}")
            stem = path.removesuffix(".html")
            pages = (f"{stem}{page}{suffix}" for page in ("", "/index", "/README") for suffix in _PAGE_SUFFIXES)
            if found := next((name for name in (path, *pages) if name in self.paths), None):
                return found
            if path in self._folders:
                return path
        return None

    def _anchors(self, path: str) -> set[str]:
        text = self.text(path)
        tokens = markdown_tokens(text)
        headings = [
            _letters(re.sub(r"\]\([^)]*\)|<[^>]*>|\{#.*\}", "", tokens[number + 1].content))
            for number, token in enumerate(tokens)
            if token.type == "heading_open"
        ]
        repeated = [f"{heading}{number}" for heading in headings for number in range(1, headings.count(heading))]
        named = re.findall(r"""(?:\b(?:id|name)=["']|\{:? ?#)([^"'} ]+)""", text)
        return {"top", *headings, *repeated, *map(_letters, named)}


def _letters(text: str) -> str:
    """Renderers differ in what they make of a heading's spaces and punctuation."""
    return re.sub(r"[\W_]", "", text.lower())
