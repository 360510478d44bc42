"""Bridges under traffic and weather, with damage and sensor faults."""
