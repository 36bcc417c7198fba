"""Files that are loaded into the product's own Python, to name each test's result, narrow a run and trace it."""
