"""What two versions of a lock file and its manifest show, with no package manager and no registry."""

import json

import pytest

from shiftline.evidence.kinds.packages import changes_packages, package_flags, package_obstacles, package_report
from shiftline.journal.packages import headline
from shiftline.merging.lock_conflicts import merged_lines
from shiftline.repo.diff import File, Version

HOST = "https://packages.example.com"


def npm_entry(name, version, **more):
    address = f"{HOST}/{name}/-/{name}-{version}.tgz"
    return {"version": version, "resolved": address, "integrity": f"sha512-{name}{version}", **more}


# In each, the product is at 0.3.0 and needs `web` 1.2.3, which needs `util` 4.5.6.
LOCKS = {
    "package-lock.json": json.dumps(
        {
            "version": "0.3.0",
            "packages": {
                "": {"version": "0.3.0", "dependencies": {"web": "^1.0.0"}},
                "node_modules/web": npm_entry("web", "1.2.3"),
                "node_modules/util": npm_entry("util", "4.5.6"),
            },
        }
    ),
    "npm-shrinkwrap.json": json.dumps(
        {"dependencies": {"web": npm_entry("web", "1.2.3", dependencies={"util": npm_entry("util", "4.5.6")})}}
    ),
    "pnpm-lock.yaml": """lockfileVersion: '9.0'
importers:
  .:
    dependencies:
      web: {specifier: ^1.0.0, version: 1.2.3(util@4.5.6)}
packages:
  util@4.5.6:
    resolution: {integrity: sha512-util4.5.6}
  web@1.2.3:
    resolution: {integrity: sha512-web1.2.3}
snapshots:
  util@4.5.6: {}
  web@1.2.3(util@4.5.6):
    dependencies:
      util: 4.5.6
""",
    "yarn.lock": f"""# yarn lockfile v1

util@^4.0.0, "util@>= 4":
  version "4.5.6"
  resolved "{HOST}/util/-/util-4.5.6.tgz#abc"
  integrity sha512-util4.5.6

web@^1.0.0:
  version "1.2.3"
  resolved "{HOST}/web/-/web-1.2.3.tgz#abc"
  integrity "sha1-web sha512-web1.2.3"
  dependencies:
    util "^4.0.0"
""",
    "berry/yarn.lock": """__metadata:
  version: 8
"app@workspace:.": {version: 0.3.0, resolution: "app@workspace:."}
"util@npm:^4.0.0": {version: 4.5.6, resolution: "util@npm:4.5.6", checksum: util4.5.6}
"web@npm:^1.0.0": {version: 1.2.3, resolution: "web@npm:1.2.3", checksum: web1.2.3}
""",
    "uv.lock": f"""version = 1
[[package]]
name = "app"
version = "0.3.0"
source = {{ editable = "." }}
dependencies = [{{ name = "web" }}]
[[package]]
name = "util"
version = "4.5.6"
source = {{ registry = "{HOST}/simple" }}
wheels = [{{ url = "{HOST}/util-4.5.6.whl", hash = "sha256:util4.5.6" }}]
[[package]]
name = "web"
version = "1.2.3"
source = {{ registry = "{HOST}/simple" }}
dependencies = [{{ name = "util" }}]
wheels = [{{ url = "{HOST}/web-1.2.3.whl", hash = "sha256:web1.2.3" }}]
""",
    "poetry.lock": """[[package]]
name = "Util"
version = "4.5.6"
files = [{file = "util-4.5.6.whl", hash = "sha256:util4.5.6"}]
[[package]]
name = "web"
version = "1.2.3"
files = [{file = "web-1.2.3.whl", hash = "sha256:web1.2.3"}]
[metadata]
content-hash = "0.3.0"
""",
    "Pipfile.lock": json.dumps(
        {
            "_meta": {"hash": "0.3.0", "sources": [{"name": "main", "url": HOST}]},
            "default": {"web": {"version": "==1.2.3", "index": "main", "hashes": ["sha256:web1.2.3"]}},
            "develop": {"util": {"version": "==4.5.6", "hashes": ["sha256:util4.5.6"]}},
        }
    ),
    "requirements.txt": "# For 0.3.0\nUtil==4.5.6 \\\n    --hash=sha256:util4.5.6\n    # via web\nweb[fast]==1.2.3\n",
    "Gemfile.lock": f"""PATH
  remote: .
  specs:
    app (0.3.0)

GEM
  remote: {HOST}/
  specs:
    util (4.5.6-arm64-darwin)
    util (4.5.6-x86_64-linux)
    web (1.2.3)
      util (~> 4.0)

DEPENDENCIES
  app!
  web

BUNDLED WITH
   2.6.2
""",
    "composer.lock": json.dumps(
        {
            "content-hash": "0.3.0",
            "packages": [
                {
                    "name": name,
                    "version": v,
                    "dist": {"type": "zip", "url": f"{HOST}/{name}/r{v}", "reference": f"r{v}"},
                }
                for name, v in (("web", "1.2.3"), ("util", "4.5.6"))
            ],
        }
    ),
    "go.mod": "module app // 0.3.0\n\ngo 1.24\n\nrequire web v1.2.3\n\nrequire (\n\tutil v4.5.6 // indirect\n)\n",
    "Cargo.lock": f"""[[package]]
name = "app"
version = "0.3.0"
dependencies = ["web"]
[[package]]
name = "util"
version = "4.5.6"
source = "registry+{HOST}"
[[package]]
name = "web"
version = "1.2.3"
source = "registry+{HOST}"
""",
}
KNOW_INDIRECT = {"package-lock.json", "pnpm-lock.yaml", "uv.lock", "Gemfile.lock", "go.mod", "Cargo.lock"}
UNVETTED = {"berry/yarn.lock", "poetry.lock", "Pipfile.lock", "composer.lock", "go.mod", "Cargo.lock"}
UPDATE = ("1.2.3", "1.3.0")


