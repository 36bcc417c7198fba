"""The product as a run first sees it: whole if it fits, and else a map, with the parts that the ticket names."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import PurePosixPath

from shiftline.config import Config
from shiftline.config.globs import could_match, matcher
from shiftline.context.blocks import BYTES_A_TOKEN, Block, tokens_in
from shiftline.context.excerpts import (
    KEYWORD,
    fitted_texts,
    is_distinctive,
    is_named_as_a_test,
    names_in,
    only_definitions,
    start_of_tests,
    tests_of,
    with_numbers,
)
from shiftline.context.instructions import SECRET_FILES
from shiftline.ecosystems import LOCK_FILES
from shiftline.repo.mirror import Mirror
from shiftline.repo.submodules import gitlinks
from shiftline.roles import Role
from shiftline.sandbox.hooks import watches_reads
from shiftline.text import plain, readable
from shiftline.vault.tickets import Ticket

_NOT_SHOWN = (
    *LOCK_FILES, *SECRET_FILES, "*.min.*", "*.map", "*.svg", "*.png", "*.jpg", "*.jpeg", "*.gif", "*.ico", "*.pdf",
    "*.woff*", "LICENSE*", "COPYING*",
)  # fmt: skip
_DEFINES = rf"^{KEYWORD}\K[A-Za-z]\w*|^[A-Za-z]\w*(?=\(\) *\{{)"
_MIGRATION = re.compile(r"(?:^|/)migrat(?:e|ions?)/(?:versions/|V?\d)")
_MOST_FILES_SEARCHED = 1000
_MOST_FILES_SHOWN = 20
_MOST_OF_A_GLOB = 5
_PROSE_SUFFIXES = (".md", ".rst", ".adoc")
_MOST_TESTS = 4
_MOST_DEFINING_FILES = 4
_LARGEST_FILE_BYTES = 1_000_000
_MENTION_TOKENS = 500
_LAYOUT_TOKENS = 500


@dataclass(frozen=True)
class ProductView:
    """What an agent is shown of the product at `commit`. `scrub` takes secrets out of a file's text."""

    mirror: Mirror
    commit: str
    config: Config
    scrub: Callable[[str], str]

    def blocks(self, ticket: Ticket, room: float, role: Role) -> list[Block]:
        layout, contents = self.layout(), self._contents(ticket, room, role)
        return [layout, *contents] if layout.text else contents

    def layout(self) -> Block:
        """What an agent must know about the repository, and cannot see from its files."""
        product, facts = self.config.product, []
        if product.folder:
            facts.append(
                f"The product is the folder {product.folder}/ of a larger repository. Paths and commands start at the "
                "repository's root. You can read the rest, but a change outside that folder is flagged."
            )
        if product.generate:
            facts.append(f"After editing a source of generated code, rebuild it with: {product.generate}")
        if links := gitlinks(self.mirror.git, self.commit):
            facts.append(f"Submodules, whose files you can read but not change: {', '.join(links)}")
        return Block("product_layout", "\n".join(facts), _LAYOUT_TOKENS)

    def _contents(self, ticket: Ticket, room: float, role: Role) -> list[Block]:
        if watches_reads(self.config):
            return [self.outline()]
        if self._fits_in(min(self.config.context.whole_tokens, room / 2)):
            shown = self._texts(self._own)
            rest = "\n".join(path for path in self._listed if path not in shown)
            lead = "The whole product, as it was when this run began."
            if rest:
                shown["Not shown"] = rest
            return [Block("product_files", f"{lead}\n\n{_laid_out(shown)}")]
        return [self.outline(), *self._named_by(ticket, room, role)]

    def outline(self) -> Block:
        """A map of the product's folders and symbols. If a hook watches reads, it has only the names of files."""
        tokens = self.config.context.map_tokens
        if watches_reads(self.config):
            return Block("product_map", _folders(self._listed, tokens))
        folders = _folders(self._listed, tokens // 2)
        return Block("product_map", f"{folders}\n\n{self._symbols(tokens - tokens_in(folders))}")

    def _fits_in(self, tokens: float) -> bool:
        left = tokens - tokens_in(" ".join(self._listed))
        return left >= 0 and sum(len(path) + size for path, size in self._sizes(self._own)) / BYTES_A_TOKEN <= left

    @cached_property
    def _files(self) -> Mapping[str, str]:
        return self.mirror.listing(self.commit)

    def _object(self, path: str) -> str:
        return self._files[path].split()[2]

    def _sizes(self, paths: list[str]) -> list[tuple[str, int]]:
        sizes = self.mirror.git.sizes(set(map(self._object, paths)))
        return [(path, sizes[self._object(path)]) for path in paths]

    @cached_property
    def _readable(self) -> list[str]:
        hidden = {*self.mirror.git.select(self.commit, _is_not_shown), *self.mirror.lfs.pointers(self.commit)}
        return [path for path in self._files if path not in hidden]

    @cached_property
    def _own(self) -> list[str]:
        """The readable files of the product's folder."""
        return list(filter(self._in_folder, self._readable)) if self.config.product.folder else self._readable

    @cached_property
    def _listed(self) -> list[str]:
        """The product's files, and those directly above its folder, where a monorepo keeps shared settings."""
        above = {"", *map(str, PurePosixPath(self.config.product.folder).parents)}
        return [path for path in self._files if self._in_folder(path) or posixpath.dirname(path) in above]

    def _in_folder(self, path: str) -> bool:
        folder = self.config.product.folder
        return not folder or path.startswith(f"{folder}/")

    def _texts(self, paths: list[str]) -> dict[str, str]:
        contents = self.mirror.git.contents(set(map(self._object, paths)), 10_000_000)
        texts = {path: readable(contents.get(self._object(path), b"\0")) for path in paths}
        return {path: self.scrub(plain(text)) for path, text in texts.items() if "\0" not in text}

    def _grep(self, paths: list[str], *options: str) -> Iterable[tuple[str, str, str]]:
        """Run `git grep` on `paths`. Yields each match's path, line number and text."""
        found = self.mirror.git.attempt("grep", "-InzP", *options, self.commit, "--", *paths).out if paths else ""
        rows = (row.removeprefix(f"{self.commit}:").split("\0") for row in found.split("\n"))
        return ((row[0], row[1], row[2]) for row in rows if len(row) == 3)

    @cached_property
    def _tests(self) -> list[str]:
        return list(matcher(self.config.product.tests).match_files(self._own))

    @cached_property
    def _sources(self) -> list[str]:
        tests = set(self._tests)
        paths = [path for path in self._own if path not in tests and not path.endswith((".md", ".rst", ".txt"))]
        paths = [path for path in paths if not _MIGRATION.search(path)]
        return sorted(paths, key=lambda path: (path.count("/"), path))[:_MOST_FILES_SEARCHED]

    def _symbols(self, tokens: int) -> str:
        """The top-level names of each source file, as many of each as there is room for."""
        names = defaultdict(list)
        for path, _, name in self._grep(self._sources, "-o", "-e", _DEFINES):
            names[path].append(name)
        for most in (100, 16, 8, 4):
            lines = {
                path: f"{path}: {' '.join(list(dict.fromkeys(own))[:most])}{' …' if len(set(own)) > most else ''}"
                for path, own in sorted(names.items(), key=lambda pair: (-len(pair[1]), pair[0].count("/")))
            }
            if len(fitting := _fitting(lines.values(), tokens)) == len(lines):
                break
        return "\n".join(sorted(fitting))

    def _named_by(self, ticket: Ticket, room: float, role: Role) -> list[Block]:
        """The files that the ticket names and their tests, whole or in part, and where else its identifiers occur."""
        text = f"{ticket.card.title}\n{ticket.note.body}"
        names = names_in(text)
        paths, left_out = self._paths_in(ticket.card.files, "")
        # Beside files to change, one that is only mentioned is an example or is to be left alone.
        mentioned = [path for path in self._paths_in((), text)[0] if path not in paths]
        paths, mentioned = (paths, mentioned) if paths else (mentioned, [])
        tests = [path for path in tests_of(paths, self._tests) if path not in paths]
        chars = int(min(self.config.context.named_tokens, room / 4) * BYTES_A_TOKEN)
        test_texts = self._showable(tests[:_MOST_TESTS])
        for_tests = min(sum(map(len, test_texts.values())), chars // 4)
        texts = self._showable(paths[:_MOST_FILES_SHOWN])
        # A long changelog or manual must not crowd out the code.
        prose = {path: text for path, text in texts.items() if path.endswith(_PROSE_SUFFIXES)}
        code = {path: text for path, text in texts.items() if path not in prose}
        shown = fitted_texts(prose, names, chars // 10) if code and prose else {}
        shown = fitted_texts(code or prose, names, chars - for_tests - sum(map(len, shown.values()))) | shown
        shown |= fitted_texts(test_texts, names, min(chars - sum(map(len, shown.values())), chars // 4))
        spare = min(chars - sum(map(len, shown.values())), chars // 8)
        others = self._showable([path for path in mentioned if path not in shown][:_MOST_FILES_SHOWN])
        shown |= fitted_texts(others, names, spare)
        if role.cites_lines:
            whole = texts | test_texts | others
            shown = {path: with_numbers(part) if part == whole[path] else part for path, part in shown.items()}
        homes = self._homes(names)
        sought = [name for name in names if is_distinctive(name) or name in homes]
        mentions = self._mentions(sought, [path for path in self._sources if path not in shown])
        if role.tests and not any(shown.get(path, "").strip() for path in self._tests):
            shown |= self._sample_test(
                sought, ticket.card.files, min(chars - sum(map(len, shown.values())), chars // 16)
            )
        if role.gets_definitions:
            elsewhere = {name: path for name, path in homes.items() if path not in shown}
            shown |= self._definitions(elsewhere, names, min(chars - sum(map(len, shown.values())), chars // 6))
        left_out += [path for path in dict.fromkeys([*paths, *tests, *mentioned]) if path not in shown]
        if left_out:
            shown["Not shown"] = _listed_within(left_out, _LAYOUT_TOKENS)
        return [Block("named_files", _laid_out(shown)), Block("mentions", mentions)]

    def _homes(self, names: list[str]) -> dict[str, str]:
        """The source file that defines each of `names`. A name with several definitions has none."""
        if not names:
            return {}
        wanted = "|".join(names)
        pattern = rf"^(?:\s*(?!const ){KEYWORD}|{KEYWORD})\K(?:{wanted})\b|^(?:{wanted})(?=\(\) *\{{|(?::[^=]+)? =)"
        places = defaultdict(list)
        for path, _, name in self._grep(self._sources, "-o", "-e", pattern):
            places[name].append(path)
        return {name: places[name][0] for name in names if len(places[name]) == 1 and not name.startswith("__")}

    def _definitions(self, homes: Mapping[str, str], members: list[str], chars: int) -> dict[str, str]:
        """The definitions of these names, by file. The files share `chars`, and each passes on what it leaves."""
        texts, shown = self._showable(list(dict.fromkeys(homes.values()))[:_MOST_DEFINING_FILES]), {}
        for number, path in enumerate(sorted(texts, key=lambda path: len(texts[path]))):
            names = [name for name, home in homes.items() if home == path]
            if "\t" in (part := only_definitions(texts[path], names, members, chars // (len(texts) - number))):
                shown[path] = part
                chars -= len(part)
        return shown

    def _sample_test(self, names: list[str], files: Sequence[str], chars: int) -> dict[str, str]:
        """The start of the test file that is nearest to `files` and uses most of `names`."""
        tests = [path for path in self._tests if is_named_as_a_test(path)] or self._tests
        near = {path: max((_nearness(path, file) for file in files), default=(False, 0)) for path in tests}
        tests = sorted(tests, key=near.__getitem__, reverse=True)[:_MOST_FILES_SEARCHED]
        hits = self._grep(tests, "-o", "-e", rf"\b(?:{'|'.join(names)})\b") if names else ()
        uses = Counter(path for path, _ in {(path, name) for path, _, name in hits})
        best = sorted(tests, key=lambda path: (near[path][0], uses[path], near[path]), reverse=True)[:_MOST_TESTS]
        starts = ((path, start_of_tests(text, chars)) for path, text in self._showable(best).items() if text.strip())
        return next(({path: start} for path, start in starts if "\t" in start), {})

    def _paths_in(self, files: Iterable[str], text: str) -> tuple[list[str], list[str]]:
        """The files that a ticket names, and its globs that match too many to show."""
        wanted, too_wide = [], []
        for name in files:
            is_glob = name not in self._files and ("*" in name or name.endswith("/"))
            matched = (
                [path for path in self._files if could_match(f"{name}*" if name[-1] == "/" else name, path)]
                if is_glob
                else [name]
            )
            if len(matched) > _MOST_OF_A_GLOB:
                too_wide.append(f"{name} ({len(matched):,} files)")
            else:
                wanted += matched
        wanted += [word.rstrip(".") for word in re.findall(r"[\w./-]+", text)]
        wanted += [word.strip(".()") for word in re.findall(r"[\w./@$+()\[\]-]+", text)]
        # A ticket may name a file from the product's folder.
        paths = (path for word in wanted for path in (posixpath.join(self.config.product.folder, word), word))
        return [path for path in dict.fromkeys(paths) if path in self._files], too_wide

    def _showable(self, paths: list[str]) -> dict[str, str]:
        readable = set(paths).intersection(self._readable)
        sizes = self._sizes([path for path in paths if path in readable])
        return self._texts([path for path, size in sizes if size <= _LARGEST_FILE_BYTES])

    def _mentions(self, names: list[str], paths: list[str]) -> str:
        """The lines of `paths` that mention `names`. An ordinary word counts only where the product defines it."""
        if not (names := [name for name in names if not name.startswith("__")]):
            return ""
        patterns = (
            rf"\b{name}\b"
            if is_distinctive(name)
            else rf"^(?:\s*(?!const ){KEYWORD}|{KEYWORD}){name}\b|^{name}\(\) *\{{"
            for name in names
        )
        hits = self._grep(paths, "-m3", "-e", "|".join(patterns))
        lines = [f"{path}:{line}: {self.scrub(text.strip()[:2000])[:160]}" for path, line, text in hits]
        return _listed_within(lines, _MENTION_TOKENS)


def _is_not_shown(path: str, entry: str) -> bool:
    """Links and submodules have no text."""
    return not entry.startswith("100") or matcher(_NOT_SHOWN).match_file(path)


def _nearness(path: str, other: str) -> tuple[bool, int]:
    """Whether two paths have one suffix, and how many folders they share."""
    folders = [name.split("/")[:-1] for name in (path, other)]
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(*folders, strict=False)))
    return posixpath.splitext(path)[1] == posixpath.splitext(other)[1], shared


def _listed_within(lines: list[str], tokens: int) -> str:
    shown = _fitting(lines, tokens)
    if len(shown) < len(lines):
        shown.append(f"[and {len(lines) - len(shown):,} more]")
    return "\n".join(shown)


def _laid_out(texts: dict[str, str]) -> str:
    return "\n\n".join(f"=== {path}\n{text.rstrip()}" for path, text in texts.items())


def _folders(paths: Iterable[str], tokens: int) -> str:
    """One line for each folder, shallowest first. The largest folders give a count in place of their files."""
    folders = defaultdict(list)
    for path in paths:
        folder, _, name = path.rpartition("/")
        folders[folder or "."].append(name)
    ordered = sorted(folders.items(), key=lambda pair: (pair[0].count("/"), pair[0]))
    for most in (1000, 40, 20, 8, 0):
        lines = (
            f"{folder}/ {' '.join(names) if len(names) <= max(most, 60 * (folder == '.')) else _tally(names)}"
            for folder, names in ordered
        )
        if len(fitting := _fitting(lines, tokens)) == len(folders):
            return "\n".join(sorted(fitting))
    return "\n".join([*sorted(fitting), f"[and {len(folders) - len(fitting):,} deeper folders]"])


def _tally(names: list[str]) -> str:
    kinds = Counter(PurePosixPath(name).suffix or "other" for name in names).most_common(2)
    return f"({len(names)} files: {' '.join(kind for kind, _ in kinds)})"


def _fitting(lines: Iterable[str], tokens: int) -> list[str]:
    """The first lines, as many as fit. The rest are not asked for."""
    fitting = []
    for line in lines:
        if (tokens := tokens - tokens_in(line + "\n")) < 0:
            break
        fitting.append(line)
    return fitting
