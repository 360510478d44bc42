"""Finite-element models of structures."""
