"""Commands: many on one host, one on many hosts, and bulk data through one."""
from functools import partial

from ..workload import (ASYNCSSH, FAST_CIPHER, GIB, MASTER, MIB, SHARED, Bed, Plan, ours, peer,
                        size_text, tuned, workload)

# TCP, the greeting and key exchange, the service, the key, then a channel and its command.
LOGIN_ROUND_TRIPS, COMMAND_ROUND_TRIPS = 5, 2
# Aliases of one server stand in for many, so its limit on logins in progress is not theirs.
MANY_LOGINS = "MaxStartups 1000"


def echoes(bed: Bed, count: int) -> str:
    """Writes the file "batch". Returns a check that each of its lines ran once."""
    bed.lines("batch", [f"echo {number}" for number in range(count)])
    return f"awk '{{print $NF}}' out | sort -n | cmp - <(seq 0 {count - 1})"


def batch(bed: Bed, count: int, options: str = "") -> Plan:
    each = "xargs -a batch -d '\\n' -n 1"
    return Plan(f"{count} commands{options and ', ' + options}", [
        ours("hawser", f"hawser exec {options} --batch batch bed"),
        ours("hawser --no-pool", f"hawser exec --no-pool {options} --batch batch bed"),
        *([] if options else [ours("libhawser", "exec_bench bed <batch")]),
        *([] if bed.quick else [peer("ssh", f"{each} -P 8 ssh bed")]),
        tuned("ControlMaster", f"{MASTER}; {each} -P 10 ssh {SHARED} bed", openssh=True),
        tuned("asyncssh", f"{ASYNCSSH} batch batch"),
    ], check=echoes(bed, count), round_trips=LOGIN_ROUND_TRIPS + COMMAND_ROUND_TRIPS)


workload("exec/batch-local", quick=True, target=(2, "ControlMaster"))(partial(batch, count=500))
workload("exec/batch-wan", "wan", target=(2, "ControlMaster"))(
    partial(batch, count=200, options="--connections 4"))


@workload("exec/batch-seeded", "seeded")
def seeded_batch(bed: Bed) -> Plan:
    return batch(bed, bed.draw(10, 300))


def long_batch(bed: Bed, count: int) -> Plan:
    """Compare the two rows: time and memory grow no faster than the batch."""
    return Plan(f"{count:,} commands", [ours("hawser", "hawser exec --batch batch bed")],
                check=echoes(bed, count), timeout_s=900)


for lines in 10_000, 100_000:
    workload(f"exec/batch-{lines}")(partial(long_batch, count=lines))


@workload("exec/cold-local")
@workload("exec/cold-wan", "wan", quick=True, target=(1.25, "ssh"))
def cold(bed: Bed) -> Plan:
    return Plan("One cold command", [
        ours("hawser", "hawser exec bed 'echo ok'"),
        ours("hawser --no-pool", "hawser exec --no-pool bed 'echo ok'"),
        ours("libhawser", "exec_bench bed 'echo ok' </dev/null"),
        peer("ssh", "ssh bed 'echo ok'", openssh=True),
        tuned("ssh, curve25519", "ssh -o KexAlgorithms=curve25519-sha256 bed 'echo ok'"),
    ], check="echo ok | cmp - out", round_trips=LOGIN_ROUND_TRIPS + COMMAND_ROUND_TRIPS)


def stream(bed: Bed, direction: str, host: str) -> Plan:
    size = bed.pick(GIB, 256 * MIB) if bed.link.name == "local" else bed.bytes_for(5, 128 * MIB)
    source = bed.file("source", size)
    job = (f"{host} 'cat {source}' >copy" if direction == "down" else
           f"{host} 'cat >{bed.memory}/copy' <source")
    way = ", by a jump host" if host == "bed-behind" else ""
    return Plan(f"{size_text(size)} {direction} through a command{way}", [
        ours("hawser", f"hawser exec {job}"),
        ours("hawser --no-pool", f"hawser exec --no-pool {job}"),
        ours("libhawser", f"exec_bench {job}"),
        peer("ssh", f"ssh {job}", openssh=True),
        tuned("ssh, AES-GCM", f"ssh -F fast {job}", openssh=True,
              setup=f"echo Ciphers {FAST_CIPHER.split()[1]} | cat - $BED_CONFIG >fast"),
    ], reset="rm -f copy", check="cmp source copy", payload_bytes=size,
        round_trips=LOGIN_ROUND_TRIPS + COMMAND_ROUND_TRIPS)


for way in "down", "up":
    direct = partial(stream, direction=way, host="bed")
    workload(f"exec/stream-{way}", quick=way == "down", target=(1.3, "ssh"),
             cpu_target=True)(direct)
    workload(f"exec/stream-{way}-seeded", "seeded", target=(1, "ssh"))(direct)
    workload(f"exec/stream-{way}-jump", target=(1.3, "ssh"), cpu_target=True)(
        partial(stream, direction=way, host="bed-behind"))


def hosts(bed: Bed, count: int) -> Plan:
    bed.lines("hosts", [f"bed-{number}" for number in range(count)])
    return Plan(f"One command on {count} hosts", [
        ours("hawser", "hawser exec --hosts hosts 'echo ran'"),
        ours("hawser --no-pool", "hawser exec --no-pool --hosts hosts 'echo ran'"),
        peer("parallel-ssh", "parallel-ssh -i -h hosts 'echo ran'", needs="parallel-ssh"),
        tuned("parallel-ssh, curve25519", "parallel-ssh -i -p 64 -h hosts "
              "-O KexAlgorithms=curve25519-sha256 'echo ran'", needs="parallel-ssh"),
        tuned("asyncssh", f"{ASYNCSSH} hosts hosts 'echo ran'"),
    ], check=f"test $(grep -c 'ran$' out) = {count}", timeout_s=120,
        round_trips=LOGIN_ROUND_TRIPS + COMMAND_ROUND_TRIPS)


workload("exec/hosts-500", max_memory_mib=128, sshd_options=MANY_LOGINS)(partial(hosts, count=500))


@workload("exec/hosts-seeded", "seeded", sshd_options=MANY_LOGINS)
def seeded_hosts(bed: Bed) -> Plan:
    return hosts(bed, bed.draw(2, 200))
