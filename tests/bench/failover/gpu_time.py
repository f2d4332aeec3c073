"""How long the software GPU has worked for a process."""

from pathlib import Path


def thread_ns(thread):
    try:
        is_gpu = (thread / "comm").read_text() == "simgpu-device\n"
    except (FileNotFoundError, ProcessLookupError):  # Another thread may end meanwhile.
        return 0
    return int((thread / "schedstat").read_text().split()[0]) if is_gpu else 0


def software_gpu_ns(pid="self"):
    """0 on a real GPU."""
    return sum(map(thread_ns, Path(f"/proc/{pid}/task").iterdir()))
