"""Reads a config that sets every key of the release, and one that leaves every key at its default."""

import tomllib
from pathlib import Path

from stage import unpack, write

from shiftline.line import Line

LEAST = '[product]\nrepo = "git@example.com:a/b.git"\n[checks]\ntests = "true"\n[models.default]\nname = "openai/a"\n'
vault, _ = unpack()
write(vault, {".shiftline/keys": ""})
(vault / ".shiftline/keys").chmod(0o600)


def expect(wanted, value, key):
    if isinstance(wanted, dict):
        for name, inner in wanted.items():
            expect(inner, value[name] if isinstance(value, dict) else getattr(value, name), f"{key}.{name}")
    elif isinstance(wanted, list):
        assert len(wanted) == len(value), (key, value)
        for inner, item in zip(wanted, value, strict=True):
            expect(inner, item, key)
    else:
        assert value == wanted, f"{key} was {wanted!r} and is {value!r}"


def loaded(text):
    write(vault, {"shiftline.toml": text})
    return Line(vault).config()


every_key = Path(__file__).with_name("every_key.toml").read_text()
expect(tomllib.loads(every_key), loaded(every_key), "config")
assert loaded(LEAST + '[boundary]\nhooks = ["hooks/a.sh"]').boundary.hooks[0].command == "hooks/a.sh"
for key, words in {"sandbox": ["auto", "bubblewrap", "none"], "theme": ["terminal", "light"]}.items():
    for word in words:
        loaded(LEAST + f'[{"boundary" if key == "sandbox" else "room"}]\n{key} = "{word}"')
for kind in ("github", "forgejo"):
    assert loaded(every_key.replace('"gitea"', f'"{kind}"')).forge.kind == kind

# Limits may be tuned. These defaults decide what a line does.
defaults = {
    "demo": False,
    "product": {"base": "main", "setup": "", "tests": ["tests/**"], "merge": "merge"},
    "clock": {"schedule": "*/15 * * * *", "hours": None, "keep_awake": True, "env_file": ".shiftline/env"},
    "boundary": {"sandbox": "auto", "hooks": []},
    "memory": {"librarian": False},
    "vault": {"remote": None},
    "auto_merge": [],
    "forge": None,
}
expect(defaults, loaded(LEAST), "default")
