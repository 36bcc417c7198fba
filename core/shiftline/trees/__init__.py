"""Working copies of the product, with what set-up installed."""
