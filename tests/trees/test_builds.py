"""A build that is kept for the next tree."""

from shiftline.sandbox.base import Command
from shiftline.trees.clean import clean_tree
from world import commit

GENERATE = "test ! -e broken && rm old.txt && mkdir -p out/js && date +%s%N | tee out/js/app.js kept.txt >~/built"
SEED = (
    """echo photo >upload.txt; python3 -c 'import sqlite3; sqlite3.connect("shop.db").execute("create table t(a)")'"""
)
STATE = "cat out/js/app.js kept.txt ~/built upload.txt; ls; echo used | tee -a out/js/app.js upload.txt shop.db"


def test_a_kept_build_gives_the_same_files_and_fresh_data_and_a_failed_one_is_not_kept(world, sandboxed):
    commit(world.product, {"old.txt": "old\n", "kept.txt": "kept\n"})
    world.configure(product={"generate": GENERATE, "seed": SEED})
    trees = world.line._trees()
    base = trees.mirror.fetch_base()

    def state(**options):
        with clean_tree(trees, base, base, **options) as tree:
            return trees.sandbox.run(tree, Command(STATE, services=True)).output

    first = state(reuse_build=True)
    assert "photo" in first and "shop.db" in first and "old.txt" not in first
    assert state(reuse_build=True) == first != state()

    git = trees.mirror.git
    broken = trees.mirror.commit(git.tree_with(base, {"broken": git.store("")}), [base], "Break the build")
    for _ in range(2):
        with clean_tree(trees, broken, base, reuse_build=True) as tree:
            assert not tree.generated.result.ok


def test_a_kept_build_serves_a_commit_that_differs_only_in_what_it_did_not_read(world, sandboxed):
    (world.product / "src").mkdir()
    (world.product / "src/link.js").symlink_to("/dev/null")
    commit(world.product, {"app.js": "1", "app.py": "1", "src/old.py": "", "tests/listed/one.sh": ""})
    commit(world.product, {})
    world.configure(product={"tests": ["tests/**", "*.test.js"]})
    world.configure(product={"generate": "(cat app.js src/link.js; ls . tests/listed; date +%s%N) >bundle"})
    mirror = world.line._trees().mirror
    base, git = mirror.fetch_base(), mirror.git

    def bundle(*paths, text="2", modes=None):
        head = mirror.commit(git.tree_with(base, dict.fromkeys(paths, git.store(text)), modes), [base], "Change")
        with clean_tree(world.line._trees(), head, base, reuse_build=True) as tree:
            assert tree.generated.result.ok
            return (tree.repo / "bundle").read_text()

    first = bundle()
    assert bundle("app.py", "tests/test_new.sh") == first
    relinked = bundle("src/link.js", text="../app.py", modes={"src/link.js": "120000"})
    others = [bundle(path) for path in ("app.js", "src/new.py", "tests/listed/two.sh", "a.test.js")]
    assert len({first, relinked, *others}) == 6

    world.configure(product={"generate": "git show HEAD:app.py >bundle"})
    assert (bundle(), bundle("app.py")) == ("1", "2")
