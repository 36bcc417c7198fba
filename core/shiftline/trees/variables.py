"""Whether a variable could have changed what the first steps of set-up did.

No tool reports which variables a program reads. Where only package managers ran, theirs are known. Where a package's
own code ran too, it is a judgement, which only shortens `doctor`'s tries: no ticket's result rests on it.
"""

import gzip
import os
import re
import subprocess
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from shiftline.config.product import ProductSettings
from shiftline.ecosystems import ECOSYSTEMS, PACKAGE_PROGRAMS, any_of, every
from shiftline.log import log
from shiftline.sandbox.files import read_untrusted
from shiftline.shell.parsing import invocations
from shiftline.trees.manifests import is_read_by_name

_RUNTIMES = "|".join(filter(None, (ecosystem.packages.runtime.rstrip("0123456789") for ecosystem in ECOSYSTEMS)))
_ONLY_INSTALL = any_of(lambda ecosystem: ecosystem.packages.only_install)
# Package managers, runtimes, compilers and the system read these, often without spelling out the name.
_FOR_TOOLS = re.compile(
    rf"({PACKAGE_PROGRAMS}|{_RUNTIMES}|{_ONLY_INSTALL}|setuptools|cgo|c?make|pkg_config|git_|lc_|xdg_|bash|openssl).*"
    r"|.*(path|flags|home|proxy|_opts|_options|_mirror|_ca_bundle)|ssl_cert_.*"
    r"|cc|cxx|cpp|ar|ld|ld_preload|libs|ci|lang|language|tz|tmpdir|shell|user|virtual_env|source_date_epoch",
    re.IGNORECASE,
)
_UNPACKING = [ecosystem.packages for ecosystem in ECOSYSTEMS if ecosystem.packages.unpacks]
_HOME_FILES = every(lambda ecosystem: ecosystem.packages.downloads.home_files)
_INSTALLS = re.compile(rf"({PACKAGE_PROGRAMS})( pip)? (install|sync|ci|fetch|venv|mod download)( .*)?")
_HANDLES_FILES = re.compile(r"(cd|mkdir|touch|cp|mv|ln|rm|chmod|true|sleep|echo)( .*)?")
_INSTALLS_ONLY = re.compile(rf"({_ONLY_INSTALL})( .*)?")


def only_install(product: ProductSettings, script: Sequence[str], read: Mapping[str, int]) -> bool:
    """Whether these steps only install packages and handle files. `read` has the first step to open each file.

    Any other program may read any variable, and so may an install that opens the product's own code.
    """
    opens_code = {step for path, step in read.items() if not is_read_by_name(product, path)}
    for number, step in enumerate(script):
        calls = [(call.is_own, " ".join([call.program, *call.arguments])) for call in invocations(step)]
        for is_own, call in calls:
            installs = number not in opens_code and (_INSTALLS.fullmatch(call) or _INSTALLS_ONLY.fullmatch(call))
            if not (installs or (_HANDLES_FILES.fullmatch(call) and not is_own)):
                return False
    return True


def cannot_be_read(names: Collection[str], script: Sequence[str], folder: Path, read: Iterable[str]) -> bool:
    """Whether steps that `only_install` ran no package's code, and nothing hands these variables to a package manager.

    `folder` is the tree that the steps left, and `read` are the product's files that they opened.
    """
    calls = [" ".join([call.program, *call.arguments]) for step in script for call in invocations(step)]
    calls = [call for call in calls if not _HANDLES_FILES.fullmatch(call)]
    ran = [next((own for own in _UNPACKING if re.fullmatch(f"({own.unpacks})( .*)?", call)), None) for call in calls]
    if None in ran or any(map(_FOR_TOOLS.fullmatch, names)):
        return False
    # Settings and lists of packages may say `${NAME}`.
    settings = [file for name in _HOME_FILES if (file := Path.home() / name).is_file()]
    try:
        texts = [read_untrusted(folder / "repo" / path) for path in read]
        texts += ["\n".join(script).encode(errors="replace"), *(file.read_bytes() for file in settings)]
    except OSError as error:
        log.info("a file that set-up read is gone, so it may have named a variable: %s", error)
        return False
    if any(map(_naming(names).search, texts)):
        return False
    return all(own.only_unpacked(folder) for own in _UNPACKING if own in ran)


def may_be_read(names: Collection[str], script: str, folder: Path, unread: Collection[Path]) -> bool:
    """Whether a variable is one for tools, or is named in `script` or in a file of `folder` that is not `unread`."""
    naming = _naming(names)
    if any(map(_FOR_TOOLS.fullmatch, names)) or naming.search(script.encode(errors="replace")):
        return True
    search = ["grep", "-rlFw", "--null", "--devices=skip", "--exclude-dir=.git", *(f"-e{name}" for name in names)]
    found = subprocess.run([*search, str(folder)], capture_output=True, env={**os.environ, "LC_ALL": "C"})
    if found.returncode > 1 or any(Path(os.fsdecode(name)) not in unread for name in found.stdout.split(b"\0")[:-1]):
        return True
    # A package that was built from source leaves its build script only in the archive that was downloaded.
    return any(_archive_names(archive, naming) for archive in (folder / "home").rglob("*.tar.gz"))


def _naming(names: Collection[str]) -> re.Pattern[bytes]:
    return re.compile(rf"\b({'|'.join(map(re.escape, names))})\b".encode())


def _archive_names(archive: Path, naming: re.Pattern[bytes]) -> bool:
    if archive.is_symlink() or not archive.is_file():
        return False
    try:
        with gzip.open(archive) as lines:
            return any(map(naming.search, lines))
    except (OSError, EOFError):
        return True
