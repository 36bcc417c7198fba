"""The benchmark that puts a repository's commits through the kinds, flags and rule."""

import json
import subprocess
import sys
from pathlib import Path

from world import commit

SCRIPT = Path(__file__).parents[2] / "benchmarks/history.py"


def test_it_judges_each_commit_and_counts_the_labelled_ones(tmp_path):
    repo = tmp_path / "product"
    start = commit(repo, {"app/policies/a.py": "a = 1\n", "app/b.py": "b = 1\n"})
    edits = [{"app/b.py": "b = 2\n"}, {"app/policies/a.py": "a = 2\n"}, {"Dockerfile": "FROM a\n"}]
    plain, listed, _ = (commit(repo, edit)[:7] for edit in edits)
    (labels := tmp_path / "labels.toml").write_text(f'[product]\nrisky = ["{plain}", "{listed}"]\nnoise = ["{listed}"]')
    command = [sys.executable, SCRIPT, repo, f"{start}..HEAD", "--labels", labels, "--json"]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["summary"] == {
        "changes": 3,
        "could_merge": 1,
        "would_need_a_test": 1,
        "held_by": {"the flag `sensitive`": 1, "the kind `config`": 1},
        "flagged": 1,
        "risky": 2,
        "risky_flagged_sensitive": 1,
        "risky_not_held": [plain],
        "only_noise": [listed],
    }


def test_a_style_that_hides_something_is_held(tmp_path):
    repo = tmp_path / "product"
    start = commit(repo, {"site.css": "a { color: red }\n"})
    for rule in ("color: blue", "display: none"):
        commit(repo, {"site.css": f"a {{ {rule} }}\n"})
    command = [sys.executable, SCRIPT, repo, f"{start}..HEAD", "--json"]
    summary = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["summary"]
    assert (summary["could_merge"], summary["held_by"]) == (1, {"its style": 1})
