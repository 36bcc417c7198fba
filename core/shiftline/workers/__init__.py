"""Running checks on other machines, through Temporal. Every module here needs the `workers` extra."""
