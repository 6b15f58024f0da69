"""Input past a stated limit is refused clearly, under a cap on memory and processor time."""
import re

import pytest

from harness import BUILD, SLOWDOWN

SANITIZED = not re.search(r"(?m)^HAWSER_SANITIZE:STRING=$", (BUILD / "CMakeCache.txt").read_text())

CHAIN = "".join(f"Host hop{n}\n ProxyJump hop{n + 1}\n" for n in range(1000))

# The arguments, the text of the file "input", and what the refusal says.
CASES = {
    "include depth": ("exec -F input HOST true", "Include WORK/input\n", "16"),
    "config line": ("exec -F input HOST true", "User " + "x" * 2_000_000, "262144"),
    "endless config": ("exec -F /dev/zero HOST true", "", "/dev/zero"),
    "jump depth": ("exec -F input hop0 true", CHAIN, "32"),
    "jump loop": ("exec -F input a true", "Host a\n ProxyJump b\nHost b\n ProxyJump a\n", "ump"),
    "host range": ("exec -H web[1-999999999] true", "", "100,?000"),
    "host ranges": ("exec -H a[1-999]b[1-999]c[1-999] true", "", "100,?000"),
    "hosts file": ("exec --hosts input true", "web[1-999]-[1-999]\n", "100,?000"),
    "endless hosts line": ("exec --hosts /dev/zero true", "", "/dev/zero"),
    "batch line": ("exec --batch input HOST", "x" * 2_000_000, "128|131071"),
    "endless password": ("exec --password-file /dev/zero HOST true", "", "4096"),
    "endless known_hosts": ("exec -o UserKnownHostsFile=/dev/zero HOST true", "", "256 KiB"),
    "endless revocations": ("exec -o RevokedHostKeys=/dev/zero HOST true", "", "too large"),
    "endless key": ("exec -F /dev/null -i /dev/zero -p PORT 127.0.0.1 true", "", "too large"),
    "forward": (f"tunnel -L 1:{'x' * 5000}:1 HOST", "", "long"),
    "remote path": (f"ls HOST:{'x/' * 20_000}", "", "long|16"),
    "pattern": (f"ls HOST:{'{a,b}' * 30}", "", "1,?024"),
}


@pytest.fixture
def capped(lab):
    memory = [] if SANITIZED else [f"--data={256 << 20}"]
    return lab.tool("prlimit", *memory, f"--cpu={int(5 * SLOWDOWN)}", "hawser")


@pytest.mark.no_pool
@pytest.mark.parametrize("case", CASES)
def test_past_a_limit(lab, sshd, capped, case):
    arguments, text, said = CASES[case]
    (lab.work / "input").write_text(text.replace("WORK", str(lab.work)))
    result = capped(*arguments.replace("HOST", sshd.alias).replace("PORT", str(sshd.port)).split())
    assert result.code in (1, 2, 255) and re.search(said, result.err), result
    assert "memory" not in result.err


@pytest.mark.no_pool
def test_a_tree_that_is_too_deep(lab, sshd, capped):
    for folder in lab.work, sshd.home:
        lab.tool("mkdir")("-p", folder / ("d/" * 300), code=0)
    for paths in ("d", sshd.path("up")), (sshd.path("d"), "down"):
        assert "256" in capped("cp", "-r", *paths, code=1).err
    assert "256" in capped("rm", "-r", sshd.path("d"), code=1).err


@pytest.mark.no_pool
def test_a_large_known_hosts_file_is_read_in_passing(lab, sshd, capped):
    line = f"|1|{'A' * 27}=|{'B' * 27}= {sshd.host_keys[0]}\n"
    lab.known_hosts.write_text(line * 50_000 + lab.known_hosts.read_text())
    capped("exec", sshd.alias, "true", code=0)
