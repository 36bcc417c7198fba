"""A plugin for pytest that writes each result as a line of JSON, in a file of this process's own.

So every run of a command is read, and the product's own reports stay as they are. The product's Python may be old.
"""

from __future__ import annotations

import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

OPTION = "-p shiftline_report"
_FOLDER = Path(__file__).parent
_OUTER_RUN = "SHIFTLINE_PYTEST"


class _Reporter:
    def __init__(self, root: Path) -> None:
        self.root = root
        handle, self.report = tempfile.mkstemp(".jsonl", "pytest-", _FOLDER)
        os.close(handle)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._write(report, "\n".join(re.findall(r"(?m)^E .*", str(report.longrepr))))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome in ("failed", "skipped") or (report.when == "call" and report.passed):
            self._write(report, getattr(getattr(report.longrepr, "reprcrash", None), "message", ""))

    def pytest_unconfigure(self) -> None:
        os.environ.pop(_OUTER_RUN, None)
        os.environ["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} {OPTION}"

    def _write(self, report: Any, message: str) -> None:
        file, _, name = report.nodeid.partition("::")
        function, bracket, parameters = name.partition("[")
        record = {
            "file": os.path.normpath(self.root / file),
            "name": ".".join(function.split("::")[-2:]) + bracket + parameters or "(loading the file)",
            "state": report.outcome,
            "message": message or str(report.longrepr) if report.failed else "",
        }
        with Path(self.report).open("a") as lines:
            lines.write(json.dumps(record) + "\n")


def pytest_configure(config: Any) -> None:
    """Register the reporter, unless another pytest started this one as a worker or as part of a test."""
    os.environ["PYTEST_ADDOPTS"] = os.environ.get("PYTEST_ADDOPTS", "").replace(OPTION, "")
    if _OUTER_RUN not in os.environ:
        os.environ[_OUTER_RUN] = "1"
        config.pluginmanager.register(_Reporter(Path(str(getattr(config, "rootpath", None) or config.rootdir))))
