import subprocess
import sys

from world import commit, git, need, write

IN_A_NAMESPACE = ["unshare", "--user", "--map-root-user", "--mount"]
UPDATE = """
import sys
from pathlib import Path
from shiftline.git import Git
from shiftline.merging.checkout_update import fast_forward
fast_forward(Git(Path.cwd()), sys.argv[1])
"""


def test_a_disk_that_fills_during_the_update_leaves_the_checkout_as_it_was(tmp_path):
    need(subprocess.run([*IN_A_NAMESPACE, "true"]).returncode == 0, "user namespaces")
    product, disk = tmp_path / "product", tmp_path / "disk"
    disk.mkdir()
    commit(product, {"a.txt": "old\n", "large.txt": "old\n", "was/a/folder.txt": "old\n", "mine.txt": "old\n"})
    git(product, "rm", "-qr", "was")
    merge = commit(
        product, {"a.txt": "new\n", "large.txt": "new\n" * 10_000_000, "b/c/new.txt": "new\n", "was": "new\n"}
    )
    git(product, "reset", "-q", "--hard", "HEAD^")
    write(product, {"mine.txt": "half a thought\n"})
    describe = (
        "git rev-parse HEAD; git status --porcelain; find . -name .git -prune -o -printf '%p %s\\n' | sort; ls .git"
    )
    script = f"""mount -t tmpfs -o size=25m disk {disk} && cp -a {product} {disk} && cd {disk}/product || exit
        ({describe}) >{tmp_path}/before; "$0" -c "$1" {merge}; ({describe}) | grep -v ORIG_HEAD >{tmp_path}/after"""
    done = subprocess.run([*IN_A_NAMESPACE, "sh", "-c", script, sys.executable, UPDATE], capture_output=True, text=True)
    assert "git could not update" in done.stderr and "large.txt" in done.stderr
    before = [line for line in (tmp_path / "before").read_text().splitlines() if line != "ORIG_HEAD"]
    assert (tmp_path / "after").read_text().splitlines() == before and " M mine.txt" in before