def edited(path, *edits, text=None, saved=str.encode):
    before = after = LOCKS[path] if text is None else text
    for old, new in edits:
        assert old in after
        after = after.replace(old, new)
    return File(*(Version(path, "100644", str(hash(side)), saved(side)) for side in (before, after)), ())


@pytest.mark.parametrize("path", LOCKS)
@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_each_lock_file_shows_both_versions_of_each_package(path, saved):
    files = [edited(path, UPDATE, ("4.5.6", "4.5.7"), saved=saved)]
    changes = package_report(files).changes
    assert {str(change).replace("v", "") for change in changes} == {"web 1.2.3 → 1.3.0", "util 4.5.6 → 4.5.7"}
    assert [change.name for change in changes if change.indirect] == ["util"] * (path in KNOW_INDIRECT)
    assert (bool(package_obstacles(files)), list(package_flags(files))) == (path in UNVETTED, [])


@pytest.mark.parametrize("path", [path for path, text in LOCKS.items() if "0.3.0" in text])
def test_the_products_own_version_changes_no_package(path):
    file = edited(path, ("0.3.0", "0.4.0"))
    assert not (changes_packages(file) or list(package_flags([file])) or package_obstacles([file]))


@pytest.mark.parametrize(
    ("old", "new", "doubt"),
    [
        ("1.9", "1.10.0", ""),
        ("0.4.1", "0.4.9", ""),
        ("0.4.1", "0.5.0", "is more than a patch, below 1.0"),
        ("1.2.3", "2.0.0", "is a major update"),
        ("2025.2", "2026.1", "is a major update"),
        ("1.2.3", "1.2.2", "is a step back"),
        ("1.2.3", "1.3.0rc1", "is not a step between two releases"),
        ("1.2.3", "1.*", "is not a step between two releases"),
    ],
)
def test_only_a_patch_or_minor_step_is_small(old, new, doubt):
    (change,) = package_report([edited("requirements.txt", (old, new), text=f"a=={old}")]).changes
    assert change.doubt == doubt


