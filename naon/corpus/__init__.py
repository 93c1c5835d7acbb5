"""Private. Files → records."""
