"""The evidence for a refactor: what its diff says, and the same outputs for the same inputs."""
