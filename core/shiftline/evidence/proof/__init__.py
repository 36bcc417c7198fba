"""Whether a change's tests fail without it, and without each of its hunks."""
