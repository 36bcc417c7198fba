from runs import tool_results
from shiftline.demo.server import Said, call
from world import commit, run

FILES = {
    ".gitignore": "node_modules/\n",
    "src/a.ts": "one\ntwo\nNeedle\nfour\nfive\n",
    "src/deep/b.tsx": "needle\r\n",
    "src/gone.ts": "",
    "app/[id]/page.js": "needle\n",
    "many.txt": "hay\n" * 250,
    "bundle.js": "x" * 5000 + "pin" + "y" * 5000,
}
INSTALL = "mkdir -p node_modules/x && echo 'needle inside' >node_modules/x/index.js && rm src/gone.ts && touch new.ts"


def answers(world, *calls):
    commit(world.product, FILES)
    return tool_results(world, run(INSTALL), Said([made for said in calls for made in said.calls]))[1:]


def test_search_takes_context_a_glob_any_case_and_an_ignored_folder_that_is_named(world):
    cases = [
        ({}, "app/[id]/page.js:1:needle\nsrc/deep/b.tsx:1:needle"),
        ({"path": "node_modules/x"}, "node_modules/x/index.js:1:needle inside"),
        ({"glob": "node_modules/**/*.js"}, "node_modules/x/index.js:1:needle inside"),
        ({"path": "app/[id]", "glob": "*.js"}, "app/[id]/page.js:1:needle"),
        ({"path": "*.tsx"}, "src/deep/b.tsx:1:needle"),
        ({"glob": "!src"}, "app/[id]/page.js:1:needle"),
        ({"glob": "*.{ts,tsx}", "ignore_case": True, "files_only": True}, "src/a.ts\nsrc/deep/b.tsx"),
        ({"path": "src", "glob": "src/*.ts", "ignore_case": True}, "src/a.ts:3:Needle"),
        ({"glob": "a.ts", "ignore_case": True, "context": 1}, "=== src/a.ts\n2\ttwo\n3\tNeedle\n4\tfour"),
        ({"path": "nowhere"}, "There is no file or folder nowhere."),
    ]
    calls = [call("search", pattern="needle", **options) for options, _ in cases]
    *results, many, long = answers(world, *calls, call("search", pattern="hay"), call("search", pattern="pin"))
    assert results == [expected for _, expected in cases]
    assert many.count("\n") == 200 and "Left out: 50 more matches, in many.txt (50)" in many
    assert "xpiny" in long and len(long) < 400 and "of 10,003" in long


def test_glob_finds_files_that_exist_by_name(world):
    cases = [
        ({"pattern": "*.ts"}, "new.ts\nsrc/a.ts"),
        ({"pattern": "src/*"}, "src/a.ts"),
        ({"pattern": "**/*.{tsx,js}"}, "app/[id]/page.js\nbundle.js\nsrc/deep/b.tsx"),
        ({"pattern": "*.js", "path": "node_modules"}, "node_modules/x/index.js"),
        ({"pattern": "*.rs"}, "No match. A folder that git ignores is searched only when you name it."),
        ({"pattern": "../*"}, "../* is outside the workspace. Use a path relative to its root."),
    ]
    results = answers(world, *(call("glob", **options) for options, _ in cases))
    assert results == [expected for _, expected in cases]
