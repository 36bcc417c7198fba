"""Running the product's checks in a fresh tree, and learning each test's result."""
