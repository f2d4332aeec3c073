"""Runs the packed kit's checks and writes its report. It needs only Python's own library."""
