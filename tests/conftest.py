"""Runs the long test files first, so that no worker is left alone with one at the end."""

from collections import Counter


def pytest_collection_modifyitems(items):
    counts = Counter(item.path for item in items)
    with_model = {item.path for item in items if item.get_closest_marker("llm")}
    items.sort(key=lambda item: (item.path not in with_model, -counts[item.path]))
