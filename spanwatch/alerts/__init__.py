"""Findings to alerts: when people are told, and in what words."""
