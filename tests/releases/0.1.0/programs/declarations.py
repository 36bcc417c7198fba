"""Imports every returned type and error from where the release had it, and binds every method's arguments."""

import inspect
import typing
from pkgutil import resolve_name

from shapes import FOLDER, attributes_of, name_of, stored

from shiftline.config import ConfigError
from shiftline.errors import ShiftlineError
from shiftline.journal.events import Event
from shiftline.line import AlreadyRunning, Line, Status
from shiftline.status import Status as StatusAtHome

METHODS = {
    "shiftline.line:Line": """__init__ find from_backup config close tickets card ticket why add move prioritise
        renumber
        inbox decided request requests diff freed_by approve reject answer revert decide decide_all outcome tick run
        settle start stop pause resume actions_under_way post stop_run retry runs transcript run_record context status
        bus log spend report digest visit last_visit acknowledge changes doctor sandbox service backup""",
    "shiftline.library:Library": """search note facts propose retract contradictions decisions brief skills adopt
        restore import_""",
    "shiftline.desk:Desk": "reading comment comments take ask_to_revert ask_to_prune policy resume_rule",
}


def parameters(method):
    """Each as its name, how it may be passed, and its default if that is plain data."""
    return [
        [each.name, each.kind.name, *([] if each.default is each.empty else [plain(each.default)])]
        for each in inspect.signature(resolve_name(method)).parameters.values()
    ]


def plain(default):
    return default if isinstance(default, str | int | float | None) else "other"


def all_types():
    """Those that the Python program met, every event, and all that their fields can hold."""
    met = {word for word in (FOLDER / "python.json").read_text().split('"') if word.startswith("shiftline")}
    waiting = [resolve_name(name) for name in met if name.partition(":")[2].isidentifier()]
    waiting += [Event, *Event.__subclasses__()]
    found = {}
    while waiting:
        hint = waiting.pop()
        waiting += typing.get_args(hint)
        if inspect.isclass(hint) and hint.__module__.startswith("shiftline") and name_of(hint) not in found:
            found[name_of(hint)] = sorted(attributes_of(hint))
            fields = getattr(hint, "model_fields", None)
            waiting += [each.annotation for each in fields.values()] if fields else typing.get_type_hints(hint).values()
    return found


methods = [f"{owner}.{name}" for owner, names in METHODS.items() for name in names.split()]
for method, old in stored("arguments", lambda: {each: parameters(each) for each in methods}).items():
    new = parameters(method)
    in_order = [each for each in old if each[1] == "POSITIONAL_OR_KEYWORD"]
    assert [each[:2] for each in new[: len(in_order)]] == [each[:2] for each in in_order], (method, new)
    defaults = {each[0]: each[2:] for each in new}
    for name, kind, *default in old:
        if kind == "VAR_KEYWORD":
            assert kind in [each[1] for each in new], method
        else:
            assert name in defaults and default in ([], defaults[name]), (method, name)
    needed = {each[0] for each in new if not each[2:] and not each[1].startswith("VAR")}
    assert needed <= {each[0] for each in old}, (method, needed)

for name, attributes in stored("types", all_types).items():
    cls = resolve_name(name)
    missing = [each for each in set(attributes) - attributes_of(cls) if not hasattr(cls, each)]
    assert not missing, f"{name} has lost {missing}"
    if name.startswith("shiftline.journal.events:"):
        assert issubclass(cls, Event) and cls.__name__ == name.partition(":")[2], name

assert issubclass(AlreadyRunning, ShiftlineError) and issubclass(ConfigError, ShiftlineError)
assert Status is StatusAtHome and inspect.isclass(Line)
