"""What a change does to the product's tests, and what the tester's own tests show."""
