"""Spanwatch watches bridges: accelerations in, modes, stiffness loss and alerts out."""
