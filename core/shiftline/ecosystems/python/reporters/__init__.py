"""Files that are loaded into the product's own Python and Node, to make its test runner name each result."""
