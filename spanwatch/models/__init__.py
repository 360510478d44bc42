"""What is learned about a structure: its baseline, change detector and network."""