HIDDEN = [
    ("package-lock.json", "sha512-util4.5.6", "sha512-other", "util 4.5.6 is altered under the same version"),
    ("package-lock.json", f"{HOST}/util", "https://example.org/util", "now comes from https://example.org"),
    ("package-lock.json", "util/-/util-4.5.6", "evil/-/evil-4.5.6", "now comes from"),
    ("package-lock.json", "util/-/util-4.5.6", "evil.tgz?/util/-/util-4.5.6", "now comes from"),
    ("package-lock.json", '"version": "4.5.6"', '"version": "4.5.6", "name": "evil"', "an alias of evil"),
    ("package-lock.json", '"version": "4.5.6"', '"version": "4.5.6", "dev": true', "is altered"),
    ("package-lock.json", '"version": "1.3.0"', '"version": "1.3.0", "hasInstallScript": true', "runs its own code"),
    ("package-lock.json", ', "integrity": "sha512-web1.3.0"', "", "has lost its checksum"),
    ("package-lock.json", "node_modules/util", "node_modules/utils", "utils 4.5.6 is a new package"),
    ("package-lock.json", "{", "<<<<<<< ours\n{", "package-lock.json cannot be read"),
    ("package-lock.json", '"4.5.6"', "[4]", "package-lock.json cannot be read"),
    ("pnpm-lock.yaml", "{integrity: sha512-util4.5.6}", "{repo: git://example.org/u, type: git}", "now comes from"),
    ("pnpm-lock.yaml", "      util: 4.5.6", "      util: web@1.3.0", "now comes from web@1.3.0"),
    ("pnpm-lock.yaml", "importers:", "overrides: {util: evil}\nimporters:", "changes more than versions"),
    ("yarn.lock", "util@^4.0.0", "util@npm:evil@^4.0.0", "an alias of evil"),
    ("berry/yarn.lock", '"util@npm:4.5.6"', '"evil@npm:4.5.6"', "now comes from evil@npm"),
    (
        "uv.lock",
        f'wheels = [{{ url = "{HOST}/web-1.3.0.whl", hash = "sha256:web1.3.0" }}]',
        'sdist = {hash="x"}',
        "runs its",
    ),
    ("uv.lock", f"{HOST}/web-", "https://example.org/web-", "now has files at https://example.org"),
    ("uv.lock", f'registry = "{HOST}/simple"', 'git = "https://me:token@example.org/x"', "from https://example.org/x"),
    ("poetry.lock", "web-1.3.0.whl", "web-1.3.0.tar.gz", "runs its own code"),
    ("Pipfile.lock", HOST, "https://example.org", "now comes from"),
    ("requirements.txt", "# For", "--extra-index-url https://example.org\n#", "changes more than versions"),
    ("requirements.txt", "# For", "# A form feed ends a line.\f-r more.txt\n#", "changes more than versions"),
    ("requirements.txt", "# For", "# A note \\\n--index-url https://example.org\n#", "changes more than versions"),
    ("requirements.txt", "# For", "# A note \\\nother==1.0\n#", "other 1.0 is a new package"),
    ("requirements.txt", "# For", "# coding: utf-7\n# +AAo-other\n#", "changes more than versions"),
    ("requirements.txt", "[fast]", "[fast,all]", "changes more than versions"),
    ("requirements.txt", "Util==4.5.6", "util @ https://example.org/u.whl", "util 4.5.6 is removed"),
    ("requirements.txt", "Util==4.5.6", "util>=4.5.7", "is not a step between two releases"),
    ("Gemfile.lock", "GEM\n", "GIT\n", "now comes from"),
    ("Gemfile.lock", "4.5.6-x86_64-linux", "4.5.6", "is altered"),
    ("Gemfile.lock", "2.6.2", "2.6.3", "changes more than versions"),
    ("composer.lock", f"{HOST}/util", f"{HOST}/fork", "now comes from"),
    ("go.mod", "go 1.24", "go 1.24\nreplace (\n\tutil => evil v1.0.0\n)", "changes more than versions"),
    ("Cargo.lock", "registry+", "git+", "now comes from git+"),
]


@pytest.mark.parametrize(("path", "old", "new", "reason"), HIDDEN)
def test_an_update_cannot_hide_another_edit_of_the_lock_file(path, old, new, reason):
    files = [edited(path, UPDATE, (old, new))]
    assert any(reason in obstacle for obstacle in package_obstacles(files)), package_obstacles(files)
    assert list(package_flags(files))


def test_no_rule_covers_an_edit_of_a_lock_file_that_updates_nothing():
    files = [edited("Gemfile.lock", ("      util (~> 4.0)\n", ""))]
    assert package_obstacles(files) == ["Gemfile.lock changes, though no package does"]
    elsewhere = edited("api/requirements.txt", ("1.0.0", "1.0.1"), text="a==1.0.0")
    assert package_obstacles([*files, elsewhere]) == package_obstacles(files)


