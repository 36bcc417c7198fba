"""The entry point. It loads nothing before it has made loading quick."""

import gc
import os


def main() -> None:
    # At its usual threshold, the collector walks all that has been imported so far some hundred times.
    gc.set_threshold(100_000)
    # Looking for pydantic's plugins reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from shiftline_tui.cli import app

    try:
        app.main()
    finally:
        # It would walk everything once more on the way out, which takes a fifth of a short command's time.
        gc.freeze()
