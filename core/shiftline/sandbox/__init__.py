"""Running a command where it can reach only its tree, and reading that tree safely from the host."""
