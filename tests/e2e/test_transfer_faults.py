"""Seeded mixes of odd servers and lost sessions. What is reported must be what happened."""
import random

import pytest
from harness.sftp_servers import faulty_sftp
from harness.trees import Link, make_tree, read_tree
from test_transfer_safety import MIB, records

OPERATIONS = ("open close read write lstat stat fstat fsetstat setstat opendir readdir remove "
              "mkdir rename posix_rename readlink symlink").split()


def random_tree(draw, depth=0):
    sizes = [0, 1, 512, 32768, 32769, 100_000]
    tree = {f"f{n}": draw.randbytes(draw.choice(sizes)) for n in range(draw.randrange(6))}
    if depth < 2:
        tree.update({f"d{n}": random_tree(draw, depth + 1) for n in range(2)})
    if not depth:
        tree.update(large=draw.randbytes(4 * MIB + draw.randrange(3)), link=Link("large"))
    return tree


def random_faults(draw, refusals):
    rules = [{"on": draw.choice(OPERATIONS), "nth": draw.choice([1, 2, 3, 5, 8, 20, 60]),
              **draw.choice([{"before": "exit"}, {"after": "exit"}] + [{"status": 4}] * refusals)}
             for _ in range(6)]
    return dict(rules=rules, short_reads=draw.random() < 0.3, reorder=draw.random() < 0.3,
                extensions=[each for each in ("posix-rename", "fsync", "limits")
                            if draw.random() < 0.7], entries_per_reply=draw.choice([2, 100]))


def flatten(tree, prefix=""):
    flat = {}
    for name, content in tree.items():
        flat.update(flatten(content, f"{prefix}{name}/") if isinstance(content, dict)
                    else {prefix + name: content})
    return flat


@pytest.mark.parametrize("seed", [*range(4), *(
    pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 120))])
def test_no_success_is_wrong_and_no_old_file_is_lost(lab, hawser, seed):
    draw, refusals = random.Random(seed), seed % 2
    ends = []
    for remote in draw.choice([(True, False), (False, True), (True, True)]):
        server = faulty_sftp(lab, **random_faults(draw, refusals)) if remote else None
        ends.append((server.home, server.path) if remote else (lab.work, str))
    (source, of), (target, to) = ends
    new, old = random_tree(draw), random_tree(draw) if draw.random() < 0.6 else {}
    make_tree(source / "tree", new)
    make_tree(target / "copy", {**old, "link": Link("old")})

    run = hawser("cp", "--json", draw.choice(["-rT", "-rTp"]), of("tree"), to("copy"))
    new, old, found = flatten(new), flatten(old), flatten(read_tree(target / "copy"))
    copied = [each["source"][5:] for each in run.json("result") if each["outcome"] == "copied"]
    assert len(copied) == len(set(copied)) and all(found[name] == new[name] for name in copied)
    for name, content in old.items():
        replaced = name in new and found.get(name) == new[name]
        assert name == "link" or replaced or content in found.values()
    assert run.code == (len(copied) < len(new) or run.json("summary")[0]["failed"] > 0), run
    if not refusals:
        assert run.code == 0 and not records(lab), run
        # A session that is lost while it tries out the server's links leaves that link behind.
        assert {name: content for name, content in found.items()
                if ".hawser-link-" not in name} == {**old, **new}
