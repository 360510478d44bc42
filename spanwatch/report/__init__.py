"""The status page, the report and their plots."""
