"""Reading a translation file into its messages, whatever its format."""

import gettext
import io
import json
import re
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any
from xml.etree import ElementTree

import javaproperties
import tree_sitter_php
import yaml
from babel.messages.mofile import read_mo
from babel.messages.pofile import PoFileError, read_po
from tree_sitter import Language, Node, Parser

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
# Plural rules are compared on these numbers.
NUMBERS = range(200)
_PLURAL_KEY = re.compile(rf"(.+)[._]({'|'.join(CATEGORIES)})")
_PO_LINE = re.compile(r'\s*(#.*|(msg(ctxt|id|id_plural|str(\[\d+\])?)\s*)?"([^"\\]|\\.)*"\s*)?')
_MOST_MESSAGES = 200_000
_YAML_TAGS = "tag:yaml.org,2002:"

_Pairs = Iterator[tuple[str, Any]]


class BadCatalog(ValueError):
    """The file does not parse."""


class RunsCode(BadCatalog):
    """The file holds more than data."""


@dataclass(frozen=True)
class CatalogEntry:
    """A message's text by plural form, or under "" if it has none. Some formats keep its `source` text beside it."""

    forms: dict[str, str]
    source: dict[str, str] | None = None
    is_python_format: bool = False

    @property
    def is_translated(self) -> bool:
        return any(text.strip() for text in self.forms.values())


@dataclass(frozen=True)
class Catalog:
    """`settings` are the values that are not text. `plural_rule` has gettext's form for each of `NUMBERS`."""

    entries: dict[str, CatalogEntry] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    plural_rule: tuple[int, ...] = ()


@lru_cache(maxsize=8)
def read_catalog(path: str, content: bytes, language: str) -> Catalog:
    """Raises `BadCatalog`, or `RunsCode`."""
    suffix = path.rpartition(".")[2]
    try:
        if suffix in ("po", "pot", "mo"):
            return _gettext(content, is_compiled=suffix == "mo")
        if suffix in ("xlf", "xliff"):
            return _xliff(content)
        text = content.decode("utf-8-sig")
        if suffix == "json":
            return _catalog(_flat("", json.loads(text, object_pairs_hook=tuple)))
        if suffix == "properties":
            return _catalog(iter(javaproperties.loads(text, object_pairs_hook=list)))
        return _catalog(_php(content) if suffix == "php" else _yaml(text, language))
    except BadCatalog:
        raise
    except UnicodeError:
        raise BadCatalog("it is not UTF-8 text") from None
    except (
        ValueError, LookupError, OSError, RecursionError, ZeroDivisionError, struct.error, yaml.YAMLError, PoFileError,
        ElementTree.ParseError,
    ) as error:  # fmt: skip
        raise BadCatalog(f"it is not a valid .{suffix} file: {' '.join(str(error).split())[:300]}") from None


def runs_code(path: str, content: bytes, language: str) -> bool:
    if not path.endswith((".php", ".yml", ".yaml")):
        return False
    try:
        read_catalog(path, content, language)
    except BadCatalog as error:
        return isinstance(error, RunsCode)
    return False


def plural_rule(expression: str) -> tuple[int, ...]:
    return tuple(map(gettext.c2py(expression), NUMBERS))


def _catalog(pairs: _Pairs) -> Catalog:
    """Keys such as `files.one` and `files_other` become the forms of one message."""
    listed = list(islice(pairs, _MOST_MESSAGES + 1))
    if len(listed) > _MOST_MESSAGES:
        raise BadCatalog(f"it has over {_MOST_MESSAGES:,} messages")
    if twice := [key for key, times in Counter(key for key, _ in listed).items() if times > 1]:
        raise BadCatalog(f"`{twice[0]}` is there twice")
    texts = {key: value for key, value in listed if isinstance(value, str)}
    plurals = {key: found.groups() for key in texts if (found := _PLURAL_KEY.fullmatch(key))}
    # In a list of choices, `other` is only one of them.
    choices = {key.rpartition(".")[0] for key in texts if key not in plurals}
    catalog = Catalog(settings={key: repr(value) for key, value in listed if key not in texts})
    for key, text in texts.items():
        stem, form = plurals.get(key, (key, ""))
        if form and (stem in texts or (stem in choices and key[len(stem)] == ".")):
            stem, form = key, ""
        catalog.entries.setdefault(stem, CatalogEntry({})).forms[form] = text
    return catalog


def _flat(key: str, value: Any) -> _Pairs:
    """The leaves of JSON data, in which an object is a tuple of pairs."""
    if not isinstance(value, tuple | list):
        yield key, value
        return
    _refuse_repeats(key, [name for name, _ in value] if isinstance(value, tuple) else [])
    for name, inner in value if isinstance(value, tuple) else enumerate(value):
        yield from _flat(_joined(key, name), inner)


def _joined(key: str, name: object) -> str:
    return f"{key}.{name}" if key else str(name)


def _refuse_repeats(key: str, names: list[str]) -> None:
    """A group that is there twice hides all messages of the first."""
    if len(set(names)) < len(names):
        raise BadCatalog(f"`{_joined(key, Counter(names).most_common(1)[0][0])}` is there twice")


