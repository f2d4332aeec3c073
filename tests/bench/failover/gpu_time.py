"""How long the software GPU has worked for a process."""

from pathlib import Path


def software_gpu_ns(pid="self"):
    """0 on a real GPU."""
    threads = Path(f"/proc/{pid}/task").iterdir()
    mine = [thread for thread in threads if (thread / "comm").read_text() == "simgpu-device\n"]
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in mine)
