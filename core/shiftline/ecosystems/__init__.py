"""One module per ecosystem. To add one, write its `plan` and list it here."""

from collections.abc import Callable
from dataclasses import dataclass

from shiftline.ecosystems.common.project import Project
from shiftline.ecosystems.go import proposal as go
from shiftline.ecosystems.java import proposal as java
from shiftline.ecosystems.node import proposal as node
from shiftline.ecosystems.php import proposal as php
from shiftline.ecosystems.python import proposal as python
from shiftline.ecosystems.ruby import proposal as ruby
from shiftline.ecosystems.rust import proposal as rust


@dataclass(frozen=True)
class Ecosystem:
    """`manifest` matches the name of a file that marks a project's folder.

    Where `has_members` is true, a project's commands cover the projects in the folders below it.
    """

    name: str
    manifest: str
    plan: Callable[[Project], None]
    has_members: bool = False


PYTHON = Ecosystem("python", r"pyproject\.toml|setup\.py|manage\.py|Pipfile|requirements[\w.-]*\.txt", python.plan)
ECOSYSTEMS = (
    PYTHON,
    Ecosystem("go", r"go\.mod|go\.work", go.plan),
    Ecosystem("rust", r"Cargo\.toml", rust.plan, has_members=True),
    Ecosystem("java", r"pom\.xml|(build|settings)\.gradle(\.kts)?", java.plan, has_members=True),
    Ecosystem("ruby", r"Gemfile", ruby.plan),
    Ecosystem("php", r"composer\.json", php.plan),
    Ecosystem("js", r"package\.json", node.plan),
)
