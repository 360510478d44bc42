"""Finite-element models, their calibration to measured modes, and damage scenarios."""
