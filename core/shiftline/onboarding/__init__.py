"""Making, finding and upgrading a vault, proving that it works, and running it as a service."""