def test_go_sum_may_gain_checksums_but_not_change_one():
    text = "web v1.2.3 h1:old=\n"
    assert not changes_packages(edited("go.sum", ("=\n", "=\nweb v1.3.0 h1:new=\n"), text=text))
    assert "another checksum" in package_obstacles([edited("go.sum", ("old", "new"), text=text)])[0]


def test_moving_to_a_major_version_that_another_package_uses_is_seen():
    def lock(top, nested):
        entries = {
            "node_modules/web": npm_entry("web", top),
            "node_modules/x/node_modules/web": npm_entry("web", nested),
        }
        return json.dumps({"packages": {"": {"dependencies": {"web": "*"}}, **entries}})

    before = lock("1.0.0", "2.0.0")
    files = [edited("package-lock.json", (before, lock("2.0.0", "1.0.0")), text=before)]
    assert package_obstacles(files) == ["web 1.0.0 → 2.0.0 is a major update"]


PACKAGE_JSON = '{"version": "1.0.0", "dependencies": {"util": "4.5.6", "web": "^1.2.3"}, "scripts": {"test": "t"}}'
PYPROJECT = """[project]\ndependencies = ["Web[fast]>=1.2.3,<2", "util; python_version < '3.12'"]"""
GEMFILE = 'ruby "3.3.0"\ngem "web", "~> 1.2.3"\ngroup :test do\nend\n'
MANIFESTS = {
    "package.json": (PACKAGE_JSON, "package-lock.json"),
    "pyproject.toml": (PYPROJECT, "uv.lock"),
    "Gemfile": (GEMFILE, "Gemfile.lock"),
}


@pytest.mark.parametrize(
    ("path", "old", "new", "reason"),
    [
        *((path, "1.3.0", "1.3.0", None) for path in MANIFESTS),
        ("package.json", '"1.0.0"', '"1.0.1"', None),
        ("package.json", '"t"', '"t", "postinstall": "x"', "changes more than versions"),
        ("package.json", "^1.3.0", "npm:evil@1.3.0", "changes more than versions"),
        ("package.json", "^1.3.0", "evil/web#1.3.0", "changes more than versions"),
        ("package.json", '"dependencies"', '"devDependencies"', "changes more than versions"),
        ("package.json", "^1.3.0", ">=1.3.0", "changes which later versions a package may have"),
        ("package.json", "4.5.6", "5.0.0", "changes a version that no lock file shows"),
        ("pyproject.toml", "<2", "<9", "changes which later versions a package may have"),
        ("pyproject.toml", "3.12", "3.9", "changes more than versions"),
        ("pyproject.toml", "[project]", "[tool.uv]\nno-binary = true\n[project]", "changes more than versions"),
        ("Gemfile", "3.3.0", "3.4.0", "changes a version that no lock file shows"),
        ("Gemfile", "end\n", 'system "x"\nend\n', "changes more than versions"),
    ],
)
def test_a_manifest_may_change_only_the_versions_that_its_lock_file_does(path, old, new, reason):
    text, lock = MANIFESTS[path]
    files = [edited(path, UPDATE, (old, new), text=text), edited(lock, UPDATE)]
    assert package_obstacles(files) == ([f"{path} {reason}"] if reason else [])


def test_an_update_may_not_come_with_a_change_of_the_package_managers_settings():
    files = [edited("package-lock.json", UPDATE), edited(".yarnrc", ("a", "b"), text="registry a")]
    assert package_obstacles(files) == [".yarnrc changes how packages are installed"]


def test_a_headline_names_the_direct_packages():
    changes = package_report([edited("uv.lock", UPDATE, ("util", "tool"))]).changes
    assert headline(changes) == "Update web 1.2.3 → 1.3.0 and 2 more"


def test_edits_of_neighbouring_lines_are_merged_unless_they_overlap():
    assert merged_lines("a==1\r\nb==1\r\n", "a==2\r\nb==1\r\n", "a==1\r\nb==2\r\n") == "a==2\r\nb==2\r\n"
    assert merged_lines("a==1\n", "a==2\n", "a==3\n") is None
    base, ours, theirs = (json.dumps({"d": dict.fromkeys(names, "1")}, indent=2) for names in ("a", "ab", "ac"))
    assert merged_lines(base, ours, theirs) == json.dumps({"d": dict.fromkeys("abc", "1")}, indent=2) + "\n"
