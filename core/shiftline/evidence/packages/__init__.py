"""What the package managers and their registries say of a change to packages."""
