"""What each command does, and how it shows it."""
