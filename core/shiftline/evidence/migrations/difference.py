"""The difference between two states of the databases, as operations in plain words and as rows changed or lost."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from shiftline.amounts import count
from shiftline.ecosystems import any_of
from shiftline.journal.results.migration import Operation, RowsAffected
from shiftline.trees.databases import Column, Constraint, Contents, DatabaseTable, Values

_LEDGER = re.compile(rf'(?i)(.*\.)?"?{any_of(lambda ecosystem: ecosystem.migrations.ledgers)}"?')
_NOTHING = Contents({}, {})
_STATE_ROWS = 2
_MOST_COLUMNS = 8
_MOST_CHARS = 40


@dataclass
class Difference:
    """`tables` are those that existed before and that it affects. `is_recorded` if a tool's own table changed."""

    operations: list[Operation] = field(default_factory=list)
    tables: list[RowsAffected] = field(default_factory=list)
    is_recorded: bool = False


def difference(before: Mapping[str, Contents], after: Mapping[str, Contents]) -> Difference:
    """What leads from one state to the other. Databases are named only if several differ."""
    names = [name for name in {**before, **after} if before.get(name) != after.get(name)]
    whole = Difference()
    for name in names:
        own = _of_database(before.get(name, _NOTHING), after.get(name, _NOTHING))
        where = f" in {name}" if names[1:] else ""
        whole.operations += [one.model_copy(update={"text": one.text + where}) for one in own.operations]
        whole.tables += [one.model_copy(update={"table": one.table + where}) for one in own.tables]
        whole.is_recorded |= own.is_recorded
    whole.operations.sort(key=lambda one: (not one.loses_data, not one.rewrites_data, not one.old_code))
    return whole


def _of_database(before: Contents, after: Contents) -> Difference:
    found = Difference()
    old, new = dict(before.tables), dict(after.tables)
    for name in filter(_LEDGER.fullmatch, after.tables):
        if name not in old or _only_keeps_records(old[name], new[name]):
            found.is_recorded |= old.pop(name, None) != new.pop(name)
    added = {name: table for name, table in new.items() if name not in old}
    for name, table in old.items():
        now = name if name in new else next((other for other in added if _holds_the_same(table, added[other])), None)
        if now is None:
            twins = [other for other in added if added[other].columns.keys() == table.columns.keys()]
            text = f"drops table `{name}`{_loss(table.size, 'row', twins)}"
            operations = [Operation(text=text, loses_data=True, old_code=f"uses `{name}`")]
            rows = RowsAffected(table=name, before=table.size, lost=table.size)
        else:
            operations, rows = _TableChange(now, table, new[now]).compared()
            if now != name:
                del added[now]
                operations.insert(0, Operation(text=f"renames table `{name}` to `{now}`", old_code=f"uses `{name}`"))
        found.operations += operations
        found.tables += [rows] if operations else []
    found.operations += [Operation(text=_new_table(name, table)) for name, table in added.items()]
    found.operations += _object_changes(before.objects, after.objects)
    return found


def _only_keeps_records(old: DatabaseTable, new: DatabaseTable) -> bool:
    """Whether a tool's table only gained rows, or had its row or two of state updated. Anything else is shown."""
    is_state = old.size == new.size <= _STATE_ROWS
    return old.columns == new.columns and (is_state or set(old.rows or ()) <= set(new.rows or ()))


def _holds_the_same(old: DatabaseTable, new: DatabaseTable) -> bool:
    """Whether a new table is an old one renamed. Only its rows can show that."""
    shared = [name for name in old.columns if name in new.columns]
    if not (old.rows and len(shared) == len(old.columns)):
        return False
    return Counter(old.values(*shared)) == Counter(new.values(*shared))


def _loss(number: int, noun: str, twins: Sequence[str]) -> str:
    """The words after "drops". Where there was nothing to lose, a new one of the same shape may be the old one."""
    if number:
        return f", and its {count(number, noun)}"
    return f", or renames it to `{twins[0]}`" if twins else ""


def _new_table(name: str, table: DatabaseTable) -> str:
    columns = list(table.columns)
    listed = ", ".join(columns[:_MOST_COLUMNS]) + (", …" if columns[_MOST_COLUMNS:] else "")
    notable = [own for own in table.constraints if own.kind in ("unique constraint", "foreign key")]
    parts = [f"adds table `{name}` ({listed})", *(f"{own.kind} {_described(own)}" for own in notable)]
    return "; ".join([*parts, *([f"fills it with {count(table.size, 'row')}"] if table.size else [])])


