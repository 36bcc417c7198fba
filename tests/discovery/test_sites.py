"""How `init` proposes to serve a product's pages."""

import pytest

from shiftline.discovery.conventions import browser_settings
from shiftline.discovery.survey import survey
from shiftline.ecosystems.common.product_files import ProductFiles

DJANGO = {"manage.py": "", "shop/urls.py": ""}
VITE = {"package.json": '{"devDependencies": {"vite": "6"}}', "index.html": ""}
NEXT = {"package.json": '{"dependencies": {"next": "15"}}', "app/page.tsx": ""}


def settings(texts):
    files = ProductFiles(texts, lambda path: texts[path].encode())
    return browser_settings(files, "", survey(files, "").projects)


@pytest.mark.parametrize(
    ("texts", "start", "port"),
    [
        (DJANGO, "manage.py runserver", 8000),
        (VITE, "vite --host", 5173),
        (DJANGO | VITE, "vite --host", 5173),
        (NEXT, "next dev", 3000),
        ({"public/index.html": ""}, "cd public && python3 -m http.server", 8000),
    ],
)
def test_each_kind_of_site_is_served_and_a_front_end_comes_first(texts, start, port):
    found = settings(texts)
    assert start in found["start"]
    assert found["url"] == f"http://127.0.0.1:{port}"
    assert found.get("hide") == (["nextjs-portal"] if texts is NEXT else None)


def test_an_index_beside_a_manifest_is_not_a_site():
    assert settings({"index.html": "", "go.mod": ""}) == {}
