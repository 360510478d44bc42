"""One structure's pipeline: sample blocks in, assessments out. It does no I/O and reads no clock."""