def _object_changes(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Operation]:
    for name in {**old, **new}:
        if name not in new:
            yield Operation(text=f"drops {name}", old_code=f"relies on {name}")
        elif name not in old:
            yield Operation(text=f"adds {name}")
        elif old[name] != new[name]:
            yield Operation(text=f"changes {name}", old_code=f"relies on the old {name}")


class _TableChange:
    """One table, before and after. Rows are matched by their primary key, or else by all that they hold."""

    def __init__(self, name: str, old: DatabaseTable, new: DatabaseTable) -> None:
        self.name, self.old, self.new = name, old, new
        # The new name of each column that is still there.
        self.kept = {column: column for column in old.columns if column in new.columns}
        for column in old.columns:
            if column not in self.kept and (renamed := self._renamed(column)):
                self.kept[column] = renamed
        self.added = [column for column in new.columns if column not in self.kept.values()]

    def compared(self) -> tuple[list[Operation], RowsAffected]:
        rewrites, rows = self._rows()
        dropped = [column for column in self.old.columns if column not in self.kept]
        operations = [
            *map(self._dropped_column, dropped),
            *rewrites,
            *(operation for column in self.kept for operation in self._column_changes(column)),
            *map(self._added_column, self.added),
            *self._constraint_changes(),
        ]
        return operations, rows.model_copy(update={"values_lost": sum(map(self._filled, dropped))})

    def _key(self) -> list[str]:
        """The old names of the columns that tell a row, before and after. There are none if its key is gone."""
        return list(self.old.key) if set(self.old.key) <= self.kept.keys() else []

    def _renamed(self, column: str) -> str | None:
        """The new column that holds exactly what a missing one did, in every row that is still there."""
        key = self._key() or list(self.kept)
        new_key = [self.kept[name] for name in key]
        remaining = set(self.new.values(*new_key))
        held = Counter(row for row in self.old.values(*key, column) if row[:-1] in remaining)
        if all(row[-1] is None for row in held):
            return None
        new = (name for name in self.new.columns if name not in self.old.columns and name not in self.kept.values())
        return next((name for name in new if Counter(self.new.values(*new_key, name)) == held), None)

    def _filled(self, column: str) -> int:
        return sum(value is not None for (value,) in self.old.values(column))

    def _label(self, column: str) -> str:
        return f"`{self.name}.{column}`"

    def _dropped_column(self, column: str) -> Operation:
        label = self._label(column)
        twins = [name for name in self.added if self.new.columns[name] == self.old.columns[column]]
        text = f"drops column {label}{_loss(self._filled(column), 'value', twins)}"
        return Operation(text=text, loses_data=True, old_code=f"uses {label}")

    def _added_column(self, name: str) -> Operation:
        column = self.new.columns[name]
        text = f"adds column {self._label(name)} ({_definition(column)})"
        values = [value for (value,) in self.new.values(name) if value is not None]
        example = ""
        if values and (column.default is None or len(set(values)) > 1):
            text += f", filled in {count(len(values), 'row')}"
            example = f"{', such as' if len(set(values)) > 1 else ':'} {_shown(values[0])}"
        if not column.required or column.default is not None:
            return Operation(text=text, example=example)
        needs = "" if self.old.size else f"no rows in `{self.name}`, or a value for {self._label(name)} in each"
        return Operation(text=text, example=example, old_code=f"inserts rows without {self._label(name)}", needs=needs)

    def _column_changes(self, name: str) -> Iterator[Operation]:
        old, new, label = self.old.columns[name], self.new.columns[self.kept[name]], self._label(self.kept[name])
        if name != self.kept[name]:
            text = f"renames column {self._label(name)} to `{self.kept[name]}`"
            yield Operation(text=text, old_code=f"uses {self._label(name)}")
        if old.type != new.type:
            text = f"changes {label} from {old.type or 'no type'} to {new.type or 'no type'}"
            if _is_wider(old.type, new.type):
                yield Operation(text=text)
            else:
                needs = f"every value of {label} to fit {new.type}"
                yield Operation(text=text, old_code=f"relies on the old type of {label}", needs=needs)
        if new.required and not old.required:
            old_code = f"leaves {label} empty"
            yield Operation(text=f"makes {label} required", old_code=old_code, needs=f"no NULL in {label}")
        elif old.required and not new.required:
            yield Operation(text=f"lets {label} be NULL")
        if old.default != new.default and new.default is not None:
            yield Operation(text=f"sets the default of {label} to {_clipped(new.default)}")
        elif old.default != new.default:
            yield Operation(text=f"removes the default of {label}", old_code=f"relies on the default of {label}")

    def _constraint_changes(self) -> Iterator[Operation]:
        dropped = self.old.columns.keys() - self.kept.keys()
        remaining = [own for own in self.old.constraints if not dropped.intersection(own.columns)]
        old = [replace(own, columns=tuple(self.kept.get(name, name) for name in own.columns)) for own in remaining]
        for own in dict.fromkeys(old):
            if own not in self.new.constraints:
                yield Operation(text=f"drops the {own.kind} {_described(own, self.name)}")
        for own in dict.fromkeys(self.new.constraints):
            if own in old:
                continue
            what = f"{own.kind} {_described(own, self.name)}"
            text = f"adds {'an' if own.kind[0] in 'ie' else 'a'} {what}"
            is_on_empty_columns = own.columns and all(
                name in self.added and not self.new.columns[name].required and self.new.columns[name].default is None
                for name in own.columns
            )
            if own.kind == "index" or is_on_empty_columns:
                yield Operation(text=text)
            else:
                needs = f"every row to satisfy the {what}"
                if own.kind in ("unique constraint", "primary key"):
                    needs = f"no duplicates {_described(own, self.name).replace('on', 'in', 1)}"
                yield Operation(text=text, old_code=f"writes rows that violate the {what}", needs=needs)

    def _rows(self) -> tuple[list[Operation], RowsAffected]:
        old, new, name = self.old, self.new, self.name
        operations = []
        is_compared = old.rows is not None and new.rows is not None
        lost, added, changed = max(old.size - new.size, 0), max(new.size - old.size, 0), 0
        before, after = old.values(*self.kept), new.values(*self.kept.values())
        if is_compared and (pairs := self._pairs(before, after)) is not None:
            lost, added = old.size - len(pairs), new.size - len(pairs)
            changed = sum(was != now for was, now in pairs)
            for place, column in enumerate(self.kept.values()):
                if edits := [(was[place], now[place]) for was, now in pairs if was[place] != now[place]]:
                    example = f"{', such as' if len(set(edits)) > 1 else ':'} {' → '.join(map(_shown, edits[0]))}"
                    text = f"rewrites {self._label(column)} in {count(len(edits), 'row')}"
                    operations.append(Operation(text=text, example=example, rewrites_data=True))
        elif is_compared and (changed := (Counter(before) - Counter(after)).total() - lost):
            operations.append(Operation(text=f"rewrites {count(changed, 'row')} of `{name}`", rewrites_data=True))
        if lost:
            operations.insert(0, Operation(text=f"deletes {count(lost, 'row')} from `{name}`", loses_data=True))
        if added:
            operations.append(Operation(text=f"adds {count(added, 'row')} to `{name}`"))
        rows = RowsAffected(table=name, before=old.size, changed=changed, lost=lost, is_compared=is_compared)
        return operations, rows

    def _pairs(self, before: Sequence[Values], after: Sequence[Values]) -> list[tuple[Values, Values]] | None:
        """Each row that is still there, before and after. None if no key tells the rows apart."""
        key = self._key()
        was = dict(zip(self.old.values(*key), before, strict=True))
        now = dict(zip(self.new.values(*map(self.kept.__getitem__, key)), after, strict=True))
        if not key or len(was) < len(before) or len(now) < len(after):
            return None
        return [(row, now[identity]) for identity, row in was.items() if identity in now]


def _definition(column: Column) -> str:
    default = column.default if column.default in (None, "generated") else f"default {_clipped(column.default or '')}"
    return ", ".join(filter(None, [column.type, "required" if column.required else "optional", default]))


def _described(constraint: Constraint, table: str = "") -> str:
    columns = f"({', '.join(constraint.columns)})" if constraint.columns else ""
    return " ".join(filter(None, ["on", table and f"`{table}`", columns, constraint.detail]))


def _is_wider(old: str, new: str) -> bool:
    """Whether a type of text only became longer, or a whole number larger."""
    was, now = (re.fullmatch(r"(?:varchar|character varying)\((\d+)\)", kind) for kind in (old, new))
    if was and now:
        return int(was[1]) < int(now[1])
    return (bool(was) and new in ("text", "longtext")) or (old in ("smallint", "int", "integer") and new == "bigint")


def _shown(value: str | None) -> str:
    if value is None:
        return "NULL"
    return repr(_clipped(value))


def _clipped(text: str) -> str:
    return text if len(text) <= _MOST_CHARS else f"{text[:_MOST_CHARS]}…"
