"""Prints a package's files as JSON, or passes its arguments to pip.

The product's Python runs it, so it imports nothing of Shiftline. pip makes the requests, with its own indexes, logins,
certificates and proxies, but it has no command that prints a file's date.
"""

import importlib
import importlib.util
import json
import re
import sys
import sysconfig
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin


def _of_pip(module: str) -> Any:
    if not importlib.util.find_spec("pip"):
        # An environment that uv made has no pip, but Python comes with one.
        folders = [
            Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled"),
            sysconfig.get_config_var("WHEEL_PKG_DIR"),
        ]
        wheels = [wheel for folder in folders if folder for wheel in Path(folder).glob("pip-*.whl")]
        if not wheels:
            sys.exit("The product's Python has no pip. On Debian, install python3-venv.")
        sys.path.insert(0, str(wheels[0]))
    return importlib.import_module("pip." + module)


def _files(name: str, only_index: str) -> "list[dict[str, Any]]":
    command = _of_pip("_internal.commands").create_command("install")
    options, _ = command.parse_args(["--no-input", "--no-cache-dir"])
    session = command._build_session(options, retries=2)
    session.auth.prompting = False
    usable = set(_of_pip("_vendor.packaging.tags").sys_tags())
    files = []
    for index in [only_index] if only_index else [options.index_url, *options.extra_index_urls]:
        address = f"{index.rstrip('/')}/{name}/" + ("index.html" if index.startswith("file:") else "")
        reply = session.get(address, headers={"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.1"})
        if reply.status_code == 404:
            continue
        if not reply.ok:
            sys.exit(f"The index answered {reply.status_code}.")
        for file in reply.json()["files"] if "json" in reply.headers.get("Content-Type", "") else _links(reply.text):
            version, tags = _version_and_tags(file["filename"])
            is_built = bool(usable & tags) and not options.format_control.no_binary
            url = urljoin(reply.url, file["url"]).partition("#")[0]
            files.append({**file, "url": url, "version": version, "built": is_built, "index": index})
    return [file for file in files if file["version"]]


def _links(page: str) -> "list[dict[str, Any]]":
    addresses = re.findall(r"""href=["']([^"'#]+)""", page)
    return [{"url": url, "filename": unquote(url.rpartition("/")[2]), "hashes": {}} for url in addresses]


def _version_and_tags(filename: str) -> "tuple[str, frozenset[Any]]":
    names = _of_pip("_vendor.packaging.utils")
    parse = names.parse_wheel_filename if filename.endswith(".whl") else names.parse_sdist_filename
    try:
        parts = parse(filename)
    except ValueError as error:
        sys.stderr.write(f"{error}\n")
        return "", frozenset()
    return str(parts[1]), parts[3] if parts[2:] else frozenset()


if __name__ == "__main__":
    if sys.argv[1] == "pip":
        sys.exit(_of_pip("_internal.cli.main").main(sys.argv[2:]))
    json.dump(_files(*sys.argv[2:]), sys.stdout)
