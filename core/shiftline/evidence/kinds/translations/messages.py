"""How a translated message differs from its source, in all that is not wording."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from pyicumessageformat import Parser

from shiftline.evidence.kinds.translations.formats import CatalogEntry

_NAMED = (
    r"%\(\w+\)[-+#0\d.]*[a-zA-Z]|%\{\w+\}|%<\w+>[-+#0\d.]*[a-z]|%[a-z_]{2,}%|\{\{+[^{}]*\}\}+|\$?\{[^{}]*\}"
    r"|\$t\([^)]*\)|@(?:\.\w+)?:[\w.]*\w|\$[A-Z_]+\$"
)
_PRINTF = r"%(?:(?P<position>\d+)\$)?(?P<type>[-+#0]?\d*(?:\.\d+)?l{0,2}[sdifuxXrv@])"
_PLACEHOLDER = re.compile(rf"%%|{_NAMED}|{_PRINTF}")
_WITH_COLON = re.compile(r"(?<![A-Za-z0-9:]):[A-Za-z][A-Za-z_]*")
_COUNT = re.compile(r"(?i)\W*(\w*count\w*|n|num\w*|total|0)\b.*")
_ICU = re.compile(r"\{\s*\w+\s*,\s*(plural|select|selectordinal)\s*,")
_TAG = re.compile(r"<[/!?%]?[A-Za-z0-9][^<>]*>|<[/!?%A-Za-z]\S*|\]\([^)]*\)")
_WORDED_ATTRIBUTE = re.compile(r"""\b(title|alt|aria-label)=("[^"<>]*"|'[^'<>]*')""")
_ADDRESS = re.compile(
    r"(?i)(?:[a-z]+://|www\.|\b(?:javascript|mailto|tel|data):(?=[a-z+\d]))[!#-&*-;=?-Z_a-z~]*"
    r"|[a-z\d._+-]+@[\w-]+\.[a-z.]+"
    r"|(?-i:[A-Za-z\d-]{2,}(?:\.[a-z\d-]+)*\.(?:com|org|net|info|biz|io|co|app|dev|xyz|top|site|online|shop|link|me"
    r"|ly|eu|de|fr|es|it|nl|pl|uk|ru|cn|br|example|[a-z]{2,}(?=/))(?![a-z])(?:/[!#-&*-;=?-Z_a-z~]*)?)"
)


@dataclass(frozen=True)
class Grammar:
    """What a file's language and format ask of a message.

    `forms` are the plural forms that it needs. Those that are `exact` stand for one number, and need not show it.
    """

    suffix: str
    forms: tuple[str, ...]
    exact: frozenset[str]


def mismatches(source: Mapping[str, str], entry: CatalogEntry, grammar: Grammar) -> Iterator[str]:
    """What is wrong with `entry` as a translation of `source`. Each is read after the message's key."""
    forms = entry.forms
    is_plural = len(source) > 1 or ("other" in source and len(forms) > 1)
    if is_plural and (lacking := [form for form in grammar.forms if not forms.get(form, "").strip()]):
        yield f"lacks the plural form {_listed(lacking)}"
    elif "" in source and "" not in forms and "other" not in forms:
        yield "has plural forms, and its source has none"
    if grammar.suffix in ("php", "json") and "" in source and "" in forms and not _ICU.search(source[""]):
        source, forms = _split_at_bars(source[""]), _split_at_bars(forms[""])
        if (len(source) > 1) != (len(forms) > 1) and (len(forms) > 1 or grammar.forms != ("other",)):
            yield "differs from its source in the forms that `|` separates"
    for form, text in forms.items():
        try:
            yield from _about_text(source, text, grammar, form in grammar.exact, entry.is_python_format) if text else ()
        except SyntaxError as error:
            yield f"is not a valid ICU message: {error}"


def changes_a_number(source: Mapping[str, str], entry: CatalogEntry) -> bool:
    """Whether one number takes the place of another, or a long one is new. Languages spell out different numbers."""
    before, after = _numbers(source), _numbers(entry.forms)
    new = after - before
    return bool(new - {1} and before - after) or any(number >= 10_000 for number in new)


def markup_and_addresses(text: str) -> set[str]:
    return {*_tags(text), *_addresses(text)}


def _about_text(
    source: Mapping[str, str], text: str, grammar: Grammar, is_exact: bool, is_python: bool
) -> Iterator[str]:
    each = [_placeholders(own, grammar, is_python) for own in source.values()]
    model = source.get("other", list(source.values())[-1])
    needed, found = _placeholders(model, grammar, is_python), _placeholders(text, grammar, is_python)
    if is_exact:
        needed = {name for name in needed.intersection(*each) if not _COUNT.fullmatch(name)}
    selectors = {f"{{{name}}}" for name in re.findall(r"\{\s*(\w+)\s*,", model)}
    if lost := needed - found:
        yield f"lacks the placeholder {_listed(lost)}"
    if new := found.difference(*each, selectors):
        yield f"has the placeholder {_listed(new)}, which its source lacks"
    if _ICU.search(text):
        yield from _about_choices(Parser().parse(text), Parser().parse(model), grammar)
    elif _ICU.search(model) and (len(grammar.forms) > 1 or "select" in model):
        yield "lacks the choices that its source has"
    elif needed and (stray := _strays(text, model, grammar) - _strays(model, model, grammar)):
        yield f"has a stray {_listed(stray)}"
    known = set().union(*map(markup_and_addresses, source.values()))
    if new := markup_and_addresses(text) - known:
        yield f"has new markup or a new address, {_listed(new)}"
    elif not any(_keeps_markup(own, text) for own in source.values()):
        yield "lacks some of its source's markup or addresses"


