"""Generated code, which is rebuilt in every tree so that no change is checked against the base's version of it.

`product.generate` says how. Without it, the steps of set-up are tried offline to find those that generate code.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING

from shiftline.boundary.locks import holding, named_lock
from shiftline.boundary.manifests import named_by
from shiftline.boundary.process import Result
from shiftline.boundary.sandbox import SHELL, Command, Tree
from shiftline.boundary.shell import invocations, steps
from shiftline.disk import replace_file
from shiftline.log import log

if TYPE_CHECKING:
    from shiftline.boundary.checkouts import Checkouts


_MOST_TRIALS = 6
_PREPARES_THE_SHELL = re.compile(r"(cd|pushd|popd|export|source|\.|set|unset)( |$)|\w+=\S*$")
_NODE_INSTALL = re.compile(r"(npm|pnpm|yarn|bun)( (ci|i|install)( .*)?| -.*)?")
_GENERATES_NOTHING = re.compile(
    r"(pip3?|pipx|uv|poetry|pdm|pipenv|bundle|gem|composer|cargo|go|mix|npm|pnpm|yarn|bun)\b.*"
    r"\b(install|sync|ci|fetch|download|build|config|venv|env|deps\.get)\b.*"
    r"|(venv|virtualenv|corepack|rustup|mvnw?|gradlew?|git|curl|wget|mkdir|touch|test|true|chmod|ln|rm|sleep)( .*)?"
)
_SUGGESTS_GENERATION = re.compile(r"(?i)gen|proto|postinstall|prepare")
_LIFECYCLE_SCRIPTS = ("postinstall", "prepare")
_SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".js", ".cjs", ".mjs", ".rb")
# Each of these runs $STEP in a tree of its own, and leaves a list of files in $FILES.
# The first lists the files of set-up that the step overwrites.
_OVERWRITTEN = r"""work=$(mktemp -d)
git ls-files -z --others -x __pycache__ -x .cache -x '*.log' >"$work/before"; touch "$work/start"; sleep 0.05
"$SHELL_PROGRAM" -c "$STEP" || exit
while IFS= read -rd '' file; do
    if [ -f "$file" ] && [ ! -L "$file" ] && [ "$file" -nt "$work/start" ]; then printf '%s\0' "$file"; fi
done <"$work/before" >"$FILES"
"""
# The second removes the listed files, and keeps in the list those that come back just as set-up made them.
_REPRODUCED = r"""sums=$(mktemp)
while IFS= read -rd '' file; do
    printf '%s\0%s\0' "$file" "$(cksum <"$file")"; rm -f -- "$file"
done <"$FILES" >"$sums"
"$SHELL_PROGRAM" -c "$STEP" || exit
while IFS= read -rd '' file && IFS= read -rd '' sum; do
    if [ -f "$file" ] && [ "$(cksum <"$file")" = "$sum" ]; then printf '%s\0' "$file"; fi
