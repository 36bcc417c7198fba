"""Fills in the manual's generated parts from the code. A test fails while one is out of date.

A page marks each part with `<!-- generated: NAME -->` and `<!-- end -->`, and the function NAME here yields its lines.
"""

import dataclasses
import inspect
import pkgutil
import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from typer.main import get_command

import shiftline
from shiftline.agents.catalog import TOOLS
from shiftline.agents.tools.base import Arguments
from shiftline.config import Config
from shiftline.config.reference import reference_of
from shiftline.evidence.flags.names import ANNOUNCEABLE, NAMES
from shiftline.lifecycle.transitions import TRANSITIONS
from shiftline.requests import types
from shiftline.vault.lane import Lane
from shiftline.vault.notes import read_note
from shiftline_tui.cli import usage
from shiftline_tui.cli.app import application
from shiftline_tui.room.keys import KEY_GROUPS, MOVEMENT, key_label

HERE = Path(__file__).parent
PART = re.compile(r"(<!-- generated: (\w+) -->\n)(.*?)(<!-- end -->)", re.DOTALL)
# Methods of `Line` that exist for the commands and the room, and that a script has no use for.
FOR_FRONT_ENDS = (
    "actions_under_way card_at describe_decision digest freed_by is_part keep_reason lane_to_retry last_visit mark_read"
    " next_to_read planning read run_record running_commands settle step_started title_to_keep to_decide unread_files"
    " visit"
)
# These parts of `Line` have further methods, which only the front ends use.
PUBLIC_METHODS = {
    "memory": "search note facts propose retract contradictions decisions brief skills adopt restore import_",
    "rules": "all get keep replay",
    "edits": "draft open_file keep_file drop send discard",
    "merges": "reading stack_reading picture mark_file marked_files comment comments take branch ask_to_revert"
    " ask_to_prune policy progress resume_rule",
}


def _table(head: str, rows: Iterable[Iterable[str]]) -> Iterator[str]:
    yield f"| {head} |"
    yield "|---" * len(head.split("|")) + "|"
    for row in rows:
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _summary(text: str | None) -> str:
    return " ".join((text or "").partition("\n\n")[0].split())


def _constant(place: str) -> Any:
    return pkgutil.resolve_name(f"shiftline.{place}")


def _meanings(written: str) -> dict[str, str]:
    """Where the code has only a name, its meaning is written in the last column of the page, and is kept."""
    return dict(re.findall(r"(?m)^\| `([^`]+)` \|(?:.*\|)? (.+) \|$", written))


def commands(_: str) -> Iterator[str]:
    program: Any = get_command(application())
    panel = None
    for name, command in {"": program, **program.commands}.items():
        if name and command.rich_help_panel != panel:
            panel = command.rich_help_panel
            yield f"## {panel}\n"
        context = command.context_class(command, info_name=name)
        shown = [param for param in command.params if not param.hidden and (not name or "--vault" not in param.opts)]
        # Most commands have `--json`, so it stands in the usage line and gets no row.
        with_json = ["[--json]" for param in shown if "--json" in param.opts]
        call = " ".join(["shiftline", *filter(None, [name]), *command.collect_usage_pieces(context), *with_json])
        yield f"### {name}\n" if name else "## Without a command\n"
        yield f"`{call}`\n\n{' '.join(command.help.split())}\n"
        described = (param for param in shown if param.help and "--json" not in param.opts)
        if rows := [(f"`{usage.written(param)}`", usage.meaning(param)) for param in described]:
            yield from _table("Argument or option | Means", rows)
            yield ""


def keys(_: str) -> Iterator[str]:
    yield from (f"- `{name}`: {text}" for name, text in MOVEMENT.items())
    for group, group_keys in KEY_GROUPS.items():
        yield f"\n## {group}\n"
        rows = ((key.key and f"`{key_label(key)}`", key.name + "*" * key.writes, key.help) for key in group_keys)
        yield from _table("Key | Name | Does", rows)


def config(_: str) -> Iterator[str]:
    for table in reference_of(Config):
        if table.path:
            yield f"\n## {table.path}\n\n{table.summary}\n"
        yield from _table("Key | Default | Means", [(f"`{name}`", *rest) for name, *rest in table.keys])


def tools(_: str) -> Iterator[str]:
    notes = {path.stem: read_note(path).items("tools") for path in sorted(HERE.parent.glob("vault/agents/*.md"))}
    rows = []
    shared = (model for model in _subclasses(Arguments) if model.__module__.startswith("shiftline.agents."))
    declared = {getattr(model, "name", ""): model for model in shared}
    for name in TOOLS:
        fields = declared[name].model_fields
        arguments = (key if field.is_required() else f"{key}?" for key, field in fields.items())
        agents = ", ".join(agent for agent, listed in notes.items() if name in listed) or "all"
        rows.append((f"`{name}`", _names(arguments), agents, _summary(declared[name].__doc__)))
    return _table("Tool | Arguments | Agents | What the model is told", rows)


