"""Files: one large, many small, one tiny, and the commands that list and remove them."""
import subprocess
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..workload import (ASYNCSSH, FAST_CIPHER, GIB, KIB, MIB, Bed, Contender, Plan, ours, peer,
                        size_text, tuned, workload)

# The login, then a channel, the subsystem with the first open, the data, and the rename or close.
ROUND_TRIPS = 5 + 4
RCLONE = "rclone --config '' --sftp-disable-hashcheck"
RCLONE_HOST = ":sftp,host=$BED_ADDR,port=2222,user=root,key_file=$BED_KEY,shell_type=none:"
FAST_SSH = f"ssh {FAST_CIPHER} -o KexAlgorithms=curve25519-sha256"


def lftp(script: str) -> str:
    return (f"lftp -c \"set sftp:connect-program '{FAST_SSH} -ax'; set sftp:size-read 131072; "
            f"set sftp:size-write 131072; set sftp:max-packets-in-flight 64; "
            f"open sftp://root:@bed; {script}\"")


def ends(way: str, source: object, target: object, host: str = "bed:") -> str:
    return f"{source} {host}{target}" if way == "up" else f"{host}{source} {target}"


def hawsers(way: str, source: Path, target: Path, options: str = "") -> list[Contender]:
    paths = ends(way, source, target)
    return [ours("hawser", f"hawser cp {options} {paths}"),
            ours("hawser --no-pool", f"hawser cp --no-pool {options} {paths}"),
            ours("libhawser", f"files_bench bed {way} {source} {target}", needs="files_bench")]


def others(bed: Bed, way: str, source: Path, target: Path, tree: bool) -> list[Contender]:
    paths, far = ends(way, source, target), ends(way, source, target, RCLONE_HOST)
    scp = "scp -q" + " -r" * tree
    rsync = ends(way, f"{source}/" if tree else source, target)
    main = [peer("scp", f"{scp} {paths}", openssh=True),
            peer("rsync", f"rsync -rl {rsync}", needs="rsync")]
    if bed.quick:
        return [main[tree]]
    verb = "put" if way == "up" else "get"
    script = (f"mirror {'-R' * (way == 'up')} -P 8 {source} {target}" if tree else
              f"{'put' if way == 'up' else 'pget -n 8'} {source} -o {target}")
    return [
        *main,
        peer("sftp", f"echo '{verb} {'-r' * tree} {source} {target}' | sftp -qb - bed",
             openssh=True),
        peer("rclone", f"{RCLONE} copyto {far}", needs="rclone"),
        peer("asyncssh", f"{ASYNCSSH} {verb} {source} {target}"),
        tuned("scp, AES-GCM", f"{scp} {FAST_CIPHER} -X nrequests=256 {paths}", openssh=True),
        tuned("rsync, AES-GCM", f"rsync -rlW -e '{FAST_SSH}' {rsync}", needs="rsync"),
        tuned("rclone, tuned", f"{RCLONE} copyto --transfers 32 --checkers 32 "
              f"--sftp-chunk-size 255k --multi-thread-cutoff 16M {far}", needs="rclone"),
        tuned("lftp", lftp(script), needs="lftp"),
    ]


def one_file(bed: Bed, way: str, size: int, quick_size: int = 0, on_disk: bool = False,
             alone: bool = False) -> Plan:
    size = bed.pick(size, quick_size or size)
    folder = bed.disk if on_disk else bed.memory
    source, target = bed.file(folder / "source", size), folder / "copy"
    rivals = others(bed, way, source, target, tree=False)
    return Plan(f"{size_text(size)} {way}{', on disk' * on_disk}",
                hawsers(way, source, target) + (rivals[:1] if alone else rivals),
                reset=f"rm -f {target} {folder}/.*.hawser*", check=f"cmp {source} {target}",
                payload_bytes=size, round_trips=ROUND_TRIPS, timeout_s=max(60, size / (20 * MIB)))


def make_tree(bed: Bed, root: Path, count: int, shape: str, most_bytes: int) -> int:
    """Returns the bytes in it. "flat" is one folder; "wide" has a hundred files in each; "deep"
    nests up to twelve levels; "mixed" is deep, and one file in 200 is up to 8 MiB."""
    root.mkdir()
    folders, total = [root], 0
    noise = memoryview(bed.random.randbytes(2 * most_bytes))
    for number in range(count):
        if shape != "flat" and number % (100 if shape == "wide" else 8) == 0:
            parent = root if shape == "wide" else bed.random.choice(folders[-4:])
            folders.append((root if len(parent.parts) - len(root.parts) >= 12 else parent)
                           / f"d{number}")
            folders[-1].mkdir()
        path = folders[-1] / f"f{number}"
        if shape == "mixed" and number % 200 == 7:
            total += bed.file(path, bed.draw(64 * KIB, 8 * MIB)).stat().st_size
        else:
            start = bed.random.randrange(most_bytes)
            total += path.write_bytes(noise[start:start + bed.random.randint(0, most_bytes)])
    return total


def tree(bed: Bed, way: str, count: int, shape: str = "wide", most_bytes: int = 8 * KIB,
         on_disk: bool = False, alone: bool = False) -> Plan:
    folder = bed.disk if on_disk else bed.memory
    source, target = folder / "source", folder / "copy"
    size = make_tree(bed, source, count, shape, most_bytes)
    rivals = others(bed, way, source, target, tree=True)
    return Plan(f"{count:,} files {way}, {shape}{', on disk' * on_disk}",
                hawsers(way, source, target, "-r") +
                [rival for rival in rivals if rival.name == "rsync" or not alone],
                reset=f"rm -rf {target}", check=f"diff -rq {source} {target}", payload_bytes=size,
                round_trips=ROUND_TRIPS, timeout_s=max(30, count / 1000))