done <"$sums" >"$FILES"
"""


@dataclass(frozen=True)
class Generator:
    """`outputs` are the files of set-up that `command` writes again. They are removed first, so that none is stale.

    `doubtful` are the steps of set-up that may generate code and cannot be repeated offline.
    """

    command: str = ""
    outputs: list[str] = field(default_factory=list)
    doubtful: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Generated:
    command: str
    result: Result


def generate(
    checkouts: "Checkouts", tree: Tree, commit: str, setup: str, cancelled: Callable[[], bool]
) -> Generated | None:
    """Rebuild the generated code of a tree that holds `commit`. None if there is nothing to run."""
    generator = find_generator(checkouts, setup, cancelled)
    if not generator.command or _edits_setup_script(checkouts, generator, commit, setup):
        return None
    if generator.outputs:
        with checkouts.scratch() as folder:
            (folder / "outputs").write_text("\0".join(generator.outputs))
            checkouts.run_script(tree, Command('xargs -0 rm -rf -- <"$OUTPUTS"', files={"OUTPUTS": folder / "outputs"}))
    result = checkouts.sandbox.run(tree, Command(generator.command, services=True, cancelled=cancelled))
    if not result.ok:
        log.info("`%s` failed on %s (%s)", generator.command, commit[:7], result.ending)
    return Generated(generator.command, result)


def find_generator(checkouts: "Checkouts", setup: str, cancelled: Callable[[], bool] = lambda: False) -> Generator:
    """It is worked out once for each result of set-up."""
    product = checkouts.config.product
    if not product.setup:
        return Generator(product.generate)
    candidates = [product.generate] if product.generate else _candidates(checkouts, setup)
    if checkouts.sandbox.name == "none" and not product.generate:
        # Nothing here keeps a step offline, so none is repeated unasked.
        return Generator(doubtful=[step for step in candidates if step.endswith(_LIFECYCLE_SCRIPTS)])
    if not candidates:
        return Generator()
    record = checkouts.state / "generators" / f"{checkouts.setup_key(setup)}.json"
    with holding(named_lock(checkouts.state, f"generator-{record.stem}"), cancelled):
        if not record.exists():
            found = _try_steps(checkouts, setup, candidates, cancelled)
            if product.generate:
                found = replace(found, command=product.generate, doubtful=[])
            replace_file(record, json.dumps(asdict(found)).encode())
    return Generator(**json.loads(record.read_text()))


def _try_steps(checkouts: "Checkouts", setup: str, candidates: list[str], cancelled: Callable[[], bool]) -> Generator:
    def trial(script: str, step: str, files: list[str]) -> list[str] | None:
        """None if the step fails."""
        with checkouts.scratch() as folder:
            tree = Tree(folder / "tree")
            listing = folder / "files"
            checkouts.lay_out(tree, setup, setup, cancelled)
            listing.write_text("".join(f"{name}\0" for name in files))
            env = {"STEP": step, "SHELL_PROGRAM": SHELL}
            command = Command(script, services=True, env=env, files={"FILES": listing}, cancelled=cancelled)
            result = checkouts.sandbox.run(tree, command)
            checkouts.release(tree)
            if not result.ok:
                return None
            return [name for name in listing.read_text(errors="replace").split("\0") if name]

    generating, outputs, doubtful = [], [], []
    for step in candidates[:_MOST_TRIALS]:
        overwritten = trial(_OVERWRITTEN, step, [])
        if overwritten and (reproduced := trial(_REPRODUCED, step, overwritten)):
            generating.append(step)
            outputs += reproduced
        elif overwritten or (overwritten is None and _SUGGESTS_GENERATION.search(step)):
            doubtful.append(step)
    command = " && ".join(f"({step})" for step in generating) if generating[1:] else "".join(generating)
    return Generator(command, outputs, [*doubtful, *candidates[_MOST_TRIALS:]])


def _candidates(checkouts: "Checkouts", setup: str) -> list[str]:
    """The steps of set-up that install nothing, and the scripts that a Node install runs, each as a whole command."""
    candidates: list[str] = []
    prefix: list[str] = []
    for step in steps(checkouts.config.product.setup):
        calls = [" ".join([call.program, *call.arguments]) for call in invocations(step)]
        if _PREPARES_THE_SHELL.match(step):
            prefix.append(step)
        elif install := next(filter(None, map(_NODE_INSTALL.fullmatch, calls)), None):
            if "--ignore-scripts" not in step:
                candidates += _lifecycle_scripts(checkouts, setup, install[1], prefix)
        elif not all(map(_GENERATES_NOTHING.fullmatch, calls)):
            candidates.append(" && ".join([*prefix, step]))
    return list(dict.fromkeys(candidates))


def _lifecycle_scripts(checkouts: "Checkouts", setup: str, manager: str, prefix: list[str]) -> list[str]:
    """Those of every package of the product, since an install at a workspace's root runs them all."""
    exports = [step for step in prefix if step.startswith("export ")]
    paths = [path for path in checkouts.mirror.listing(setup) if posixpath.basename(path) == "package.json"]
    commands = []
    for path in filter(checkouts.is_manifest, paths):
        try:
            scripts = dict(json.loads((checkouts.mirror.text(setup, path) or "").removeprefix("\ufeff"))["scripts"])
        except (ValueError, KeyError, TypeError):
            log.debug("%s has no scripts that can be read", path)
            continue
        enter = [f"cd {shlex.quote(posixpath.dirname(path))}"] if "/" in path else []
        for name in _LIFECYCLE_SCRIPTS:
            if name in scripts and not re.fullmatch(
                r"(husky|lefthook|simple-git-hooks)( install)?", str(scripts[name])
            ):
                commands.append(" && ".join([*exports, *enter, f"{manager} run {name}"]))
    return commands


def _edits_setup_script(checkouts: "Checkouts", generator: Generator, commit: str, setup: str) -> bool:
    """A change's version of a set-up script may need packages that are not installed, so it is not run unasked."""
    product = checkouts.config.product
    if product.generate or commit == setup:
        return False
    named = named_by(product.setup, product.folder) & named_by(generator.command, product.folder)
    before, after = checkouts.mirror.listing(setup), checkouts.mirror.listing(commit)
    return any(path.endswith(_SCRIPT_SUFFIXES) and before.get(path) != after.get(path) for path in named)
