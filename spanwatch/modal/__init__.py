"""From accelerations to modes."""
