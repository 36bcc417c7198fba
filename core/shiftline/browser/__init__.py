"""Opening the product in a real browser, inside the sandbox, and comparing what it shows."""
