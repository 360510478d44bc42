"""The service's threads."""
