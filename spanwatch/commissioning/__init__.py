"""Checking an installation, and learning and keeping baselines and models."""