def seeded_file(bed: Bed, way: str) -> Plan:
    return one_file(bed, way, bed.draw(1, bed.bytes_for(10)))


def long_file(bed: Bed, way: str) -> Plan:
    """Long enough that the share of the link decides. scp could take minutes."""
    plan = one_file(bed, way, bed.bytes_for(30, 4 * GIB))
    return replace(plan, contenders=plan.contenders[:1])


def seeded_tree(bed: Bed, way: str, shape: str) -> Plan:
    most = min(5000, bed.bytes_for(8) // ((40 if shape == "mixed" else 8) * KIB))
    return tree(bed, way, bed.draw(100, max(most, 200)), shape, bed.draw(100, 16 * KIB))


Row = tuple[str, str, tuple[float, str], Callable[..., Plan]]
ROWS: list[Row] = [
    ("large-wan", "wan", (3.5, "scp"), partial(one_file, size=256 * MIB, quick_size=96 * MIB)),
    ("large-local", "local", (2, "scp"), partial(one_file, size=GIB, quick_size=256 * MIB)),
    ("large-disk", "local", (1, "scp"), partial(one_file, size=GIB, on_disk=True)),
    ("8-gib", "local", (1, "scp"), partial(one_file, size=8 * GIB, on_disk=True, alone=True)),
    ("tiny-wan", "wan", (1.3, "scp"), partial(one_file, size=20_000)),
    ("empty-local", "local", (1, "scp"), partial(one_file, size=0)),
    ("one-seeded", "seeded", (1, "scp"), seeded_file),
    ("small-wan", "wan", (1.25, "rsync"), partial(tree, count=2000)),
    ("small-local", "local", (1.2, "rsync"), partial(tree, count=10_000)),
    ("small-disk", "local", (1.2, "rsync"), partial(tree, count=10_000, on_disk=True)),
    ("deep-wan", "wan", (1.25, "rsync"), partial(tree, count=2000, shape="deep", alone=True)),
    *((f"{shape}-seeded", "seeded", (ratio, "rsync"), partial(seeded_tree, shape=shape))
      for shape, ratio in (("flat", 1.25), ("deep", 1.25), ("mixed", 1))),
    # Compare these two: time and memory grow no faster than the tree.
    *((f"tree-{count}", "local", (1.2, "rsync"),
       partial(tree, count=count, most_bytes=100, alone=True)) for count in (50_000, 500_000)),
]
QUICK = {"large-wan", "large-local", "small-wan", "small-local", "tiny-wan"}

for way in "down", "up":
    for name, link, target, plan in ROWS:
        workload(f"files/{name}-{way}", link, quick=name in QUICK, target=target,
                 max_memory_mib=64, cpu_target=name.startswith(("large", "8-gib")))(
            partial(plan, way=way))
    for name, link in ("seeded", "seeded"), ("far", "300:1000:300"):
        workload(f"files/long-{name}-{way}", link, max_memory_mib=64, least_share=0.9)(
            partial(long_file, way=way))


@workload("files/update-wan", "wan", target=(1, "rsync"))
def unchanged(bed: Bed) -> Plan:
    source, target = bed.memory / "source", bed.memory / "copy"
    make_tree(bed, source, 5000, "wide", KIB)
    subprocess.run(["cp", "-a", source, target], check=True)
    return Plan("5,000 files that have not changed", [
        ours("hawser", f"hawser cp -rT --update {source} bed:{target}"),
        peer("rsync", f"rsync -rlt {source}/ bed:{target}", needs="rsync"),
        peer("rclone", f"{RCLONE} copy {source} {RCLONE_HOST}{target}", needs="rclone"),
    ], check=f"diff -rq {source} {target}", round_trips=ROUND_TRIPS)


def listing(bed: Bed, count: int) -> Plan:
    source = bed.memory / "source"
    make_tree(bed, source, count, "flat", 1)
    return Plan(f"List {count:,} files", [
        ours("hawser", f"hawser ls bed:{source}"),
        peer("sftp", f"echo 'ls -1 {source}' | sftp -qb - bed", openssh=True),
        peer("rclone", f"{RCLONE} lsf {RCLONE_HOST}{source}", needs="rclone"),
        peer("ssh ls", f"ssh bed ls {source}"),
    ], check=f"test $(grep -c 'f[0-9]*$' out) = {count}", round_trips=ROUND_TRIPS)


def removal(bed: Bed, count: int) -> Plan:
    source, target = bed.memory / "source", bed.memory / "copy"
    make_tree(bed, source, count, "wide", 1)
    return Plan(f"Remove {count:,} files", [
        ours("hawser", f"hawser rm -r bed:{target}"),
        peer("rclone", f"{RCLONE} purge {RCLONE_HOST}{target}", needs="rclone"),
        peer("ssh rm", f"ssh bed rm -r {target}"),
        tuned("lftp", lftp(f"rm -r {target}"), needs="lftp"),
    ], reset=f"rm -rf {target}; cp -r {source} {target}", check=f"test ! -e {target}",
        round_trips=ROUND_TRIPS, timeout_s=20)


for link, files in ("wan", 2000), ("local", 20_000):
    workload(f"files/ls-{link}", link, target=(1, "sftp"))(partial(listing, count=files))
    workload(f"files/rm-{link}", link, target=(2, "rclone"))(partial(removal, count=files))
