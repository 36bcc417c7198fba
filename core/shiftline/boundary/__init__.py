"""The wall around agents: sandbox, mirror and workspaces."""
