"""The operator's hooks. They take Claude Code's PreToolUse input, and can only block."""

import json
import os
import shlex
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shiftline.config import Config
from shiftline.config.boundary import Hook
from shiftline.errors import ShiftlineError
from shiftline.sandbox.process import Result, clip, run_bounded
from shiftline.sandbox.scratch import scratch_folder
from shiftline.secrets import Secrets

_BLOCKS = 2
_OUTPUT_CHARS = 20_000_000
_REASON_CHARS = 2000
# A workspace's git settings can name programs to run, so git must find no repository there.
_NO_GIT = {"GIT_DIR": os.devnull}


class Blocked(ShiftlineError):
    """A call may not run. The message goes back to the model."""


class BrokenHook(Blocked):
    """A hook gave no verdict, so the call is blocked."""

    def __init__(self, hook: Hook, fault: str) -> None:
        super().__init__(f"Blocked by a broken hook: `{hook.command}` {fault}")


@dataclass(frozen=True)
class ToolUse:
    """A call under Claude Code's name for the tool and its arguments."""

    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Hooks:
    """The hooks for one run in `folder`. `ignored` is told of whatever a hook tried besides blocking."""

    config: Config
    secrets: Secrets
    vault: Path
    state: Path
    folder: Path
    run: str
    transcript: Path
    ignored: Callable[[Hook, str], None] = lambda hook, what: None
    cancelled: Callable[[], bool] = lambda: False

    def consult(self, use: ToolUse, call: str) -> None:
        for hook in self.config.boundary.hooks:
            if hook.matches(use.name):
                self.ask(hook, use, call)

    def ask(self, hook: Hook, use: ToolUse, call: str) -> None:
        event = {
            "session_id": self.run,
            "transcript_path": str(self.transcript),
            "cwd": str(self.folder),
            "permission_mode": "default",
            "hook_event_name": "PreToolUse",
            "tool_name": use.name,
            "tool_input": use.arguments,
            "tool_use_id": call,
        }
        with scratch_folder(self.state) as scratch:
            (scratch / "input").write_bytes(json.dumps(event, ensure_ascii=False).encode(errors="replace") + b"\n")
            # The hook starts in the vault, since in the workspace an interpreter could import the agent's files.
            result = run_bounded(
                argv_of(hook, self.vault),
                cwd=self.vault,
                env={**self.secrets.public_environment, **_NO_GIT, "CLAUDE_PROJECT_DIR": str(self.folder)},
                seconds=self.config.boundary.hook_seconds,
                limit=_OUTPUT_CHARS,
                secrets=self.secrets,
                cancelled=self.cancelled,
                stdin=scratch / "input",
                errors_apart=True,
            )
        self._judge(hook, result)

    def _judge(self, hook: Hook, result: Result) -> None:
        said = clip(result.errors.strip(), _REASON_CHARS)
        if result.code == _BLOCKS:
            raise _blocked(hook, said)
        if not result.ok:
            raise BrokenHook(hook, f"failed ({result.ending}). {said}".strip())
        if not result.output.lstrip().startswith("{"):
            return
        try:
            answer = json.loads(result.output)
            verdict = {**answer, **(answer.get("hookSpecificOutput") or {})}
        except (ValueError, TypeError, RecursionError):
            raise BrokenHook(hook, "printed JSON that cannot be read.") from None
        decisions = {str(verdict.get(key)).lower() for key in ("permissionDecision", "decision")}
        # `ask` wants a person's yes, and nobody is there to give one.
        if decisions & {"deny", "block", "ask"} or verdict.get("continue") is False:
            reason = verdict.get("permissionDecisionReason") or verdict.get("reason") or verdict.get("stopReason")
            raise _blocked(hook, clip(str(reason or said), _REASON_CHARS))
        for word in sorted(decisions & {"allow", "approve", "defer"}):
            self.ignored(hook, word)
        if verdict.get("updatedInput") is not None:
            self.ignored(hook, "updatedInput")


def watches_reads(config: Config) -> bool:
    """Whether a hook matches Read or Grep. If so, nothing else may show an agent a file's text."""
    return any(hook.matches(tool) for hook in config.boundary.hooks for tool in ("Read", "Grep"))


def argv_of(hook: Hook, vault: Path) -> list[str]:
    """The hook's argument list. No shell expands it, so no variable can point it at a file of the agent's."""
    name, *arguments = (os.path.expanduser(word) for word in shlex.split(hook.command))  # noqa: PTH111
    program = vault / name if "/" in name or (vault / name).exists() else Path(shutil.which(name) or vault / name)
    scripts = [vault / word for word in arguments[:1] if word.endswith((".py", ".sh", ".js", ".mjs", ".ts", ".rb"))]
    for file in (program, *scripts):
        if not file.is_file():
            raise BrokenHook(hook, f"is missing: there is no file {file}.")
    if not os.access(program, os.X_OK):
        raise BrokenHook(hook, f"is not executable. Run `chmod +x {program}`.")
    return [str(program), *arguments]


def _blocked(hook: Hook, reason: str) -> Blocked:
    return Blocked(f"Blocked by the operator's hook `{hook.command}`: {reason or 'it gave no reason.'}")
