"""Whether a structure has changed: its baseline, the weather and the detector."""
