"""Generated code, which is rebuilt in every tree so that no change is checked against the base's version of it.

`product.generate` says how. Without it, the steps of set-up are tried offline to find those that generate code.
Running such a step alone is much quicker than repeating set-up.
"""

import posixpath
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from shiftline.config import Config
from shiftline.disk import replace_file
from shiftline.ecosystems import ECOSYSTEMS, PACKAGE_PROGRAMS, any_of
from shiftline.log import log
from shiftline.repo.mirror import Mirror
from shiftline.sandbox.base import SHELL, Command, Tree
from shiftline.sandbox.locks import holding, named_lock
from shiftline.sandbox.process import Result
from shiftline.sandbox.scratch import scratch_folder
from shiftline.shell.parsing import invocations, prepares_the_shell, steps
from shiftline.trees.checking_out import files_of
from shiftline.trees.generators import Generator, generator_file, known_generator
from shiftline.trees.making import Trees
from shiftline.trees.manifests import is_read_by_name, manifests_in
from shiftline.trees.reads import Reads, ReadWatch

_MOST_TRIALS = 6
_SCRIPTS = [ecosystem.packages.scripts for ecosystem in ECOSYSTEMS if ecosystem.packages.scripts]
_GENERATES_NOTHING = re.compile(
    rf"({PACKAGE_PROGRAMS})\b.*\b(install|sync|ci|fetch|download|build|config|venv|env)\b.*"
    r"|(git|curl|wget|mkdir|touch|test|true|chmod|ln|rm|sleep"
    rf"|{any_of(lambda ecosystem: ecosystem.packages.only_install)})( .*)?"
)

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
class Generated:
    """The generator's result in a tree. If set-up was repeated there and failed, it is that result instead."""

    command: str
    result: Result


def generate(trees: Trees, tree: Tree, commit: str, setup: str, cancelled: Callable[[], bool]) -> Generated | None:
    """Rebuild the generated code of a tree that holds `commit`. None if there is nothing to run."""
    generator = find_generator(trees, setup, cancelled)
    if not generator.command:
        return None
    if generator.outputs:
        trees.sandbox.run_script_on(tree, 'xargs -0 rm -rf -- <"$INPUT"', "\0".join(generator.outputs).encode())
    result = trees.sandbox.run(tree, Command(generator.command, services=True, cancelled=cancelled))
    if not result.ok:
        log.info("`%s` failed on %s (%s)", generator.command, commit[:7], result.ending)
    return Generated(generator.command, result)


def find_generator(trees: Trees, setup: str, cancelled: Callable[[], bool] = lambda: False) -> Generator:
    """Find the commands that rebuild generated code. The answer is cached for each result of set-up."""
    product = trees.config.product
    if not product.setup:
        return Generator(command=product.generate)
    candidates = [product.generate] if product.generate else _candidates(trees.config, trees.mirror, setup)
    # Without a sandbox, nothing would keep a step offline.
    if not candidates or (trees.sandbox.name == "none" and not product.generate):
        return Generator()
    name = trees.installation_name(setup, cancelled)
    with holding(named_lock(trees.state, f"generator-{name}"), cancelled):
        if not generator_file(trees.state, name).exists():
            found = _try_steps(trees, setup, candidates, cancelled)
            found = found.model_copy(update={"command": product.generate or found.command})
            replace_file(generator_file(trees.state, name), found.model_dump_json().encode())
    return known_generator(trees.state, name)


def _try_steps(trees: Trees, setup: str, candidates: list[str], cancelled: Callable[[], bool]) -> Generator:
    def trial(script: str, step: str, files: list[str]) -> tuple[list[str], Reads]:
        """Run `script` on `step` in a new tree. Returns the files it lists (none on failure) and its reads."""
        with scratch_folder(trees.state) as folder, trees.laid_out(setup, setup, cancelled) as tree:
            listing = folder / "files"
            listing.write_text("".join(f"{name}\0" for name in files))
            env = {"STEP": step, "SHELL_PROGRAM": SHELL}
            command = Command(script, services=True, env=env, files={"FILES": listing}, cancelled=cancelled)
            watch = ReadWatch(tree.repo, files_of(trees.mirror, setup))
            with watch.watching():
                result = trees.sandbox.run(tree, command)
            names = listing.read_text(errors="replace").split("\0") if result.ok else []
            return list(filter(None, names)), watch.reads(partial(is_read_by_name, trees.config.product))

    generating, outputs, reads = [], [], []
    for step in candidates[:_MOST_TRIALS]:
        overwritten, _ = trial(_OVERWRITTEN, step, [])
        reproduced, read = trial(_REPRODUCED, step, overwritten) if overwritten else ([], Reads())
        if reproduced:
            generating.append(step)
            outputs += reproduced
            reads.append(read)
    command = " && ".join(f"({step})" for step in generating) if generating[1:] else "".join(generating)
    return Generator(command=command, outputs=outputs, reads=reads)


def _candidates(config: Config, mirror: Mirror, setup: str) -> list[str]:
    """The steps of set-up that install nothing, and the scripts that an install runs, each as a whole command."""
    candidates: list[str] = []
    prefix: list[str] = []
    for step in steps(config.product.setup):
        calls = [" ".join([call.program, *call.arguments]) for call in invocations(step)]
        installs = [(own, found) for own in _SCRIPTS for call in calls if (found := re.fullmatch(own.install, call))]
        if prepares_the_shell(step):
            prefix.append(step)
        elif installs:
            scripts, install = installs[0]
            exports = [earlier for earlier in prefix if earlier.startswith("export ")]
            # An install at a workspace's root runs the scripts of every package.
            for path in _manifests_named(config, mirror, setup, scripts.manifest):
                enter = [f"cd {shlex.quote(posixpath.dirname(path))}"] if "/" in path else []
                commands = scripts.run_by_install(mirror.text(setup, path) or "", install[1], step)
                candidates += [" && ".join([*exports, *enter, command]) for command in commands]
        elif not all(map(_GENERATES_NOTHING.fullmatch, calls)):
            candidates.append(" && ".join([*prefix, step]))
    return list(dict.fromkeys(candidates))


def _manifests_named(config: Config, mirror: Mirror, commit: str, name: str) -> list[str]:
    return [path for path in manifests_in(mirror.git, config.product, commit) if posixpath.basename(path) == name]
