"""Records why the engine stopped unasked. The reason is kept in a file, since the journal may be what failed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shiftline.config import CONFIG_NAME, Config, ConfigError, load_config
from shiftline.disk import DISK_TROUBLE, replace_file
from shiftline.errors import ShiftlineError
from shiftline.log import ignoring
from shiftline.vault.store import Vault

_FAILURE = "engine-failure.txt"
_LAST_GOOD = "last-good"
_KILLED = "The engine was killed, or its machine went down. See .shiftline/engine.log."


def last_failure(vault: Vault) -> str | None:
    """Why the last engine failed, if it did. The result is only meaningful while no engine is running."""
    file = vault.private / _FAILURE
    return file.read_text(errors="replace") if file.exists() else None


@contextmanager
def recording_failure(vault: Vault, notify: Callable[[Config, str], None]) -> Iterator[None]:
    """Record and notify any error that ends the engine. An error that repeats, as under cron, is notified once."""
    file = vault.private / _FAILURE
    earlier = last_failure(vault)
    with ignoring(OSError, ConfigError, doing="keep the last good config"):
        _keep_good_config(vault)
    # This is written in advance, because a killed process cannot record anything.
    _write(vault, _KILLED)
    try:
        yield
    except Exception as error:
        known = isinstance(error, (ShiftlineError, *DISK_TROUBLE))
        cause = " ".join(str(error).split()) if known else f"{type(error).__name__}: {error}"
        text = vault.secrets.redact(f"The engine stopped: {cause}")
        _write(vault, text)
        if text != earlier:
            with ignoring(ShiftlineError, doing="send a notification"):
                notify(_usable_config(vault), text)
        raise
    except BaseException:
        file.unlink(missing_ok=True)
        raise
    file.unlink(missing_ok=True)


def _write(vault: Vault, text: str) -> None:
    with ignoring(OSError, doing="record the engine's state"):
        replace_file(vault.private / _FAILURE, text.encode(errors="replace"))


def _keep_good_config(vault: Vault) -> None:
    """Keep a copy of a valid config. It has the addresses to notify when a later edit breaks the config."""
    kept = vault.private / _LAST_GOOD / CONFIG_NAME
    content = (vault.root / CONFIG_NAME).read_bytes()
    if not kept.exists() or kept.read_bytes() != content:
        load_config(vault.root)
        replace_file(kept, content)


def _usable_config(vault: Vault) -> Config:
    with ignoring(ConfigError, doing="read the config"):
        return load_config(vault.root)
    return load_config(vault.private / _LAST_GOOD)
