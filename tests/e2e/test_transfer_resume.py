"""Lost connections, killed runs and resume records."""
import fcntl
import os
import signal
import subprocess
import time

import pytest
from harness.common import wait_for
from harness.sftp_servers import faulty_sftp
from harness.trees import Link, make_tree, read_tree
from test_transfer_safety import MIB, Ends, both_ways, records

BIG = os.urandom(9 * MIB + 5)


def confirmed(record):
    """The ranges in a record, read as docs/resume-format.md describes."""
    data, at = record.read_bytes(), 24

    def number(size):
        nonlocal at
        at += size
        return int.from_bytes(data[at - size:at], "big")

    for _ in "source", "target":
        at = number(4) + at
    at += 20
    return [(number(8), number(8)) for _ in range(number(4))]


def interrupt(lab, hawser, *arguments, how=signal.SIGKILL):
    """Ends a slow copy once its record shows progress, and returns that record."""
    copy = hawser.start("cp", "--limit-rate", "1M", *arguments)
    record = wait_for(lambda: [each for each in records(lab) if confirmed(each)])[0]
    copy.signal(how)
    assert copy.wait().code != 0
    return record


def resume(hawser, *arguments):
    """Returns how much was not copied again."""
    return hawser("cp", "--json", "--resume", *arguments, code=0).json("result")[0]["resumed_bytes"]


@both_ways
def test_a_copy_continues_after_cuts(lab, hawser, sshd, way):
    relay = lab.relay(sshd)
    ends = Ends(lab, sshd, way)
    tree = {"big": BIG, "link": Link("big"),
            **{f"d{d}": {f"f{n}": os.urandom(n * 99) for n in range(60)} for d in range(4)}}
    make_tree(ends.source / "tree", tree)
    cuts = [15_000, 100_000, 700_000, 3 * MIB, 3 * MIB]

    def arm():
        if cuts:
            relay.after(cuts.pop(0), way, lambda: (relay.cut(), arm()))

    arm()
    paths = ["tree", f"{relay.alias}:copy"] if way == "up" else [f"{relay.alias}:tree", "copy"]
    run = hawser("cp", "--json", "-rp", *paths, code=0)
    assert read_tree(ends.target / "copy") == tree and not records(lab)
    summary = run.json("summary")[0]
    assert summary["redials"] >= 4 and summary["copied"] == len(run.json("result")) == 242


@pytest.mark.no_pool
def test_streams_continue_after_a_cut(lab, hawser, sshd):
    relay = lab.relay(sshd)
    relay.after(2 * MIB, "up", relay.cut)
    hawser("cp", "-", f"{relay.alias}:f", input=BIG, code=0)
    assert read_tree(sshd.home) == {"f": BIG}
    relay.after(2 * MIB, "down", relay.cut)
    assert hawser("cp", f"{relay.alias}:f", "-", code=0).stdout == BIG
    assert sshd.logins == 4


def test_a_listing_that_is_cut_or_repeats_gives_each_file_once(lab, hawser):
    server = faulty_sftp(lab, entries_per_reply=7, listings={"tree": [("f1", "file")]},
                         rules=[dict(on="readdir", nth=4, before="exit")])
    tree = {f"f{n}": b"x" for n in range(50)}
    make_tree(server.home / "tree", tree)
    assert len(hawser("cp", "--json", "-r", server.path("tree"), ".", code=0).json("result")) == 50
    assert read_tree(lab.work / "tree") == tree


def test_a_session_whose_greeting_and_end_arrive_together_is_opened_again(lab, hawser):
    server = faulty_sftp(lab, rules=[dict(on="*", nth=1, before="exit")])
    relay = lab.relay(server)

    def gather(direction, offset, data):
        if direction == "down" and server.logins and len(server.requests()) < 2:
            time.sleep(0.3)
        return [data]

    relay.rewrite = gather
    make_tree(lab.work, {"f": b"new"})
    hawser("cp", "f", f"{relay.alias}:", code=0)
    assert read_tree(server.home) == {"f": b"new"}


def test_a_temporary_that_a_crash_shortened_is_not_continued(lab, hawser):
    server = faulty_sftp(lab, rules=[
        dict(on="write", nth=30, run="truncate -s 1000 .f.hawser-*", before="exit")])
    make_tree(lab.work, {"f": BIG})
    hawser("cp", "f", server.path("f"), code=0)
    assert read_tree(server.home) == {"f": BIG}


