"""Agent runs. `run.py` says what one is, and `loop.py` starts or resumes it. Its tools are in `tools/`."""