def _keeps_markup(source: str, text: str) -> bool:
    if _ICU.search(source):
        return markup_and_addresses(source) == markup_and_addresses(text)
    return _tags(source) == _tags(text) and _addresses(source) == _addresses(text)


def _placeholders(text: str, grammar: Grammar, is_python: bool) -> set[str]:
    """Those without a name get their position, so that a swap shows. Python cannot number them in the text."""
    if _ICU.search(text):
        return _arguments(Parser().parse(text))
    positions, names = count(1), set()
    for found in _PLACEHOLDER.finditer(text):
        if found["type"] and not (is_python and found["position"]):
            names.add(f"%{found['type']} (argument {found['position'] or next(positions)})")
        elif found[0] != "%%":
            # The branches of a Java choice are words.
            names.add(re.sub(r",choice,.*", "}", found[0].replace(" ", "")))
    return names | (
        {name.lower() for name in _WITH_COLON.findall(text)} if grammar.suffix in ("php", "json") else set()
    )


def _strays(text: str, model: str, grammar: Grammar) -> set[str]:
    """The characters outside placeholders that a formatter would stumble over, or take as an escape."""
    signs = "{}%" if re.search(rf"%\(|{_PRINTF}", model) else "{}"
    strays = set(_PLACEHOLDER.sub("", text)) & set(signs)
    quote = {"properties": r"'", "json": r"'\{(?!\{)"}.get(grammar.suffix)
    return strays | ({"'"} if quote and "{" in model and re.search(quote, text.replace("''", "")) else set())


def _arguments(parts: list[Any]) -> set[str]:
    """The values that an ICU message shows."""
    names = set()
    for part in (part for part in parts if isinstance(part, dict)):
        names |= (
            set().union(*map(_arguments, part["options"].values())) if "options" in part else {f"{{{part['name']}}}"}
        )
    return names


def _choices(parts: list[Any]) -> Iterator[dict[str, Any]]:
    for part in parts:
        if isinstance(part, dict) and "options" in part:
            yield part
            for branch in part["options"].values():
                yield from _choices(branch)


def _about_choices(parts: list[Any], model: list[Any], grammar: Grammar) -> Iterator[str]:
    known = {choice["name"]: choice for choice in _choices(model)}
    for choice in _choices(parts):
        name, options = choice["name"], choice["options"]
        if name not in known and f"{{{name}}}" not in _arguments(model):
            yield f"chooses by `{name}`, which its source lacks"
        elif choice["type"] == "select" and set(options) != set(known.get(name, choice)["options"]):
            yield f"has other choices for `{name}` than its source"
        elif choice["type"] == "plural":
            given = {*options, *(["one"] if "=1" in options and "one" in grammar.exact else [])}
            if lacking := [form for form in grammar.forms if form not in given]:
                yield f"lacks the plural form {_listed(lacking)}"
            for form in (form for form in grammar.forms if form in options and form not in grammar.exact):
                if lost := _arguments(options["other"]) - _arguments(options[form]):
                    yield f"lacks the placeholder {_listed(lost)} in the form `{form}`"


def _split_at_bars(text: str) -> dict[str, str]:
    """The forms as Laravel and vue-i18n write them, of which the last is the general one."""
    *first, last = text.split("|")
    return {**{f"bar {number}": form for number, form in enumerate(first)}, "other": last} if first else {"": text}


def _tags(text: str) -> Counter[str]:
    tags = _TAG.findall(re.sub(r"%<\w+>", "", text))
    return Counter(re.sub(r"\s*/?>$", ">", _WORDED_ATTRIBUTE.sub(r"\1", tag).replace("'", '"')) for tag in tags)


def _addresses(text: str) -> set[str]:
    return {found.rstrip(".,:;!?") for found in _ADDRESS.findall(_PLACEHOLDER.sub(" ", html.unescape(text)))}


def _numbers(forms: Mapping[str, str]) -> set[int]:
    words = " ".join(_TAG.sub("", text if _ICU.search(text) else _PLACEHOLDER.sub("", text)) for text in forms.values())
    return {int(re.sub(r"\D", "", found)[:100]) for found in re.findall(r"(?<![=#\d])\d+(?:[.,\s-]\d+)*", words)}


def _listed(names: list[str] | set[str]) -> str:
    return ", ".join(f"`{name[:80]}`" for name in sorted(names)[:3])
