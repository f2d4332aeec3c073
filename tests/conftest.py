"""Runs the long test files first, so that no worker is left alone with one at the end."""

LONGEST_FIRST = ("llm", "slow_unsanitized")


def pytest_collection_modifyitems(items):
    marked = {
        marker: {item.path for item in items if item.get_closest_marker(marker)}
        for marker in LONGEST_FIRST
    }
    items.sort(key=lambda item: [item.path not in marked[marker] for marker in LONGEST_FIRST])
