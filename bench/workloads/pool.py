"""The background pool: what a login that is already there is worth, and what lending costs."""
from functools import partial

from ..workload import GIB, MASTER, MIB, SHARED, Bed, Plan, ours, size_text, tuned, workload

WARM = "hawser exec bed true"


@workload("pool/warm-local", quick=True, target=(1.25, "ControlMaster"))
@workload("pool/warm-wan", "wan", quick=True, target=(1.7, "ControlMaster"))
@workload("pool/warm-seeded", "seeded")
def warm(bed: Bed) -> Plan:
    """Each command is a process of its own."""
    return Plan("One warm command", [
        ours("hawser", "hawser exec bed 'echo ok'", setup=f"{WARM}; {WARM}"),
        ours("hawser-ssh", "hawser-ssh bed 'echo ok'", setup=f"{WARM}; {WARM}"),
        tuned("ControlMaster", f"ssh {SHARED} bed 'echo ok'", setup=MASTER, openssh=True),
    ], check="test \"$(sort -u out)\" = ok", repeat=100 if bed.link.name == "local" else 8,
        round_trips=1)


@workload("pool/thirty-local")
@workload("pool/thirty-wan", "wan")
def thirty(bed: Bed) -> Plan:
    each = "seq 30 | xargs -n 1 -P"
    return Plan("30 programs at once, from cold", [
        ours("hawser", f"{each} 30 hawser exec -n bed echo"),
        tuned("ControlMaster", f"{MASTER}; {each} 10 ssh -n {SHARED} bed echo", openssh=True),
    ], check="sort -n out | cmp - <(seq 30)")


def lent_copy(bed: Bed, direction: str) -> Plan:
    size = bed.pick(GIB, 256 * MIB)
    source, copy = bed.file("source", size), bed.memory / "copy"
    paths = f"bed:{source} {copy}" if direction == "down" else f"{source} bed:{copy}"
    return Plan(f"{size_text(size)} {direction}, with the pool and without", [
        ours("hawser", f"hawser cp {paths}"),
        ours("hawser --no-pool", f"hawser cp --no-pool {paths}"),
    ], reset="rm -f copy", check="cmp source copy", payload_bytes=size)


for way in "down", "up":
    workload(f"pool/copy-{way}", target=(0.91, "hawser --no-pool"))(
        partial(lent_copy, direction=way))
