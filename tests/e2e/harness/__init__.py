"""What the end-to-end tests share. It needs only Python's own library."""

from harness.lab import BUILD, IS_REAL, SOURCE, Job, Lab, Outcome
from harness.truth import Trace, check_log_against_gpu

__all__ = ["BUILD", "IS_REAL", "SOURCE", "Job", "Lab", "Outcome", "Trace", "check_log_against_gpu"]
