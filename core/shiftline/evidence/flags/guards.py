"""Guards that a change removes from Python, TypeScript, JavaScript or Go: checks that stop a function going on."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.ecosystems.common.nodes import (
    CALLS,
    FUNCTIONS,
    NAMES,
    ancestors,
    callee,
    field,
    function_name,
    lines_of,
    parse,
    text_of,
    walk,
)
from shiftline.repo.diff import File, Hunk, Version

_ABOUT_ACCESS = re.compile(
    r"\b(auth(n|z|ed|entic\w+|ori[sz]\w+)?|unauthori[sz]ed|permissions?|permitted|perms?|forbidden|denied|admin|staff"
    r"|superuser|roles?|owner|acl|csrf|login|logged|can|may|allowed|401|403)\b"
)
_RAISES = ("raise_statement", "throw_statement", "assert_statement")
_MOST_LOOKUPS, _MOST_FILES = 20, 5


@dataclass(frozen=True)
class RemovedGuard:
    file: File
    hunk: Hunk
    text: str
    about_access: bool


def removed_guards(files: list[File], roles: FileRoles) -> Iterator[RemovedGuard]:
    """A guard counts as kept if its function still has it, or if that function is gone and the guard has moved."""
    sources = [file for file in files if roles.of(file) == "source"]
    before, after = Counter[str](), Counter[str]()
    for file in sources:
        before.update(key for _, key, _ in _guards(file.old))
        after.update(key for _, key, _ in _guards(file.new))
    lookups = iter(range(_MOST_LOOKUPS))
    for file in sources:
        if not (file.old and file.new and parse(file.new.path, file.new.content)):
            continue
        kept = _by_function(file.new)
        hunks = {row.old: hunk for hunk in file.hunks for row in hunk.rows if row.sign == "-"}
        for function, key, node in _guards(file.old):
            hunk = next((hunks[line] for line in lines_of(node) if line in hunks), None)
            is_kept = key in kept[function] if function in kept else after[key] >= before[key]
            if not hunk or is_kept:
                continue
            where = f" in {function}" if function else ""
            if node.type == "if_statement":
                if after[key] < before[key] and _stops(file.old, function) > _stops(file.new, function):
                    text = f"removes the check `{_short(field(node, 'condition'))}`{where}"
                    yield RemovedGuard(file, hunk, text, _is_about_access(text_of(node)))
            elif _is_about_access(key):
                yield RemovedGuard(file, hunk, f"removes the call to `{key}`{where}", True)
            elif _only_checks(node) and next(lookups, None) is not None and (raised := _raised_by(key, roles)):
                yield RemovedGuard(file, hunk, f"removes the call to `{key}`{where}", _is_about_access(raised))


def _guards(side: Version | None) -> Iterator[tuple[str, str, Node]]:
    """Whatever may be a guard, with its function and a key by which to find it again."""
    parsed = side and parse(side.path, side.content)
    for node in walk(parsed.root) if parsed else ():
        if node.type in CALLS:
            yield _function_of(node), callee(node)[-1], node
        elif node.type in NAMES and node.parent and _is_applied(node, node.parent):
            yield _function_of(node), text_of(node), node
        elif node.type == "if_statement" and _stops_with_an_error(node):
            yield _function_of(node), " ".join(field(node, "condition").split()), node


def _is_applied(name: Node, parent: Node) -> bool:
    """A decorator, or middleware that is passed by name, such as `requireAdmin`."""
    is_verb_phrase = re.match(r"(require|ensure|check|verify|with|must)[A-Z_]|auth(enticate|orize)?$", text_of(name))
    return parent.type == "decorator" or (parent.type in ("arguments", "argument_list") and bool(is_verb_phrase))


def _by_function(side: Version) -> dict[str, set[str]]:
    parsed = parse(side.path, side.content)
    found: dict[str, set[str]] = defaultdict(set)
    for node in walk(parsed.root) if parsed else ():
        if node.type in FUNCTIONS and (name := function_name(node)):
            found[_function_of(node, name)] |= set()
    for function, key, _ in _guards(side):
        found[function].add(key)
    return dict(found)


def _function_of(node: Node, own_name: str = "") -> str:
    """The enclosing class and function. A decorator belongs to what it decorates."""
    names = [own_name]
    for outer in ancestors(node):
        if outer.type == "decorator" and outer.parent and (decorated := outer.parent.child_by_field_name("definition")):
            names.append(field(decorated, "name"))
        elif outer.type in (*FUNCTIONS, "class_definition", "class_declaration"):
            names.append(function_name(outer))
    return ".".join(filter(None, reversed(names)))


def _stops(side: Version, function: str) -> int:
    return sum(name == function and node.type == "if_statement" for name, _, node in _guards(side))


def _stops_with_an_error(condition: Node) -> bool:
    body = condition.child_by_field_name("consequence")
    statements = [body, *walk(body, ["if_statement", *FUNCTIONS])] if body else []
    return any(
        node.type in _RAISES
        or (node.type == "return_statement" and bool(re.search(r"[Ee]rr|Forbidden|40[13]", text_of(node))))
        for node in statements
    )


def _only_checks(node: Node) -> bool:
    """Whether a call's result is not used, or is used only to decide whether to stop."""
    for outer in ancestors(node):
        if outer.type in ("expression_statement", "decorator"):
            return True
        if outer.type == "if_statement":
            return _stops_with_an_error(outer)
        if outer.type not in _PASS_THROUGH:
            return False
    return False


_PASS_THROUGH = (
    "await", "await_expression", "not_operator", "unary_expression", "parenthesized_expression", "boolean_operator",
    "binary_expression", "expression_list", "short_var_declaration",
)  # fmt: skip


def _raised_by(name: str, roles: FileRoles) -> str:
    """The statements with which the product's own function of this name stops. Empty if there are none."""
    if not re.fullmatch(r"\w+", name):
        return ""
    pattern = rf"(def|function|func|const|async)( \([^)]*\))? {name}\b|^\s+{name}\(.*\{{$"
    listed = roles.mirror.git.attempt("grep", "-l", "-z", "-E", "-e", pattern, roles.base).out.split("\0")
    stops = []
    for path in [entry.partition(":")[2] for entry in listed if entry][:_MOST_FILES]:
        parsed = parse(path, roles.mirror.git.read(f"{roles.base}:{path}"))
        for function in walk(parsed.root) if parsed else ():
            if function.type in FUNCTIONS and function_name(function) == name:
                inside = list(walk(function))
                stops += [node for node in inside if node.type == "if_statement" and _stops_with_an_error(node)]
                stops += [node for node in inside if node.type in _RAISES]
    return "\n".join(map(text_of, stops))


def _is_about_access(code: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", code).lower()
    return bool(_ABOUT_ACCESS.search(words))


def _short(code: str) -> str:
    return " ".join(code.split())[:60]
