"""Proposes how to serve the product's pages, so that they can be opened in a browser."""

from collections.abc import Iterator, Sequence
from typing import Any

from shiftline.ecosystems import ECOSYSTEMS, every
from shiftline.ecosystems.common.product_files import ProductFiles
from shiftline.ecosystems.common.project import HOST, Project, Site, within
from shiftline.shell.paths import join


def browser_settings(files: ProductFiles, folder: str, projects: Sequence[Project]) -> dict[str, Any]:
    """The `[browser]` table, which is empty for a product that has no pages."""
    # Front ends are listed after back ends, and theirs are the pages that people see.
    sites = [
        site for ecosystem in ECOSYSTEMS[::-1] for project in projects for site in ecosystem.discovery.sites(project)
    ]
    site = next(iter([*sites, *_static(files, folder)]), None)
    if not site:
        return {}
    hidden = {"hide": list(site.hide)} if site.hide else {}
    return {"start": site.start, "url": f"http://{HOST}:{site.port}", "pages": ["/"], **hidden}


def _static(files: ProductFiles, folder: str) -> Iterator[Site]:
    """Beside a manifest or a site generator's settings, an `index.html` is more likely a template."""
    manifests = [manager.manifests[0] for manager in every(lambda ecosystem: ecosystem.packages.managers)]
    if any(join(folder, name) in files for name in (*manifests, "_config.yml")):
        return
    for place in (join(folder, name) for name in ("", "public", "site", "www")):
        if join(place, "index.html") in files:
            yield Site(within(place, f"python3 -m http.server 8000 --bind {HOST}"), 8000)
