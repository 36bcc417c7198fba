import pytest

from shiftline.config.product import ProductSettings
from shiftline.journal.results.check import Checked
from shiftline.trees.manifests import is_manifest
from world import SUBMIT, commit, put


def test_a_product_in_a_subfolder_is_shown_set_up_and_flagged_by_its_folder(world, model, sandboxed):
    files = {"apps/web/page.txt": "The page\n", "apps/api/server.txt": "The server\n", "apps/api/package.json": "{}"}
    commit(world.product, files)
    world.configure(
        product={"folder": "apps/web", "setup": "cd apps/web && date +%N >installed"},
        checks={"tests": "cd apps/web && cat installed"},
    )
    inside = world.build(put("apps/web/page.txt", "Another page\n"), SUBMIT)
    goal = model.to("developer")[0].goal
    assert "the folder apps/web/" in goal and "The page" in goal and "README.md" in goal and "apps/api" not in goal
    assert "out-of-scope" not in inside.asks.flags and world.line.status().product == "web"
    world.approve(inside.id)

    commit(world.product, {"apps/api/package.json": '{"name": "api"}'})
    world.configure(context={"whole_tokens": 0})
    outside = world.build(put("apps/api/server.txt", "Another server\n"), SUBMIT, body="See page.txt.")
    goal = model.to("developer")[-1].goal
    assert "<product_map>" in goal and "=== apps/web/page.txt" in goal and "apps/api" not in goal
    assert "apps/api/server.txt: outside the product's folder, apps/web" in map(str, outside.merge.evidence.reasons)
    assert len({checked.results[0].output for checked in world.events(Checked)}) == 1


def test_doctor_notices_a_folder_that_does_not_exist(world, diagnose):
    world.configure(product={"folder": "apps/wbe"})
    assert diagnose("folder") == [("failed", "main has no folder apps/wbe. Fix product.folder.")]


def test_only_manifests_that_bear_on_the_folder_count():
    product = ProductSettings(
        repo="r", folder="apps/web", setup="pip install -e libs/core", manifests=["libs/ui/package.json"]
    )
    counted = [
        "pnpm-lock.yaml", "apps/package.json", "apps/web/package.json", "apps/web/deep/pom.xml",
        "gradle/libs.versions.toml", "libs/core/pyproject.toml", "libs/ui/package.json",
    ]  # fmt: skip
    others = ["apps/api/package.json", "apps/website/package.json", "libs/other/pyproject.toml"]
    assert [path for path in [*counted, *others] if is_manifest(product, path)] == counted


@pytest.mark.parametrize(
    "paths",
    [
        "poetry.lock poetry.toml", "Gemfile Gemfile.lock shop.gemspec", "composer.json composer.lock",
        "settings.gradle.kts app/build.gradle gradle.properties gradle/libs.versions.toml gradle.lockfile",
        "core/pom.xml .mvn/wrapper/maven-wrapper.properties", "pnpm-workspace.yaml pnpm-lock.yaml .npmrc",
        "yarn.lock .yarnrc.yml .yarn/patches/left-pad.patch", "go.work go.work.sum tools/go.mod",
    ],
)  # fmt: skip
def test_each_ecosystems_manifests_are_known(paths):
    assert [
        path for path in [*paths.split(), "src/main.go"] if is_manifest(ProductSettings(repo="r"), path)
    ] == paths.split()
