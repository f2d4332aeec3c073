"""Fixtures for the tests that run on the logging driver."""

import pytest

pytest.register_assert_rewrite("probing")

from probing import Probe, link_probe  # noqa: E402


@pytest.fixture(scope="session")
def probe_program(tmp_path_factory):
    return link_probe(tmp_path_factory.mktemp("probe") / "probe")


@pytest.fixture
def probe(tmp_path, probe_program):
    probe = Probe(tmp_path, probe_program)
    yield probe
    probe.lab.close()
