"""Fixtures for the end-to-end tests. harness/lab.py has all that a test can start."""
import os
import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness import SLOWDOWN, Lab  # noqa: E402

TEST_LIMIT_S, SLOW_TEST_LIMIT_S = 300, 1800

# Under nohup, or as a script's background job, clients would inherit these as ignored. One that is
# handled here is back at its default in them.
for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    """A test that is stuck outside the harness's deadlines fails, and shows where it stood."""
    for item in items:
        limit = SLOW_TEST_LIMIT_S if item.get_closest_marker("slow") else TEST_LIMIT_S
        item.add_marker(pytest.mark.timeout(limit * SLOWDOWN))


@pytest.fixture
def lab(request):
    """A private home folder, ssh_config and pool, and the servers that the test starts."""
    pooled = os.environ.get("HAWSER_TEST_POOL") == "1"
    if request.node.get_closest_marker("pool"):
        pooled = True
    if request.node.get_closest_marker("no_pool"):
        pooled = False
    with Lab(pooled) as lab:
        yield lab


@pytest.fixture
def hawser(lab):
    return lab.program("hawser")


@pytest.fixture
def hawser_ssh(lab):
    return lab.program("hawser-ssh")


@pytest.fixture
def sshd(lab):
    """OpenSSH on its defaults."""
    return lab.openssh()


@pytest.fixture(params=["openssh", "dropbear"])
def server(request, lab):
    """Runs the test once for each server that people commonly meet."""
    return getattr(lab, request.param)()
