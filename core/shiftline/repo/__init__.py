"""The product's repository: the line's own mirror of it, its changes, and its files as git holds them."""
