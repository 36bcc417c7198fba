"""What is known about languages that have no folder here, and about tools that serve any language."""

from shiftline.ecosystems.common.migrations import stepping_back
from shiftline.ecosystems.protocol import Code, Downloads, Ecosystem, FileNames, Migrations, Packages

# The line cannot tell a package from a setting in these, so each counts as a setting, which no rule merges.
_BUILD_FILES = (
    "CMakeLists.txt", "*.cmake", "meson.build", "conanfile.*", "vcpkg.json", "*.bazel", "*.bzl", "*.[cf]sproj",
    "*.vbproj", "*.sln", "Directory.*.props", "Directory.*.targets", "packages.config", "paket.dependencies",
    "pubspec.yaml", "Package.swift", "Package.resolved", "Podfile", "*.podspec", "Cartfile", "*.sbt", "deps.edn",
    "project.clj", "*.cabal", "cabal.project", "stack.yaml", "package.yaml", "rebar.config", "gleam.toml", "elm.json",
    "shard.yml", "dune-project", "*.opam", "*.nimble", "build.zig", "build.zig.zon", "dub.json", "cpanfile",
    "*.rockspec", "Project.toml", "Manifest.toml", "/DESCRIPTION", "deno.json*", "bower.json", "environment.y*ml",
)  # fmt: skip

ECOSYSTEM = Ecosystem(
    "other",
    files=FileNames(
        manifests=("mix.exs",),
        # Most package managers name their lock file so.
        locks=("*.lock",),
        install_settings=(".tool-versions",),
        dependencies=(".gitmodules", "/vendor/", "_vendor/", "third_party/"),
        check_settings=("[Mm]akefile", "GNUmakefile", "*.mk", "[Jj]ustfile", "*.just", "Taskfile*.y*ml", *_BUILD_FILES),
        generated=("*.pb.cc", "*.pb.h", "*.generated.*", "*.g.dart"),
        schemas=("**/migrations/", "schema.sql", "structure.sql"),
    ),
    packages=Packages(
        programs=("mix",),
        only_install=r"mix\b.*\bdeps\.get\b.*",
        folders=("vendor",),
        downloads=Downloads(variables="conda_channel_alias", home_files=(".condarc",)),
    ),
    code=Code(
        suffixes=(".cs", ".c", ".cc", ".cpp", ".ex", ".swift", ".sh"),
        test_mark=r"\[Fact\]",
        redefining=(".sh",),
        silences_line="shellcheck disable",
        migrators=("dbmate", "migrate"),
    ),
    migrations=Migrations(
        ledgers="(schema_)?migrations(_history)?|schema_?version|goose_db_version|_sqlx_migrations",
        way_back=(
            r"(?i:^-- ?(migrate:|\+goose |\+migrate )?down( migration)?\b[^\n]{0,20}$.*?"
            r"(?=^-- ?(migrate:|\+goose |\+migrate )up\b|\Z))"
        ),
        in_order=r".*\.up\.sql",
        rollback=stepping_back(
            {
                r"\bdbmate\b.* (up|migrate)(?!\S)": "rollback",
                r"\bgoose\b.* (up)(?!\S)": "down",
                r"\bmigrate\b.* --?(?:path|source)\b.* (up)$": "down {count}",
            }
        ),
    ),
)