def _subclasses(base: type[Arguments]) -> Iterator[type[Arguments]]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def flags(written: str) -> Iterator[str]:
    meanings = _meanings(written)
    rows = ((f"`{name}`", "yes" if name in ANNOUNCEABLE else "no", meanings.get(name, "")) for name in NAMES)
    return _table("Flag | Can be expected | Means", rows)


def ticket_fields(written: str) -> Iterator[str]:
    meanings = _meanings(written)
    return _table(
        "Field | Means", ((f"`{name}`", meanings.get(name, "")) for name in _constant("vault.tickets:_FIELDS"))
    )


def lanes(written: str) -> Iterator[str]:
    return _table("Lane | Means", ((f"`{lane}`", _meanings(written).get(lane, "")) for lane in Lane))


def moves(_: str) -> Iterator[str]:
    return _table("From | To | When", ((_lanes(move.sources), _lanes(move.targets), move.when) for move in TRANSITIONS))


def _lanes(listed: tuple[Lane, ...]) -> str:
    others = [lane for lane in Lane if lane not in listed]
    if len(others) > 1:
        return _names(listed)
    return f"Any but {_names(others)}" if others else "Any"


def request_types(_: str) -> Iterator[str]:
    names = (module.name for module in pkgutil.iter_modules(types.__path__))
    rows = ((f"`{name}`", _summary(import_module(f"{types.__name__}.{name}").__doc__)) for name in names)
    return _table("Type | Is opened when", rows)


def python(_: str) -> Iterator[str]:
    yield "## Line\n"
    names = (name for name in dir(shiftline.Line) if not name.startswith("_") and name not in FOR_FRONT_ENDS.split())
    yield from _methods(shiftline.Line, names)
    for part, owner in (
        ("memory", shiftline.MemoryApi),
        ("rules", shiftline.RulesApi),
        ("merges", shiftline.MergesApi),
        ("edits", shiftline.EditsApi),
    ):
        yield f"\n## Line.{part}\n"
        yield from _methods(owner, sorted(PUBLIC_METHODS[part].split()))
    yield "\n## Functions\n"
    yield from _methods(shiftline, ("open_products", "listed_vaults", "list_vault", "unlist_vault"))


def _methods(owner: Any, names: Iterable[str]) -> Iterator[str]:
    rows = []
    for name in names:
        member = getattr(owner, name)
        function = member.fget if isinstance(member, property) else member
        signature = inspect.signature(function)
        given = [_without_type(one) for one in signature.parameters.values() if one.name != "self"]
        arguments = str(inspect.Signature(given)).replace("Ellipsis", "…")
        returns = inspect.formatannotation(signature.return_annotation)
        returns = re.sub(r"ForwardRef\('([^']*)'\)", r"\1", returns)
        returns = re.sub(r"\b(\w+\.)+(?=\w)|'", "", returns)
        call = name if isinstance(member, property) else name + arguments
        rows.append((f"`{call}`", f"`{returns}`", _summary(inspect.getdoc(function))))
    return _table("Call | Returns | Notes", rows)


def _without_type(parameter: inspect.Parameter) -> inspect.Parameter:
    default = parameter.default
    if isinstance(default, Lane):
        default = default.value
    return parameter.replace(annotation=parameter.empty, default=... if inspect.isfunction(default) else default)


def json_records(_: str) -> Iterator[str]:
    records = {
        "Ticket": "vault.tickets:Card",
        "Status": "reports.status:Status",
        "Report": "reports.figures:Report",
        "Rule record": "policy.assurance:RuleRecord",
        "Diagnosis": "doctor:Diagnosis",
        "Claim": "journal.evidence:Claim",
        "Browsing": "journal.pages:Browsing",
        "Page": "journal.pages:PageResult",
        "Pictures": "journal.pages:Pictures",
        "Unseen image": "journal.pages:UnseenImage",
    }
    return _table("Record | Fields", ((name, _names(_fields(_constant(place)))) for name, place in records.items()))


def _fields(record: Any) -> list[str]:
    if dataclasses.is_dataclass(record):
        return [field.name for field in dataclasses.fields(record)]
    return list(record.model_fields)


def limits(written: str) -> Iterator[str]:
    """Each row names its constant in a comment, and the constant's value is put after that."""

    def with_value(match: re.Match[str]) -> str:
        return f"<!-- {match[1]} -->{_constant(match[1]):,}"

    yield re.sub(r"<!-- ([\w.]+:[\w.]+) -->[\d,]*", with_value, written).rstrip("\n")


def _filled(match: re.Match[str]) -> str:
    start, name, written, end = match.groups()
    return f"{start}\n" + "\n".join(globals()[name](written.strip("\n"))).strip("\n") + f"\n\n{end}"


def pages() -> dict[Path, str]:
    return {path: PART.sub(_filled, path.read_text()) for path in HERE.rglob("*.md")}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
