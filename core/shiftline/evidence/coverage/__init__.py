"""Which of a change's lines its tests run."""
