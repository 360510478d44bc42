"""Readings to aligned samples: clocks, resampling and lateness."""
