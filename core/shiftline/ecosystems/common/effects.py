"""Recognises commands that must never be a check: those that deploy, publish, rewrite files or never end."""

import re

from shiftline.shell.calls import Call

_SHIPS = re.compile(r"(?<![a-z])(deploy|publish|release|upload|push)(?![a-z])", re.IGNORECASE)
_SHIPPERS = {
    "twine", "gh", "gh-pages", "np", "vercel", "netlify", "wrangler", "firebase", "serverless", "flyctl", "heroku",
    "kubectl", "helm", "terraform", "aws", "gcloud", "az", "scp", "rsync", "ssh", "docker", "goreleaser", "changeset",
    "changelogen", "bumpp", "codecov", "coveralls", "curl", "wget", "surge",
}  # fmt: skip
_REWRITING_FLAG = re.compile(
    r"--(fix|fix-only|write|apply|apply-unsafe|in-place|auto-?correct(-all)?|update-?[sS]napshots?|snapshot-update)"
    r"(=true)?"
)
_REWRITING_SHORT_FLAGS = {
    "prettier": "-w", "gofmt": "-w", "goimports": "-w", "gofumpt": "-w", "sed": "-i", "jest": "-u", "vitest": "-u",
    "ava": "-u", "rubocop": "-a -A -x",
}  # fmt: skip
# These rewrite files unless they are told only to check.
_FORMATTERS = re.compile(
    r"(black|isort|ruff format|(cargo|go|dprint|deno) fmt|oxfmt|php-cs-fixer fix|pint|phpcbf|rector|automd|doctoc"
    r"|pyupgrade|go mod tidy|git (commit|tag|add)|(npm|pnpm|yarn) version)( |$)"
)
_ONLY_CHECKS = re.compile(r"--(check|check-only|diff|dry-run|test)")


def side_effect(call: Call) -> str:
    """Why this command cannot be a check, as a verb phrase. It is empty if there is no reason."""
    names = [call.program, *call.operands[: 2 if call.subcommand == "run" else 1]]
    if call.program in ("echo", "printf"):
        return ""
    if call.program in _SHIPPERS or any(ships(name) for name in names if not re.search("test|spec", name)):
        return "deploys, publishes or needs the network"
    short_flags = _REWRITING_SHORT_FLAGS.get(call.program, "").split()
    if any(_REWRITING_FLAG.fullmatch(word) or word in short_flags for word in call.args):
        return "rewrites files"
    if _FORMATTERS.match(" ".join([call.program, *call.operands])) and not any(map(_ONLY_CHECKS.match, call.args)):
        return "rewrites files"
    if {"--watch", "--watchAll"} & set(call.args) or names[:2] in (["vitest", "watch"], ["vitest", "dev"]):
        return "never ends"
    return ""


def ships(name: str) -> bool:
    """Whether a program, script or task is named for deploying or publishing."""
    return bool(_SHIPS.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
