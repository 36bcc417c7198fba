"""What a diff alone shows of a change to packages: each one's versions, and why a rule may not cover it."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from shiftline.amounts import first_few
from shiftline.config.globs import matcher
from shiftline.ecosystems import LOCK_FILES, every
from shiftline.ecosystems.common.locks import Lock, Locked
from shiftline.ecosystems.locks import Step, comparable, is_small_step, lock_format, numbers, read_lock, steps_between
from shiftline.evidence.kinds.manifests import kinds_of_range, manifest_parts, package_entries, without_versions
from shiftline.git import Git
from shiftline.git.objects import SUBMODULE
from shiftline.journal.evidence import Flag
from shiftline.journal.packages import PackageChange, PackageReport
from shiftline.repo.diff import File, read_change

_MANIFESTS = matcher(every(lambda ecosystem: ecosystem.files.manifests))
_LOCKS = matcher(LOCK_FILES)
_LISTS = matcher((*LOCK_FILES, *every(lambda ecosystem: ecosystem.files.manifests)))
_OTHERS = matcher(every(lambda ecosystem: ecosystem.files.dependencies))
_INSTALL_SETTINGS = matcher(every(lambda ecosystem: ecosystem.files.install_settings))
_MOST_TOLD = 30
# A manifest's entry for one package: the key or word before its name, the name, and its version if it has one.
_ENTRY = r"""(^|[\s'"]|(dependencies|require|require-dev)-){}(\[[^]]*\]|-version)?[\s'",=]*(<version>|$)"""


def package_obstacles(files: Sequence[File]) -> list[str]:
    """Why no rule may cover the packages of this diff. Without a reason, the registry still has to be asked."""
    return [*package_report(files).obstacles(), *unvetted(files)]


def package_report(files: Sequence[File]) -> PackageReport:
    changes = [as_change(file.path, step) for file in files for step in steps_in(file)]
    doubts = [f"{path} {text}" for path, text in _doubts_about_files(files)]
    if changes:
        doubts += [f"{file.path} changes how packages are installed" for file in files if _is_install_setting(file)]
    # One lock file may change along with another beside it, as a list of checksums does.
    folders = {posixpath.dirname(change.path) for change in changes}
    idle = (file for file in files if posixpath.dirname(file.path) not in folders and _is_edited_without_cause(file))
    doubts += [f"{file.path} changes, though no package does" for file in idle]
    return PackageReport(changes=changes, doubts=doubts)


def short_of_ticket(changes: Sequence[PackageChange], ticket: str) -> Iterator[str]:
    """The updates that stop before a version which the ticket names. Its words need not say whose version that is."""
    named = {version: numbers(version) for version in re.findall(r"(?<![\d.])\d+\.\d+(?:\.\d+)?(?!\.?\w)", ticket)}
    reached = {numbers(version) for change in changes for version in (change.old, change.new) if version}
    open_ones = {version: parts for version, parts in named.items() if parts and parts not in reached}
    for change in changes:
        new = numbers(change.new or "")
        if new and new not in named.values() and change.name.rpartition("/")[2].lower() in ticket.lower():
            later = (version for version, parts in open_ones.items() if parts[0] == new[0] and parts > new)
            if version := next(later, None):
                yield f"{change} stops before {version}, which the ticket names"


def unvetted(files: Sequence[File]) -> Iterator[str]:
    for file in files:
        if (locks := _locks(file)) and file.new and not locks[1].can_be_vetted and steps_between(*locks):
            yield f"the age, files and install scripts of the packages in {file.path} cannot be confirmed in advance"


def package_flags(files: Sequence[File]) -> Iterator[Flag]:
    """A flag for whatever is more than a small update. An update is shown on the card, and is no warning."""
    for change in package_report(files).changes:
        if change.doubt and (change.new is not None or not change.indirect):
            yield Flag(name="dependency", text=f"{change} {change.doubt}", path=change.path)
    listing = [file for file in files if any(map(_LISTS.match_file, file.paths))]
    for path, text in _doubts_about_files(listing):
        yield Flag(name="dependency", text=text, path=path)


def installed_words(git: Git, base: str, commit: str) -> str:
    """A sentence for an agent, with the versions that `commit` installs and `base` does not."""
    changes = [change for change in package_report(read_change(git, base, commit)).changes if change.new]
    named = [f"{one.name} {one.new}" + (f" (was {one.old})" if one.old else "") for one in changes]
    return f"Installed: {first_few(named, _MOST_TOLD)}." if named else ""


def changes_packages(file: File) -> bool:
    """Whether the file's edit can change what is installed. The product's own version number cannot."""
    if is_lock(file):
        return bool(steps_in(file) or _doubt_about_lock(file))
    parts = manifest_parts(file)
    return (
        bool(parts[0]) if parts else any(names.match_file(path) for names in (_LISTS, _OTHERS) for path in file.paths)
    )


def is_lock(file: File) -> bool:
    return all(map(lock_format, file.paths))


def steps_in(file: File) -> list[Step]:
    locks = _locks(file)
    return steps_between(*locks) if locks else []


def as_change(path: str, step: Step) -> PackageChange:
    old, new = (side.version if side else None for side in step)
    package = step.package
    return PackageChange(path=path, name=package.name, old=old, new=new, indirect=package.indirect, doubt=_doubt(step))


def _doubt(step: Step) -> str:
    old, new = step
    if new is None:
        return "is removed"
    if old is None:
        return "is a new package" + ("" if new.in_registry else f", from {_place(new.source)}")
    if new.source not in ("", old.source) or new.in_registry != old.in_registry:
        return f"now comes from {_place(new.source)}"
    if hosts := sorted(_hosts(new) - _hosts(old)):
        return f"now has files at {_place(hosts[0])}"
    if not new.in_registry:
        return "is not from a registry"
    if old.version == new.version:
        return "is altered under the same version"
    if not is_small_step(old.version, new.version):
        return _size_of_step(old.version, new.version)
    if old.checksums and not new.checksums:
        return "has lost its checksum"
    return "runs its own code when it is installed" if new.runs_code else ""


def _hosts(package: Locked) -> set[str]:
    return {found[0] for address in package.addresses if (found := re.match(r"\w+://[^/]*", address))}


def _size_of_step(old: str, new: str) -> str:
    before, after = numbers(old), numbers(new)
    if not (before and after):
        return "is not a step between two releases"
    if after <= before:
        return "is a step back"
    return "is a major update" if after[0] else "is more than a patch, below 1.0"


def _place(source: str) -> str:
    """A source without the login that its address may hold."""
    return re.sub(r"//[^/@\s]*@", "//", source)[:200] or "the configured registry"


def _doubts_about_files(files: Sequence[File]) -> Iterator[tuple[str, str]]:
    steps = [step for file in files for step in steps_in(file)]
    for file in files:
        if SUBMODULE in (side.mode for side in file.sides):
            doubt = "is a submodule"
        elif is_lock(file):
            doubt = _doubt_about_lock(file)
        elif not changes_packages(file):
            doubt = ""
        elif any(map(_MANIFESTS.match_file, file.paths)):
            doubt = _doubt_about_manifest(file, steps)
        else:
            doubt = "is not a list of versions that can be read"
        if doubt:
            yield file.path, doubt


def _doubt_about_lock(file: File) -> str:
    if not (locks := _locks(file)):
        return "cannot be read"
    if not (file.old and file.new) or (file.old.path, file.old.mode) != (file.new.path, file.new.mode):
        return "is added, moved or deleted"
    old, new = locks
    if any(old.checksums.get(name, digest) != digest for name, digest in new.checksums.items()):
        return "has another checksum for the same version"
    return "" if old.settings == new.settings else "changes more than versions"


def _doubt_about_manifest(file: File, steps: Sequence[Step]) -> str:
    """A manifest may differ only in the versions of packages whose lock file changes too."""
    if not (entries := package_entries(file)):
        return "changes more than versions"
    # A package that comes or goes has a doubt of its own, so its entry needs none.
    explained = [step for step in steps if not all(step)]
    before, after = (
        [entry for entry in side if entry in other or not _names_one(entry, explained)]
        for side, other in (entries, entries[::-1])
    )
    if list(map(without_versions, before)) != list(map(without_versions, after)):
        return "changes more than versions"
    if list(map(kinds_of_range, before)) != list(map(kinds_of_range, after)):
        return "changes which later versions a package may have"
    is_locked = all(_names_one(entry, steps) for entry in after if entry not in before)
    return "" if is_locked else "changes a version that no lock file shows"


def _names_one(entry: str, steps: Sequence[Step]) -> bool:
    text = comparable(without_versions(entry))
    return any(re.search(_ENTRY.format(re.escape(comparable(step.package.name))), text) for step in steps)


def _is_edited_without_cause(file: File) -> bool:
    """Whether a lock file in which no package changes has any edit besides that of the product's own version."""
    if not (is_lock(file) and _LOCKS.match_file(file.path) and file.old and file.new):
        return False
    before, after = (re.findall(r"[\w.+-]+|\S", side.text) for side in file.sides)
    edits = {(old, new) for old, new in zip(before, after, strict=False) if old != new}
    return (
        len(before) != len(after)
        or len(edits) > 1
        or not all(re.match(r"\d+\.\d", word) for edit in edits for word in edit)
    )


def _is_install_setting(file: File) -> bool:
    return not is_lock(file) and any(map(_INSTALL_SETTINGS.match_file, file.paths))


def _locks(file: File) -> tuple[Lock, Lock] | None:
    if not is_lock(file) or any(side.content is None or not side.mode.startswith("100") for side in file.sides):
        return None
    old, new = (read_lock(file.path, side and side.content) for side in (file.old, file.new))
    return (old, new) if old and new else None
