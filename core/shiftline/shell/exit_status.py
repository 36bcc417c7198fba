"""Whether a shell script's exit status can report a failure, told from its syntax tree."""

import re
from dataclasses import dataclass

from tree_sitter import Node

from shiftline.shell.parsing import Invocation, invocation_of, parse, script_given, walk

# These succeed whatever the product does.
_ALWAYS_SUCCEED = {"true", ":", "echo", "printf", "cd", "pwd", "set", "sleep", "date"}
# At the end of a pipeline these succeed whatever they read.
_FILTERS = {
    "awk", "cat", "column", "cut", "fold", "head", "less", "more", "nl", "paste", "rev", "sed", "sort", "tac", "tail",
    "tee", "tr", "uniq", "wc",
}  # fmt: skip
# The arguments with which a filter does judge its input.
_FILTER_JUDGES = {"awk": r"\bexit\b|^-f", "sed": r"[qQ] *[1-9]|^-f", "sort": r"^-[a-zA-Z]*[cC]|^--check"}
_SEQUENCES = ("program", "subshell", "compound_statement", "do_group", "command_substitution", "else_clause")


def can_fail(script: str) -> bool:
    """Whether the script can exit with an error. Anything that is not understood counts as able to fail."""
    return script.strip(" ;") != "exit" and _Shell().runs(script)


@dataclass
class _Shell:
    """The options that are in force at a point of the script."""

    errexit: bool = False
    pipefail: bool = False

    def runs(self, script: str) -> bool:
        root = parse(script)
        return root.has_error or self.can_fail(root)

    def can_fail(self, node: Node) -> bool:
        children = [child for child in node.named_children if child.type != "comment"]
        if node.type in _SEQUENCES and node.children and node.children[0].type != "((":
            return self._sequence(children)
        match node.type:
            case "command":
                return self._command(node)
            case "list":
                return self._list(node, children[0], children[-1])
            case "pipeline":
                return self._pipeline(children)
            case "redirected_statement":
                reads_a_file = any(child.children[0].type == "<" for child in children[1:] if child.children)
                return self.can_fail(children[0]) or reads_a_file
            case "if_statement" | "elif_clause":
                return self._branches(node)
            case "for_statement" | "while_statement":
                return self.can_fail(children[-1])
            case "variable_assignment":
                value = node.child_by_field_name("value")
                return value is not None and any(map(self.can_fail, _find(value, "command_substitution")))
            case "declaration_command" | "unset_command" | "function_definition":
                return False
        return True

    def _sequence(self, statements: list[Node]) -> bool:
        """Whether a sequence can fail. Only its last statement counts, unless an earlier one can end the script."""
        fails = False
        for statement in statements:
            in_background = statement.next_sibling is not None and statement.next_sibling.type == "&"
            fails = self.can_fail(statement) and not in_background
            # `set -e` does not stop at a command whose status is inverted.
            if _can_end_in_failure(statement) or (fails and self.errexit and statement.type != "negated_command"):
                return True
        return fails

    def _list(self, node: Node, first: Node, second: Node) -> bool:
        first_fails = self.can_fail(first)
        second_fails = self.can_fail(second)
        if any(child.type == "&&" for child in node.children):
            return first_fails or second_fails
        return first_fails and second_fails

    def _pipeline(self, parts: list[Node]) -> bool:
        if self.pipefail and any(map(self.can_fail, parts[:-1])):
            return True
        last = parts[-1]
        if last.type == "redirected_statement":
            last = last.named_children[0]
        call = invocation_of(last) if last.type == "command" else None
        return not (call and _only_filters(call)) and self.can_fail(last)

    def _branches(self, node: Node) -> bool:
        after_then = node.children[[child.type for child in node.children].index("then") :]
        parts = [child for child in after_then if child.is_named and child.type != "comment"]
        others = [part for part in parts if part.type in ("elif_clause", "else_clause")]
        return self._sequence([part for part in parts if part not in others]) or any(map(self.can_fail, others))

    def _command(self, node: Node) -> bool:
        call = invocation_of(node)
        if call is None or call.is_own:
            return True
        if (inner := script_given(call, node)) is not None:
            shell = _Shell()
            shell._set(call.arguments)
            return shell.runs(inner)
        if call.program == "set":
            self._set(call.arguments)
        if call.program == "exit":
            return call.arguments != ("0",)
        return call.program not in _ALWAYS_SUCCEED

    def _set(self, options: tuple[str, ...]) -> None:
        for before, option in zip(("", *options), options, strict=False):
            if re.fullmatch(r"[-+][a-z]*e[a-z]*", option):
                self.errexit = option.startswith("-")
            elif option == "errexit":
                self.errexit = before.startswith("-")
            elif option == "pipefail":
                self.pipefail = before.startswith("-")


def _only_filters(call: Invocation) -> bool:
    if call.is_own or call.program not in _FILTERS:
        return False
    judging = _FILTER_JUDGES.get(call.program)
    return not (judging and any(re.search(judging, argument) for argument in call.arguments))


def _can_end_in_failure(statement: Node) -> bool:
    calls = filter(None, map(invocation_of, _find(statement, "command")))
    return any(call.program in ("exit", "trap") and call.arguments != ("0",) for call in calls)


def _find(root: Node, kind: str) -> list[Node]:
    return [node for node in walk(root) if node.type == kind]
