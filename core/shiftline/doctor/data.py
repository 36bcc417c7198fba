"""Findings about the services that have a `kind`, and about the data that `migrate` and `seed` make."""

from collections.abc import Collection, Iterator

from shiftline.config import Config
from shiftline.doctor.diagnosis import Diagnosis
from shiftline.doctor.remedies import FailedCommand, explained
from shiftline.sandbox.base import Command, Sandbox, Tree
from shiftline.sandbox.services import SQLITE_LIST, SQLITE_SUFFIXES
from shiftline.trees.data import FILES_LIST, REWRITTEN_LIST, DataFailed, listed_in

_MOST_NAMED = 3


def data_findings(config: Config) -> list[str]:
    """The names of the findings that this module gives for a config."""
    return [*_steps(config), *(f"service {name}" for name in _servers(config))]


def judge_failed_data(config: Config, error: DataFailed, paths: list[str]) -> Iterator[Diagnosis]:
    if error.step == "seed" and config.product.migrate:
        yield _passed(config, "migrate")
    failure = FailedCommand(
        config, error.command, error.detail, paths, timed_out="timed out" in str(error), is_data=True
    )
    text = f"`{error.command}` fails on the base, so no check could run. The command is product.{error.step}."
    yield Diagnosis(error.step, "failed", text, explained(failure))


def judge_data(sandbox: Sandbox, tree: Tree) -> Iterator[Diagnosis]:
    """Say what each command starts from, in a tree of the base, and try that the servers start."""
    config = sandbox.config
    if steps := _steps(config):
        yield from (_passed(config, step) for step in steps[:-1])
        yield from _what_is_kept(config, tree, steps[-1])
    if servers := _servers(config):
        result = sandbox.run(tree, Command("true", services=True))
        for name in servers:
            if result.ok:
                text = f"{config.services[name].summary}; a command waits {result.seconds:.1f} s for its services"
                yield Diagnosis(f"service {name}", "ok", text)
            else:
                yield Diagnosis(f"service {name}", "failed", "The services do not start.", str(result))


def unused_servers(config: Config, used: Collection[str]) -> Iterator[Diagnosis]:
    """A warning for each server that is not among those that the checks `used`."""
    for name in _servers(config):
        if name not in used:
            otherwise = (
                "If CI does without it too, and it is here for the seed and the pages, nothing needs to change."
                if config.browser
                else f"Or remove [services.{name}], since there are no pages that could need it."
            )
            advice = (
                "The tests may use another database than production does. To have them use this one, name it in "
                f"[product.env]. {otherwise}"
            )
            yield Diagnosis(f"service {name}", "warning", "no check connected to it", advice)


def _what_is_kept(config: Config, tree: Tree, step: str) -> Iterator[Diagnosis]:
    sqlite = [path for path in listed_in(tree, SQLITE_LIST) if not path.endswith(SQLITE_SUFFIXES[1:])]
    if databases := [*_servers(config), *sqlite]:
        files = len(listed_in(tree, FILES_LIST))
        kept = _some(databases) + (f", and {files} other file{'s' * (files > 1)}" if files else "")
        yield Diagnosis(step, "ok", f"{_passed(config, step).text}; kept: {kept}")
    else:
        advice = "Only a service with a `kind` is kept, or a SQLite file in the checkout that is not committed."
        yield Diagnosis(step, "warning", "it passes, but left no database that can be kept", advice)
    if rewritten := sorted(set(listed_in(tree, REWRITTEN_LIST))):
        text = f"committed files were rewritten, and are put back: {_some(rewritten)}"
        yield Diagnosis(step, "warning", text, "If one is a database, point the product at a path that git ignores.")


def _passed(config: Config, step: str) -> Diagnosis:
    return Diagnosis(step, "ok", f"`{getattr(config.product, step)}` works offline")


def _steps(config: Config) -> list[str]:
    return [step for step in ("migrate", "seed") if getattr(config.product, step)]


def _servers(config: Config) -> list[str]:
    return [name for name, service in config.services.items() if service.kind]


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (" and more" if names[_MOST_NAMED:] else "")
