"""What in a change deserves a second look."""

from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from shiftline.journal.events import Evidence

MEANINGS = {
    "checks-changed": "it touches CI, test, lint or staging settings, or AGENTS.md",
    "out-of-scope": "it touches files that the spec does not name",
    "unreviewed": "the reviewer gave no valid review",
}

_CI = (
    "/.github/workflows/", "/.github/actions/", "/.gitea/workflows/", "/.forgejo/workflows/", ".gitlab-ci.yml",
    "/.gitlab/", "/.circleci/", "/.buildkite/", "/.woodpecker*", "/.ci/", "Jenkinsfile*", ".travis.yml", ".drone.yml",
    "azure-pipelines*.yml", "bitbucket-pipelines.yml",
)  # fmt: skip
_DECIDES_A_PASS = (
    *_CI, "AGENTS.md", "Makefile", "justfile", "conftest.py", "pytest.ini", "tox.ini", "noxfile.py", "setup.cfg",
    "pyproject.toml", "mypy.ini", "*ruff.toml", "package.json", "tsconfig*.json", "jest.config.*", "vitest.config.*",
    "eslint.config.*", ".eslintrc*", ".golangci.*",
)  # fmt: skip


def touches_ci(paths: Sequence[str]) -> bool:
    """Pushing such a change would run it with the forge's secrets."""
    return any(GitIgnoreSpec.from_lines(_CI).match_files(paths))


def flags(evidence: Evidence, scope: Sequence[str], deploys: Sequence[str] = ()) -> list[str]:
    """`deploys` are the changed files that the staging command runs."""
    paths = [file.path for file in evidence.files]
    named = GitIgnoreSpec.from_lines(f"/{pattern}" for pattern in scope)
    raised = {
        "checks-changed": bool(deploys) or any(GitIgnoreSpec.from_lines(_DECIDES_A_PASS).match_files(paths)),
        "out-of-scope": bool(scope) and not all(path in scope or named.match_file(path) for path in paths),
        "unreviewed": evidence.review == "unreviewed",
    }
    return [name for name, is_raised in raised.items() if is_raised]