def test_redialling_gives_up_and_resume_goes_on(lab, hawser, sshd):
    relay = lab.relay(sshd)
    make_tree(sshd.home, {"f": BIG})
    make_tree(lab.work, {"f": b"old"})

    def go_down():
        relay.refusing = True
        relay.cut()

    relay.after(6 * MIB, "down", go_down)
    said = hawser("cp", "--retry-for", "0.3", f"{relay.alias}:f", "f", code=1).err
    assert "--resume" in said and (lab.work / "f").read_bytes() == b"old"
    relay.refusing = False
    assert resume(hawser, f"{relay.alias}:f", "f") > MIB
    assert read_tree(lab.work) == {"f": BIG} and not records(lab)


@pytest.mark.parametrize("way, how", [("up", signal.SIGKILL), ("down", signal.SIGKILL),
                                      ("up", signal.SIGINT)])
def test_resume_trusts_the_record_and_not_the_size(lab, hawser, sshd, way, how):
    ends = Ends(lab, sshd, way)
    make_tree(ends.source, {"f": BIG})
    make_tree(ends.target, {"f": b"old"})
    ranges = confirmed(interrupt(lab, hawser, ends.of("f"), ends.to("f"), how=how))
    [temporary] = ends.target.glob(".f.*")
    partial = temporary.read_bytes()
    assert (ends.target / "f").read_bytes() == b"old"
    assert all(partial[start:end] == BIG[start:end] for start, end in ranges)

    os.truncate(temporary, len(BIG))
    assert resume(hawser, ends.of("f"), ends.to("f")) == sum(end - start for start, end in ranges)
    assert read_tree(ends.target) == {"f": BIG} and not records(lab)


@pytest.mark.parametrize("upset", ["source", "temporary", "record"])
def test_resume_starts_again_when_in_doubt(lab, hawser, sshd, upset):
    source = make_tree(lab.work, {"f": BIG}) / "f"
    record = interrupt(lab, hawser, "f", sshd.path("f"))
    if upset == "source":
        source.write_bytes(BIG[::-1])
    elif upset == "temporary":
        os.truncate(next(sshd.home.glob(".f.*")), 10)
    else:
        damaged = bytearray(record.read_bytes())
        damaged[-35] ^= 0x40
        record.write_bytes(damaged)
    assert resume(hawser, "f", sshd.path("f")) == 0
    assert read_tree(sshd.home) == {"f": source.read_bytes()} and not records(lab)


def test_a_later_run_removes_what_a_killed_one_left(lab, hawser, sshd):
    tree = {"big": BIG, **{f"f{n}": BIG[:900_000] for n in range(5)}}
    make_tree(lab.work / "tree", tree)
    copy = hawser.start("cp", "--limit-rate", "10K", "-rT", "tree", sshd.path("copy"))
    wait_for(lambda: len(list(sshd.home.glob("copy/.*"))) == len(tree))
    copy.signal(signal.SIGKILL)
    copy.wait()
    make_tree(sshd.home / "copy", {".f0.hawser-0123456789abcdef": b"another's"})
    hawser("cp", "-rT", "tree", sshd.path("copy"), code=0)
    assert read_tree(sshd.home / "copy") == {**tree, ".f0.hawser-0123456789abcdef": b"another's"}
    assert not records(lab)


def test_a_record_is_locked_while_its_copy_runs(lab, hawser, sshd):
    make_tree(lab.work, {"f": BIG})
    slow = hawser.start("cp", "--limit-rate", "500K", "f", sshd.path("f"))
    record = wait_for(lambda: [each for each in records(lab) if confirmed(each)])[0]
    with open(record) as file, pytest.raises(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    [temporary] = sshd.home.glob(".f.*")
    assert resume(hawser, "f", sshd.path("f")) == 0
    assert (sshd.home / "f").read_bytes() == BIG and temporary.exists() and slow.code is None


def test_a_copy_needs_no_place_for_records(lab, hawser, sshd):
    make_tree(lab.work, {"f": BIG})
    nowhere = {"XDG_STATE_HOME": lab.work / "f", "TMPDIR": lab.work / "f"}
    assert "resume record" in hawser("cp", "f", sshd.path("f"), env=nowhere, code=0).err
    assert read_tree(sshd.home) == {"f": BIG}


def test_an_interrupt_removes_small_temporaries(lab, hawser, sshd):
    make_tree(sshd.home, {"f": b"old"})
    copy = hawser.start("cp", "-", sshd.path("f"), stdin=subprocess.PIPE)
    wait_for(lambda: list(sshd.home.glob(".f.*")))
    copy.signal(signal.SIGINT)
    assert copy.wait().code != 0 and read_tree(sshd.home) == {"f": b"old"} and not records(lab)
