"""Reading shell scripts without running them."""