def _yaml(text: str, language: str) -> _Pairs:
    if "<%" in text:
        raise RunsCode("it holds ERB")
    root = yaml.compose(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    groups = root.value if isinstance(root, yaml.MappingNode) else []
    # Rails takes the language from the outermost key, and not from the file's name.
    languages = [str(name.value) for name, _ in groups if re.fullmatch(r"[a-z]{2}([_-][A-Z]\w+)?", str(name.value))]
    if len(groups) == 1 and str(groups[0][0].value).lower().replace("-", "_") == language.lower().replace("-", "_"):
        root = groups[0][1]
    elif languages and len(languages) == len(groups):
        raise BadCatalog(f"its name says `{language}`, and it defines `{'`, `'.join(languages)}`")
    return _yaml_leaves("", root) if root else iter(())


def _yaml_leaves(key: str, node: yaml.Node) -> _Pairs:
    if not re.fullmatch(rf"{_YAML_TAGS}\w+|!", node.tag):
        raise RunsCode(f"it makes an object of `{node.tag}`")
    if isinstance(node, yaml.MappingNode):
        _refuse_repeats(key, [str(name.value) for name, _ in node.value])
        for name, inner in node.value:
            yield from _yaml_leaves(_joined(key, name.value), inner)
    elif isinstance(node, yaml.SequenceNode):
        for number, inner in enumerate(node.value):
            yield from _yaml_leaves(_joined(key, number), inner)
    elif node.tag == f"{_YAML_TAGS}null":
        yield key, ""
    else:
        # To Ruby, an unquoted `:name` is a symbol, which stands for another message.
        is_symbol = node.value.startswith(":") and not getattr(node, "style", None)
        yield key, node.value if node.tag in (f"{_YAML_TAGS}str", "!") and not is_symbol else [node.value]


def _php(content: bytes) -> _Pairs:
    root = Parser(Language(tree_sitter_php.language_php())).parse(content).root_node
    if not content.startswith(b"<?php"):
        raise BadCatalog("it must begin with `<?php`, since PHP prints whatever comes before, even a byte order mark")
    if root.has_error:
        raise BadCatalog("it is not valid PHP")
    statements = [
        node for node in _parts(root) if not re.fullmatch(r"<\?php|\?>\s*|declare ?\(\w+ ?= ?1\);", _text(node))
    ]
    if [node.type for node in statements] != ["return_statement"] or not _parts(statements[0]):
        raise RunsCode("it does more than return an array")
    return _flat("", _php_value(_parts(statements[0])[0]))


def _php_value(node: Node) -> Any:
    if node.type == "array_creation_expression":
        items = [list(map(_php_value, _parts(item))) for item in _parts(node)]
        return tuple((str(item[0] if item[1:] else number), item[-1]) for number, item in enumerate(items))
    if node.type in ("integer", "float", "boolean", "null"):
        return _text(node).encode()
    is_literal = all(part.type in ("string_content", "escape_sequence") for part in node.named_children)
    if node.type in ("string", "encapsed_string") and is_literal:
        text = _text(node)[1:-1]
        # An escape by number could spell out anything.
        if node.type == "string" or not re.search(r"\\[0-7xu]", text):
            return re.sub(r"""\\(['"\\$])""", r"\1", text)
    raise RunsCode(f"line {node.start_point.row + 1} is not plain text")


def _parts(node: Node) -> list[Node]:
    return [part for part in node.named_children if part.type != "comment"]


def _text(node: Node) -> str:
    return (node.text or b"").decode()


def _gettext(content: bytes, *, is_compiled: bool) -> Catalog:
    if is_compiled:
        read = read_mo(io.BytesIO(content))
    else:
        _refuse_what_msgfmt_refuses(content)
        read = read_po(io.BytesIO(content), ignore_obsolete=True, abort_invalid=True)
        if len(re.findall(rb"(?m)^\s*msgid\s", content)) > len(read) + 1:
            raise BadCatalog("a msgid is there twice")
    catalog = Catalog(plural_rule=plural_rule(read.plural_expr))
    for message in read:
        if not message.id:
            continue
        ids, texts = message.id, message.string or ""
        source = {"": ids} if isinstance(ids, str) else {"one": ids[0], "other": ids[1]}
        forms = {"": texts} if isinstance(texts, str) else {str(number): text for number, text in enumerate(texts)}
        context = message.context.decode() if isinstance(message.context, bytes) else message.context
        key = " | ".join(filter(None, [context, next(iter(source.values()))]))
        catalog.entries[key] = CatalogEntry({} if message.fuzzy else forms, source, "python-format" in message.flags)
    return catalog


def _refuse_what_msgfmt_refuses(content: bytes) -> None:
    """Babel passes over these."""
    if content.startswith(b"\xef\xbb\xbf"):
        raise BadCatalog("it begins with a byte order mark, which gettext refuses")
    for number, line in enumerate(content.splitlines(), 1):
        if not _PO_LINE.fullmatch(line.decode("latin-1")):
            raise BadCatalog(f"line {number} is neither a comment nor a quoted text")


def _xliff(content: bytes) -> Catalog:
    if b"<!ENTITY" in content:
        raise BadCatalog("it defines an entity")

    def inside(element: ElementTree.Element | None) -> str:
        if element is None:
            return ""
        tags = (f"{{{{{part.get('id', '')}}}}}{inside(part)}{part.tail or ''}" for part in element)
        return (element.text or "") + "".join(tags)

    root = ElementTree.fromstring(content)
    units = [*root.iterfind(".//{*}trans-unit"), *root.iterfind(".//{*}unit")]
    keys = [unit.get("resname") or unit.get("id", "") for unit in units]
    _refuse_repeats("", keys)
    texts = [[" ".join(map(inside, unit.iterfind(f".//{{*}}{tag}"))) for tag in ("target", "source")] for unit in units]
    return Catalog(
        {key: CatalogEntry({"": target}, {"": source}) for key, (target, source) in zip(keys, texts, strict=True)}
    )
