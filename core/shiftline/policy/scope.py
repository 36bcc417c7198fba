"""Whether a change lies within a rule's terms, and the narrowest terms that hold some changes."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from shiftline.config import Rule
from shiftline.config.globs import escape_glob, place_to_add, within
from shiftline.journal.events import RuleTerms, Screened
from shiftline.journal.evidence import ChangeKind


def terms_of(rule: Rule) -> RuleTerms:
    return RuleTerms.model_validate(rule.model_dump())


def obstacles_in_scope(rule: Rule | RuleTerms, change: Screened) -> Iterator[str]:
    if not within(rule.paths, change.paths):
        yield "it touches other paths"
    if rule.max_lines and change.lines > rule.max_lines:
        yield f"it changes over {rule.max_lines} lines"
    yield from obstacles_in_labels(rule, change.labels)


def obstacles_in_labels(rule: Rule | RuleTerms, labels: Sequence[str]) -> Iterator[str]:
    if rule.labels and set(map(str.lower, rule.labels)).isdisjoint(labels):
        yield "its ticket lacks the label"


def covers(rule: RuleTerms, change: Screened) -> bool:
    """Whether the rule's terms hold an eligible change."""
    fits = not any(obstacles_in_scope(rule, change))
    return fits and set(change.kinds) <= set(rule.kinds) and (rule.visible or not change.visible)


def excludes(rule: RuleTerms, change: Screened) -> bool:
    """Whether a spot-checked rule for the change's kinds leaves out one of its paths with a `!` pattern."""
    if not (rule.is_spot_checked and set(change.kinds) <= set(rule.kinds)):
        return False
    exceptions = rule.paths[place_to_add(rule.paths) :]
    return bool(exceptions) and not within(["**", *exceptions], change.paths)


def terms_for(name: str, kind: ChangeKind, changes: Sequence[Screened], spot_check: float) -> RuleTerms:
    """A rule for the folders of these changes, up to the size of the largest."""
    start = RuleTerms(name=name, paths=[], kinds=[kind], max_lines=1, spot_check=spot_check)
    return widened(start, changes)


def widened(rule: RuleTerms, changes: Sequence[Screened]) -> RuleTerms:
    """The rule with what it needs to cover these changes too. What its `!` patterns leave out stays out."""
    added: list[str] = []
    place = place_to_add(rule.paths)
    paths = {PurePosixPath(path) for change in changes for path in change.paths}
    for path in sorted(paths, key=lambda path: (len(path.parts), path)):
        if not within([*rule.paths, *added], [str(path)]):
            added.append(_pattern_for(path))
    return rule.model_copy(
        update={
            "paths": [*rule.paths[:place], *sorted(added), *rule.paths[place:]],
            "max_lines": rule.max_lines and max(rule.max_lines, *(change.lines for change in changes)),
            "visible": rule.visible or any(change.visible for change in changes),
        }
    )


def _pattern_for(path: PurePosixPath) -> str:
    """The file's folder. The root folder would be every path, so there it is the files with the same ending."""
    if path.parent.name:
        pattern = f"{escape_glob(str(path.parent))}/**"
    else:
        pattern = f"*{escape_glob(path.suffix)}" if path.suffix else escape_glob(path.name)
    # The slash keeps a first character from being read as a negation, or stripped.
    return f"/{pattern}" if pattern[0] == "!" or pattern[0].isspace() else pattern
