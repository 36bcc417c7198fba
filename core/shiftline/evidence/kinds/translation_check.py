"""The evidence for `translation`: each changed message is compared with its source."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from babel import Locale
from babel.messages.plurals import get_plural

from shiftline.evidence.changed_tree import ChangedTree
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.kinds.translations.formats import (
    CATEGORIES,
    NUMBERS,
    BadCatalog,
    Catalog,
    CatalogEntry,
    plural_rule,
    read_catalog,
)
from shiftline.evidence.kinds.translations.messages import Grammar, changes_a_number, markup_and_addresses, mismatches
from shiftline.evidence.kinds.translations.names import CatalogName, catalog_name
from shiftline.journal.evidence import Kinds
from shiftline.journal.record import Record
from shiftline.repo.diff import File

# These hold formats and places, in which no word is translated.
_SETTING = re.compile(r"number\..*|(date|time)\.(formats|order)\..*|i18n\..*|(.*[._])?(url|href|path|currency)")
_MOST_SHOWN, _SEARCHED_AT_ONCE = 50, 200


class TranslationCheck(Record):
    """`faults` are for the developer to fix, and `doubts` for the operator to judge. `messages` were compared."""

    languages: list[str] = []
    messages: int = 0
    faults: list[str] = []
    doubts: list[str] = []

    def obstacles(self) -> Iterator[str]:
        if self.faults:
            yield "a translation does not match its source"
        if self.doubts:
            yield "a translation needs your eyes"


def check_translations(files: Sequence[File], roles: FileRoles, kinds: Kinds) -> TranslationCheck:
    """Check the messages that a change adds, edits or removes. What was wrong before is not held against it."""
    paths = kinds.paths("translation")
    checker = _Checker(files, roles)
    names = {file.path: name for file in files if file.path in paths and (name := catalog_name(file.path))}
    for file in (file for file in files if file.path in paths):
        if file.path not in names or not file.new or len(file.paths) > 1:
            checker.doubts.append(f"{file.paths[0]} is removed or renamed")
            continue
        try:
            checker.check(file.path, names[file.path])
        except BadCatalog as error:
            checker.faults.append(f"{file.path} cannot be read: {error}")
    return TranslationCheck(
        languages=sorted({name.language for name in names.values()} - {""}),
        messages=checker.messages,
        faults=list(dict.fromkeys(checker.faults))[:_MOST_SHOWN],
        doubts=list(dict.fromkeys(checker.doubts))[:_MOST_SHOWN],
    )


@dataclass
class _Checker:
    files: Sequence[File]
    roles: FileRoles
    messages: int = 0
    faults: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    @cached_property
    def _before(self) -> ChangedTree:
        return ChangedTree(self.roles.mirror, self.roles.base)

    @cached_property
    def _after(self) -> ChangedTree:
        return ChangedTree(self.roles.mirror, self.roles.base, self.files)

    def check(self, path: str, name: CatalogName) -> None:
        new = read_catalog(path, self._after.content(path), name.language)
        if path.endswith((".po", ".mo")):
            self._check_compiled(path[:-3], name)
        if path.endswith((".mo", ".pot")):
            return
        old = _read_if_sound(self._before, path, name)
        changed = {key: entry for key, entry in new.entries.items() if entry != old.entries.get(key)}
        settings = [key for key in old.settings | new.settings if old.settings.get(key) != new.settings.get(key)]
        settings += [key for key in changed if _SETTING.fullmatch(key) and not changed[key].source]
        source = self._source_of(path, name)
        copied = set(new.settings.items()) & set(source.settings.items() if source else ())
        own = [key for key in settings if (key, new.settings.get(key)) not in copied]
        self.doubts += [_about(path, key, "is a setting, and not a text") for key in own]
        changed = {key: entry for key, entry in changed.items() if key not in settings and entry.is_translated}
        self.messages += len(changed)
        if new.plural_rule != old.plural_rule and name.locale and _has_plurals(new):
            usual = get_plural(name.locale)
            if not (new.plural_rule == plural_rule(usual.plural_expr) or _follows_cldr(new.plural_rule, name.locale)):
                self.doubts.append(f"{path}: its Plural-Forms are not the usual ones, `{usual.plural_forms}`")
        if source or any(entry.source for entry in new.entries.values()) or _has_texts_as_keys(new):
            self._check_translation(path, name, old, new, changed, source or Catalog())
        else:
            self._check_source(path, name, old, new, changed)

    def _check_translation(
        self,
        path: str,
        name: CatalogName,
        old: Catalog,
        new: Catalog,
        changed: Mapping[str, CatalogEntry],
        source: Catalog,
    ) -> None:
        keys_are_texts = _has_texts_as_keys(new) or _has_texts_as_keys(old)

        def source_text(key: str, entry: CatalogEntry) -> Mapping[str, str] | None:
            known = source.entries.get(key)
            # Symfony puts an id, and not the text, in the `source` of an XLIFF file.
            if known and known.is_translated and not path.endswith(".po"):
                return known.forms
            return entry.source or ({"": key} if keys_are_texts else known.forms if known else None)

        lost = {key: entry for key, entry in old.entries.items() if entry.is_translated and not _has(new, key)}
        unlisted = {key: entry for key, entry in (lost | dict(changed)).items() if key not in source.entries}
        in_use = self._in_use({key: text for key, one in unlisted.items() if (text := source_text(key, one))})
        grammar = _grammar(path, name, new)
        for key, entry in changed.items():
            text = source_text(key, entry)
            if not text or not (key in source.entries or key in in_use or (key in old.entries and entry.source)):
                self.faults.append(_about(path, key, "is not in the source language"))
                continue
            self.faults += [_about(path, key, fault) for fault in mismatches(text, entry, grammar)]
            if changes_a_number(text, entry):
                self.doubts.append(_about(path, key, "has another number than its source"))
        for key in lost:
            if key in in_use or (key in source.entries and (key in new.entries or not path.endswith(".po"))):
                self.faults.append(_about(path, key, "loses its translation"))
        if path not in self._before.paths and not name.is_english:
            missing = (key for key in source.entries | new.entries if not (_has(new, key) or _SETTING.fullmatch(key)))
            self.faults += [_about(path, key, "is not translated") for key in missing]

    def _check_source(
        self, path: str, name: CatalogName, old: Catalog, new: Catalog, changed: Mapping[str, CatalogEntry]
    ) -> None:
        """The source language is compared with what it was. Only the code says whether a difference is right."""
        grammar = _grammar(path, name, new)
        known = set().union(
            *(markup_and_addresses(text) for one in old.entries.values() for text in one.forms.values())
        )
        for key, entry in changed.items():
            if _has(old, key):
                before = old.entries[key].forms
                self.doubts += [_about(path, key, fault) for fault in mismatches(before, entry, grammar)]
                if changes_a_number(before, entry):
                    self.doubts.append(_about(path, key, "has another number than before"))
                continue
            self.faults += [_about(path, key, fault) for fault in mismatches(entry.forms, entry, grammar)]
            if added := set().union(*map(markup_and_addresses, entry.forms.values())) - known:
                self.doubts.append(_about(path, key, f"has new markup or a new address, `{min(added)[:80]}`"))
        removed = [key for key in old.entries if _has(old, key) and not _has(new, key)]
        in_use = self._in_use({key: {"": key} for key in removed})
        dropped = "\n".join(file.old.text for file in self.files if file.old and not catalog_name(file.path))
        self.faults += [_about(path, key, "is removed, and the product still uses it") for key in in_use]
        # A key that no code spelled out may be put together at run time.
        self.doubts += [_about(path, key, "is removed") for key in removed if key not in in_use and key not in dropped]

    def _check_compiled(self, stem: str, name: CatalogName) -> None:
        """A product that keeps its `.mo` files in git shows those, whatever the `.po` says."""
        if f"{stem}.mo" not in self._after.paths:
            return
        written, compiled = (
            {
                key: one.forms
                for key, one in _read_if_sound(self._after, path, name).entries.items()
                if one.is_translated
            }
            for path in (f"{stem}.po", f"{stem}.mo")
        )
        if written != compiled:
            self.faults.append(f"{stem}.mo is not compiled from {stem}.po as that is now")

    def _source_of(self, path: str, name: CatalogName) -> Catalog | None:
        """The same file in the source language, which is English, or else the language with the most text."""
        others = {
            other: own
            for other in self._after.paths
            if other.endswith(name.after)
            and other.startswith(name.before[:-1])
            and (own := catalog_name(other))
            and (own.before, own.after) == (name.before, name.after)
            and (other in self._before.paths or own.is_english)
        }
        english = sorted(
            (len(own.language), "US" not in other, other) for other, own in others.items() if own.is_english
        )
        chosen = (
            english[0][2]
            if english
            else max(sorted(others), key=lambda one: self._size(one, others[one]), default=path)
        )
        return None if chosen == path else _read_if_sound(self._after, chosen, others[chosen])

    def _size(self, path: str, name: CatalogName) -> int:
        return len(_read_if_sound(self._before, path, name).entries)

    def _in_use(self, texts: Mapping[str, Mapping[str, str]]) -> list[str]:
        """The keys whose text, or a long part of it, is in a file of the changed product that is not a translation."""
        parts = {key: _longest_part(next(iter(forms.values()))) for key, forms in texts.items()}
        wanted, changed = sorted(set(parts.values()) - {""}), {path for file in self.files for path in file.paths}
        paths = set(changed & self._after.paths) if wanted else set()
        for start in range(0, len(wanted), _SEARCHED_AT_ONCE):
            options = (word for part in wanted[start : start + _SEARCHED_AT_ONCE] for word in ("-e", part))
            paths.update(self.roles.grep("-F", *options))
        code = "\n".join(
            self._after.text(path) for path in paths if not (catalog_name(path) or self.roles.is_prose(path))
        )
        return [key for key, part in parts.items() if part in code]


def _longest_part(text: str) -> str:
    """A piece that code would spell the same way, though it escapes, wraps or interpolates the rest."""
    pieces = re.split(r"""%\(\w+\)\w|\{[^}]*\}|[\n\0"'\\%<>&]""", text)
    return " ".join(max(pieces, key=len).split(" ")[:4]).strip()


