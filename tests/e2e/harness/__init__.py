"""What the end-to-end tests share. It needs only Python's own library."""

from harness.lab import BUILD, IS_REAL, SOURCE, Job, Lab, Outcome, cuda_root
from harness.truth import Trace, check_log_against_gpu
from harness.watch import TIMEOUT, await_condition, contents, thread_states

__all__ = [
    "BUILD",
    "IS_REAL",
    "SOURCE",
    "TIMEOUT",
    "Job",
    "Lab",
    "Outcome",
    "Trace",
    "await_condition",
    "check_log_against_gpu",
    "contents",
    "cuda_root",
    "thread_states",
]
