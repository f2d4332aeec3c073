"""Fixtures for the tests of regions mode."""

import pytest

pytest.register_assert_rewrite("puppetry")

from puppetry import Puppet  # noqa: E402


@pytest.fixture
def start(lab):
    """Starts a puppet."""
    puppets = []

    def start_one(**options):
        puppets.append(Puppet(lab, **options))
        return puppets[-1]

    yield start_one
    for puppet in puppets:
        puppet.dismiss()
