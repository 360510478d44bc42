"""What is wrong with a sensor: its wiring, gain, clock or noise."""
