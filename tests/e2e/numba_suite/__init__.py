"""Numba's own CUDA test suite, on the software GPU and under the shim."""
