"""Finds the ways in which a proposed config checks less than the one that it would replace."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from shiftline.amounts import count
from shiftline.config import Config
from shiftline.config.globs import matcher
from shiftline.config.pages import Page, parse_page
from shiftline.sandbox.setup_files import SETUP_VARIABLE
from shiftline.shell.exit_status import can_fail
from shiftline.shell.parsing import Invocation, invocations

_PREPARES = {"cd", "set", "source", ".", "echo", "printf", "true", "mkdir", "cp", "touch", "sleep"}
_NARROWS = re.compile(
    r"(?i)(-[kmt]|-run|--lf|--?[\w.-]*(ignore|exclude|skip|deselect|filter|grep|only|tag|pattern|short|shard|zero"
    r"|nofail|no-fail|no-?tests)[\w.-]*)(=.*)?"
)
_TIGHTENS = re.compile(r"(?i)fail|error|strict|warn|threshold|race")


@dataclass(frozen=True)
class CheckOutcome:
    """How a check went on the base. `passed` is None if it could not be run, and `tests` if it gave no number."""

    command: str
    passed: bool | None = None
    tests: int | None = None

    def __str__(self) -> str:
        if self.passed is None:
            return "could not be run"
        number = "no count of tests" if self.tests is None else count(self.tests, "test")
        return f"{'passes' if self.passed else 'fails'}, {number}"


@dataclass(frozen=True)
class CheckChange:
    """A check before and after. A new one has no `before`, and a dropped one no `after`.

    `old_command` is the earlier command with the new set-up, where the command has changed. It shows what the check
    would have run if the earlier set-up was broken.
    """

    name: str
    before: CheckOutcome | None
    after: CheckOutcome | None
    old_command: CheckOutcome | None = None


def paired(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str | None]:
    """For each earlier check, the name of the check that takes its place: its own, or one with its command."""
    by_command = {command: name for name, command in after.items()}
    return {name: name if name in after else by_command.get(command) for name, command in before.items()}


def weaker_checks(changes: list[CheckChange], paths: Collection[str], edits_files: bool) -> Iterator[str]:
    """A sentence for each. `paths` are the product's files, and `edits_files` is about those of the vault."""
    for change in changes:
        old, new, name = change.before, change.after, f"The check `{change.name}`"
        if new is None:
            yield f"{name} is dropped."
            continue
        if not can_fail(new.command) and (old is None or can_fail(old.command)):
            yield f"{name} has a weaker command: it cannot fail."
        if old is None:
            continue
        most = max(old.tests or 0, (change.old_command.tests or 0) if change.old_command else 0)
        if most and new.tests is None:
            yield f"{name} may run fewer tests: it ran {most}, and now gives no number."
        elif new.tests is not None and new.tests < most:
            yield f"{name} runs fewer tests: {new.tests} instead of {most}."
        if edits_files and SETUP_VARIABLE in old.command:
            yield f"{name} may have a weaker command: it uses the vault's files, which are changed."
        elif loss := _loss(old.command, new, paths, is_counted=most > 0):
            yield f"{name} may have a weaker command: {loss}."


def _loss(old: str, new: CheckOutcome, paths: Collection[str], is_counted: bool) -> str:
    """What the new command leaves out. A rewritten run of tests is judged by their number, where both are known."""
    before, after = _calls(old), _calls(new.command)
    removed = [call for words, call in before.items() if words not in after]
    added = [call for words, call in after.items() if words not in before]
    if not is_counted:
        known = {setting for call in before.values() for setting in call.settings}
        for setting in (setting for call in after.values() for setting in call.settings if setting not in known):
            if _narrowing_in(setting.partition("=")[2]):
                return f"it adds `{setting}`"
    if not removed:
        return ""
    keeps_programs = Counter(call.program for call in removed) <= Counter(call.program for call in added)
    is_rewritten_run = new.tests and added and len(removed) == 1
    if not (keeps_programs or is_rewritten_run) or SETUP_VARIABLE in new.command:
        return f"it no longer runs {' or '.join(f'`{_shown(call)}`' for call in removed)} as it did"
    had, has = ([word for call in calls for word in call.arguments] for calls in (removed, added))
    if lost := [word for word in had if word not in has and _TIGHTENS.search(word) and "/" not in word]:
        return f"it drops `{' '.join(lost)}`"
    if is_counted:
        return ""
    if not new.tests:
        options = {word.partition("=")[0] for word in had}
        fresh = (word for word in has if word.partition("=")[0] not in options)
        return next((f"it adds `{word}`" for word in fresh if _NARROWS.fullmatch(word)), "")
    narrowing = [word for word in has if word not in had and (_NARROWS.fullmatch(word) or _names_a_part(word, paths))]
    if narrowing or any(map(_NARROWS.fullmatch, had)):
        return f"{f'it adds `{narrowing[0]}`' if narrowing else 'it selects tests'}, and no earlier count exists"
    return ""


def _calls(command: str) -> dict[str, Invocation]:
    return {_shown(call): call for call in invocations(command) if call.program not in _PREPARES}


def _shown(call: Invocation) -> str:
    return " ".join([call.program, *call.arguments])


def _narrowing_in(text: str) -> bool:
    return any(map(_NARROWS.fullmatch, text.split()))


def _names_a_part(word: str, paths: Collection[str]) -> bool:
    """Whether a word is a file or folder below the product's top level, written as a path or as a module."""
    path = word.partition("::")[0].removeprefix("./").rstrip("/.")
    forms = {form for form in (path, path.replace(".", "/")) if "/" in form}
    return any(known == form or known.startswith((f"{form}/", f"{form}.")) for form in forms for known in paths)


def weaker_settings(before: Config, after: Config, paths: Collection[str], pages_worked: bool) -> Iterator[str]:
    """A sentence for each other setting that makes the line see less of a change.

    Pages that were not seen to work, such as a guess of `init`, may be replaced by as many others.
    """
    for name, value in after.product.env.items():
        if value != before.product.env.get(name) and _narrowing_in(value):
            yield f"The variable {name} may make the checks run less: it is `{value}`."
    old, new = (set(matcher(config.product.tests).match_files(paths)) for config in (before, after))
    if lost := sorted(old - new):
        yield f"product.tests no longer covers {count(len(lost), 'file')}, such as {lost[0]}."
    if before.browser and not after.browser:
        yield "[browser] is dropped, so no page is opened."
    elif before.browser and after.browser:
        kept = list(map(parse_page, after.browser.pages))
        may_replace = not pages_worked and len(kept) >= len(before.browser.pages)
        for page in map(parse_page, before.browser.pages):
            if not may_replace and not any(_covers(other, page) for other in kept):
                yield f"The page `{page}` is dropped."


def doubtful(changes: list[CheckChange], before: Config, after: Config, pages_worked: bool) -> Iterator[str]:
    """A sentence for each change of which code cannot tell whether it checks less."""
    for change in changes:
        old, new = change.before, change.after
        if old and new and not new.tests and _calls(old.command).keys() - _calls(new.command).keys():
            yield f"The check `{change.name}` has other arguments, and no count of tests shows what it still covers."
    if before.browser and after.browser and pages_worked:
        for selector in after.browser.hide:
            if selector not in before.browser.hide:
                yield f"browser.hide leaves `{selector}` out of the comparison of pages."


def _covers(new: Page, old: Page) -> bool:
    return new.place == old.place and set(old.steps) <= set(new.steps)
