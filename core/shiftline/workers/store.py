"""The files that a line and its workers exchange. Temporal carries only their names and digests."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fsspec
from pydantic import BaseModel

from shiftline.config.boundary import Boundary
from shiftline.config.product import ProductSettings, ServiceSettings
from shiftline.config.toolchain import ToolchainSettings
from shiftline.errors import Later
from shiftline.log import ignoring
from shiftline.secrets import without_login


class Stored(BaseModel):
    name: str
    sha256: str


class Order(BaseModel):
    """All that a worker needs. It has no model key, and neither the product's address nor a right to push.

    `history` is the pack of all commits up to `root`, and `changes` the pack of the rest. `work` is the check run.
    """

    work: str
    root: str
    history: str
    changes: str
    refs: dict[str, str]
    shallow: str
    product: ProductSettings
    toolchain: ToolchainSettings = ToolchainSettings()
    services: dict[str, ServiceSettings]
    boundary: Boundary
    test_report: str
    # The vault's `setup/`: whether each file can be run, and its content in hexadecimal.
    setup_files: dict[str, tuple[bool, str]] = {}


class WorkerReply(BaseModel):
    """`order` is the digest of the order. There is no `outcome` if the worker could not do the work."""

    order: str
    worker: str
    outcome: str = ""
    error: str = ""
    setup_output: str | None = None
    needs_network: list[str] = []


class Store:
    def __init__(self, url: str, queue: str) -> None:
        self._url = without_login(url)
        with self._reaching():
            self._files, root = fsspec.core.url_to_fs(url)
        self._root = f"{root.rstrip('/')}/{queue}"

    def put(self, name: str, record: BaseModel) -> Stored:
        content = record.model_dump_json().encode()
        with self._writing(name) as file:
            file.write(content)
        return Stored(name=name, sha256=hashlib.sha256(content).hexdigest())

    def get(self, stored: Stored) -> bytes:
        with self._reaching():
            content: bytes = self._files.cat_file(self._path(stored.name))
        if hashlib.sha256(content).hexdigest() != stored.sha256:
            raise Later(f"{stored.name} in the workers' store is not what was written there.")
        return content

    def upload(self, name: str, source: Path) -> None:
        with source.open("rb") as content, self._writing(name) as file:
            shutil.copyfileobj(content, file)

    def download(self, name: str, target: Path) -> None:
        with self._reaching():
            self._files.get_file(self._path(name), str(target))

    def names(self, folder: str) -> list[str]:
        with self._reaching():
            self._files.invalidate_cache()
            paths = self._files.ls(self._path(folder), detail=False) if self._files.exists(self._path(folder)) else []
        return sorted(f"{folder}/{path.rstrip('/').rpartition('/')[2]}" for path in paths)

    def remove(self, name: str) -> None:
        with ignoring(Later, doing="tidy the workers' store"), self._reaching():
            self._files.rm(self._path(name), recursive=True)

    @contextmanager
    def _writing(self, name: str) -> Iterator[Any]:
        """Open a file for writing under a temporary name, so that nobody sees half of it."""
        path = self._path(name)
        with self._reaching():
            self._files.makedirs(path.rpartition("/")[0], exist_ok=True)
            with self._files.open(f"{path}.part", "wb") as file:
                yield file
            self._files.mv(f"{path}.part", path)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """Turn any error into `Later`, since each of fsspec's back ends raises errors of its own."""
        try:
            yield
        except Exception as error:
            raise Later(f"The workers' store {self._url} cannot be used: {without_login(str(error))[:200]}") from None

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"
