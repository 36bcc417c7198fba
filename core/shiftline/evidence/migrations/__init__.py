"""What is known about a change's database migrations: from their files, and from running them on the seeded data."""
