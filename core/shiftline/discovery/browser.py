"""Proposes how to serve a Vite, Next.js, Django or static site, so that its pages can be opened in a browser."""

from collections.abc import Iterator, Sequence
from typing import Any

from shiftline.ecosystems.common.product_files import ProductFiles, join, table
from shiftline.ecosystems.common.project import Project, within
from shiftline.ecosystems.node.install import manager_of
from shiftline.ecosystems.node.scripts import Scripts

Settings = dict[str, Any]
_HOST = "127.0.0.1"


def browser_settings(files: ProductFiles, folder: str, projects: Sequence[Project]) -> Settings:
    """The `[browser]` table, which is empty for a product that has no pages."""
    found = [settings for kind in (_node, _django) for project in projects for settings in kind(project)]
    return next(iter([*found, *_static(files, folder)]), {})


def _node(project: Project) -> Iterator[Settings]:
    files = project.files
    scripts = Scripts(files, project.folder)
    for place in [project.folder, *scripts.members] if project.has("package.json") else ():
        manifest = files.json(join(place, "package.json"))
        packages = {*table(manifest, "dependencies"), *table(manifest, "devDependencies")}
        run = manager_of(project).exec
        if "next" in packages and files.matching(r"(src/)?(app|pages)/.*", place):
            start = f"NEXT_TELEMETRY_DISABLED=1 {run} next dev --hostname {_HOST} --port 3000"
            # This element is the development server's own badge.
            yield _served(within(place, start), 3000) | {"hide": ["nextjs-portal"]}
        elif "vite" in packages and files.matching(r"(src/)?index\.html|src/app\.html", place):
            yield _served(within(place, f"{run} vite --host {_HOST} --port 5173 --strictPort"), 5173)


def _django(project: Project) -> Iterator[Settings]:
    if project.has("manage.py") and project.matching(r"(.*/)?urls\.py"):
        manage = f"{'.venv/bin/python' if project.setup else 'python3'} manage.py"
        start = f"{manage} migrate --noinput && {manage} runserver {_HOST}:8000 --noreload"
        yield _served(within(project.folder, start), 8000)


def _static(files: ProductFiles, folder: str) -> Iterator[Settings]:
    """Beside a manifest or a site generator's settings, an `index.html` is more likely a template."""
    if files.matching(r"package\.json|pyproject\.toml|go\.mod|Gemfile|composer\.json|_config\.yml", folder):
        return
    for place in (join(folder, name) for name in ("", "public", "site", "www")):
        if join(place, "index.html") in files:
            yield _served(within(place, f"python3 -m http.server 8000 --bind {_HOST}"), 8000)


def _served(start: str, port: int) -> Settings:
    return {"start": start, "url": f"http://{_HOST}:{port}", "pages": ["/"]}
