"""What is known about languages that have no folder here, and about tools that serve any language."""

from shiftline.ecosystems.protocol import Code, Downloads, Ecosystem, FileNames, Packages

ECOSYSTEM = Ecosystem(
    "other",
    files=FileNames(
        manifests=("mix.exs",),
        # Most package managers name their lock file so.
        locks=("*.lock",),
        install_settings=(".tool-versions",),
        dependencies=(".gitmodules", "/vendor/", "_vendor/", "third_party/"),
        check_settings=("Makefile", "GNUmakefile", "justfile", "CMakeLists.txt", "meson.build"),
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
)