def _grammar(path: str, name: CatalogName, catalog: Catalog) -> Grammar:
    locale = name.locale
    if catalog.plural_rule:
        sizes = Counter(map(str, catalog.plural_rule))
    else:
        sizes = Counter(map(locale.plural_form, NUMBERS)) if locale else Counter(one=1)
        sizes["other"] += len(NUMBERS)
    # French has one form for both 0 and 1.
    exact = {form for form, size in sizes.items() if size <= 2} | {"zero", "bar 0", "bar 1"}
    return Grammar(path.rpartition(".")[2], tuple(sorted(sizes)), frozenset(exact))


def _read_if_sound(tree: ChangedTree, path: str, name: CatalogName) -> Catalog:
    try:
        return read_catalog(path, tree.content(path), name.language) if path in tree.paths else Catalog()
    except BadCatalog:
        return Catalog()


def _has(catalog: Catalog, key: str) -> bool:
    return key in catalog.entries and catalog.entries[key].is_translated


def _follows_cldr(rule: Sequence[int], locale: Locale) -> bool:
    """Whether the rule has one form for each of the language's categories, in their order."""
    pairs = sorted({(CATEGORIES.index(locale.plural_form(number)), rule[number]) for number in NUMBERS})
    return all(one[0] < other[0] and one[1] < other[1] for one, other in pairwise(pairs))


def _has_plurals(catalog: Catalog) -> bool:
    return any("0" in entry.forms for entry in catalog.entries.values())


def _has_texts_as_keys(catalog: Catalog) -> bool:
    return 2 * sum(" " in key for key in catalog.entries) > len(catalog.entries)


def _about(path: str, key: str, text: str) -> str:
    return f"{path}: `{' '.join(key.split())[:80]}` {text}"
