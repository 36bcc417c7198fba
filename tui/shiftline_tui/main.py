"""The entry point. It makes importing quicker, and only then imports the commands."""

import gc
import os


def main() -> None:
    # At its default threshold, the garbage collector would run about a hundred times during the imports.
    gc.set_threshold(300_000)
    # Looking for pydantic's plugins reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from shiftline_tui.cli import app

    try:
        app.main()
    finally:
        # This skips the collection at exit, which takes a fifth of a short command's time.
        gc.freeze()
