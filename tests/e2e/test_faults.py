"""All four features at once, while the network, memory or descriptors fail, or work is cancelled.

tests/programs/faults.c checks each round from inside. Here we check what the server really ran.
"""
import collections
import os
import statistics

import pytest

pytestmark = pytest.mark.no_pool
slow = pytest.mark.slow

# `make faults` and `make soak` set these for the long runs.
SEEDS = int(os.environ.get("HAWSER_FAULT_SEEDS", 40))
ALLOCATION_STEP = int(os.environ.get("HAWSER_FAULT_ALLOCATION_STEP", 13))
SOAK_SECONDS = int(os.environ.get("HAWSER_SOAK_SECONDS", 20))
SHARES = 4


def echo(sock):
    while data := sock.recv(1 << 16):
        sock.sendall(data)


@pytest.fixture
def play(lab):
    server = lab.openssh("MaxSessions 4")
    port = lab.serve(echo).port

    def run(mode, *rounds):
        result = lab.program("faults")(mode, server.alias, server.port, port, *rounds, code=0,
                                       timeout=1500)
        ran = collections.Counter((lab.work / "ran").read_text().split())
        (lab.work / "ran").unlink()
        report = collections.defaultdict(list)
        for name, *values in (line.split() for line in result.out.splitlines()):
            report[name].append(values)
        assert max(ran.values()) == 1, "a command ran twice"
        for name in filter(lambda name: name[0].isdigit(), report):
            [[outcome]] = report[name]
            assert ran[name] == {"exited": 1, "not_started": 0}.get(outcome, ran[name]), name
        return report
    return run


def count(report, name):
    return int(report[name][0][0])


def test_a_few_seeds_of_network_faults(play):
    assert count(play("relay", 1, 4), "strikes") > 0


@slow
@pytest.mark.parametrize("share", range(SHARES))
def test_cuts_stalls_splits_and_corruption(play, share):
    assert count(play("relay", 1 + share, SEEDS, SHARES), "harmed") > 0


def test_cancelling_from_threads_and_callbacks_and_destroying_the_client(play):
    assert count(play("cancel", 1, 9), "harmed") > 0


@slow
@pytest.mark.parametrize("share", range(SHARES))
def test_cancelling_at_many_moments(play, share):
    assert count(play("cancel", 10 + share, 10 + SEEDS, SHARES), "harmed") > 0


@slow
@pytest.mark.parametrize("share", range(SHARES))
def test_each_allocation_fails_in_turn(play, share):
    total = count(play("memory", 1, 0), "allocations")
    report = play("memory", 1 + share * ALLOCATION_STEP, total, SHARES * ALLOCATION_STEP)
    assert count(report, "harmed") > 0


@slow
def test_descriptors_run_out_at_each_step(play):
    assert count(play("descriptors", 1, 50), "harmed") > 0


@slow
def test_memory_and_descriptors_stay_flat_in_a_soak(play):
    samples = [list(map(int, sample)) for sample in play("soak", 1, SOAK_SECONDS)["sample"]]
    third = len(samples) // 3
    early, late = ([statistics.median(column) for column in zip(*part)]
                   for part in (samples[third:2 * third], samples[2 * third:]))
    print(f"{len(samples)} rounds; heap bytes and descriptors went from {early} to {late}")
    assert late[0] <= early[0] + (2 << 20) and late[1] <= early[1] + 4
