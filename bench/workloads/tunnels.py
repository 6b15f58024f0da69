"""Tunnels: bulk data, bursts of new flows, short flows, and a bulk flow among idle ones."""
from dataclasses import replace
from functools import partial

from ..workload import FAST_CIPHER, GIB, MIB, Bed, Plan, ours, peer, size_text, tuned, workload

ENTRY_PORT, SERVICE_PORT = 7001, 7002
SERVICE = f"traffic serve {SERVICE_PORT}"


def through(bed: Bed, title: str, mode: str, load: str, *, kind: str = "L", idle: int = 0) -> Plan:
    """Runs `traffic MODE PORT LOAD` through a tunnel that is up. -R rows need the local link."""
    bed.serve(SERVICE)
    target = f"127.0.0.1:{SERVICE_PORT}"
    rule = f"-D {ENTRY_PORT}" if kind == "D" else f"-{kind} {ENTRY_PORT}:{target}"
    traffic = f"SOCKS_TO={SERVICE_PORT} traffic" if kind == "D" else "traffic"
    setup = f"{traffic} wait {ENTRY_PORT}"
    if idle:
        setup += f" && {traffic} idle {ENTRY_PORT} {idle}"
    command = f"{traffic} {mode} {ENTRY_PORT} {load}"
    ssh = f"ulimit -n hard; exec ssh -N {rule}"
    return Plan(title, [
        ours("hawser", command, background=f"hawser tunnel -q {rule} bed", setup=setup),
        peer(f"ssh -{kind}", command, background=f"{ssh} bed", setup=setup, openssh=True),
        tuned(f"ssh -{kind}, AES-GCM", command, background=f"{ssh} {FAST_CIPHER} bed", setup=setup,
              openssh=True),
    ], check="grep -q '^ok' out", round_trips=2)


def bulk(bed: Bed, way: str, flows: int = 1, kind: str = "L", idle: int = 0) -> Plan:
    sizes = {"local": bed.pick(GIB, 256 * MIB), "wan": bed.pick(256 * MIB, 64 * MIB)}
    size = sizes.get(bed.link.name) or bed.bytes_for(5, 128 * MIB)
    size //= 4 if idle else 1
    down, up = (0 if way == other else size // flows for other in ("up", "down"))
    if kind == "R":  # its client is on the server's side
        down, up = up, down
    title = (f"Tunnel -{kind}, {size_text(size)} {way} in {flows} flow{'s' * (flows > 1)}"
             + (f", beside {idle:,} idle ones" if idle else ""))
    plan = through(bed, title, "together", f"{flows} {down} {up}", kind=kind, idle=idle)
    return replace(plan, payload_bytes=size)


for count in 1, 16, 100:
    workload(f"tunnel/down-{count}", quick=count < 100, target=(1.5, "ssh -L"), cpu_target=True)(
        partial(bulk, way="down", flows=count))
    workload(f"tunnel/up-{count}", target=(1.5, "ssh -L"), cpu_target=True)(
        partial(bulk, way="up", flows=count))
workload("tunnel/down-1000")(partial(bulk, way="down", flows=1000))
workload("tunnel/duplex")(partial(bulk, way="each way"))
workload("tunnel/remote-down")(partial(bulk, way="down", kind="R"))
workload("tunnel/remote-up")(partial(bulk, way="up", kind="R"))
workload("tunnel/socks")(partial(bulk, way="down", kind="D"))
workload("tunnel/down-wan", "wan", target=(2.5, "ssh -L"))(partial(bulk, way="down"))
workload("tunnel/up-wan", "wan", target=(1, "ssh -L"))(partial(bulk, way="up", flows=16))
workload("tunnel/beside-idle", target=(2, "ssh -L"), max_memory_mib=32)(
    partial(bulk, way="down", idle=1000))


@workload("tunnel/seeded", "seeded", target=(1, "ssh -L"))
def seeded(bed: Bed) -> Plan:
    return bulk(bed, bed.random.choice(["down", "up"]), bed.draw(1, 100))


@workload("tunnel/burst-wan", "wan", quick=True)
def burst(bed: Bed) -> Plan:
    title = "Tunnel, 64 flows opened at once, each with a request and its reply"
    return replace(through(bed, title, "together", "64"), unit="ms")


@workload("tunnel/opens-wan", "wan")
def opens(bed: Bed) -> Plan:
    """ssh cannot take part: it reports a SOCKS request as granted before it has asked."""
    plan = through(bed, "Tunnel, 64 flows opened at once", "open", "64", kind="D")
    return replace(plan, contenders=plan.contenders[:1], unit="ms")


@workload("tunnel/short", quick=True, target=(1, "ssh -L"))
def short(bed: Bed) -> Plan:
    count = bed.pick(200, 50)
    return through(bed, f"Tunnel, {count} short flows in turn", "serial", f"{count} 1000 0")


@workload("tunnel/stream", target=(1, "ssh -W"), cpu_target=True)
def stream(bed: Bed) -> Plan:
    source = bed.file("source", bed.bytes_for(2))
    bed.serve(f"socat -b 262144 -U TCP-LISTEN:{SERVICE_PORT},bind=127.0.0.1,reuseaddr,fork "
              f"OPEN:{source}")
    job = f"-W 127.0.0.1:{SERVICE_PORT} bed >copy"
    size = source.stat().st_size
    return Plan(f"{size_text(size)} down through -W", [
        ours("hawser", f"hawser tunnel {job}"),
        ours("hawser --no-pool", f"hawser tunnel --no-pool {job}"),
        peer("ssh -W", f"ssh {job}", openssh=True),
        tuned("ssh -W, AES-GCM", f"ssh {FAST_CIPHER} {job}", openssh=True),
    ], reset="rm -f copy", check="cmp source copy", payload_bytes=size)
