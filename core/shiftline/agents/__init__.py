"""The model loop, its tools and its hand-offs."""
