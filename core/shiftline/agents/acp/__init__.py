"""Running an outside coding agent over the Agent Client Protocol."""
