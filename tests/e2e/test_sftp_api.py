"""The public file API, through tests/programs/sftp_api.c."""
import pytest

from harness.sftp_servers import KINDS, faulty_sftp, sftp_server


@pytest.fixture
def api(lab):
    return lab.program("sftp_api")


@pytest.mark.parametrize("kind", [*KINDS, "dropbear"])
def test_every_operation(lab, api, kind):
    server = sftp_server(lab, kind)
    sizes = api("blocking", server.alias, "plain" * (kind == "rclone"), code=0).out.split()
    assert not (server.home / "d").exists()
    if kind in ("internal-sftp", "sftp-server"):
        assert sizes == ["261120", "261120"]


@pytest.mark.parametrize("faults, size", [
    (dict(extensions=[], max_data=32768, short_reads=True, reorder=True), "32768"),
    (dict(limits=(70000, 65000, 65000, 0), max_data=65000), "65000"),
])
def test_requests_stay_within_what_the_server_offers(lab, api, faults, size):
    assert api("blocking", faulty_sftp(lab, **faults).alias, code=0).out.split() == [size, size]


def test_a_close_waits_for_the_rest_of_short_reads(lab, api):
    server = faulty_sftp(lab, short_reads=True, reorder=True)
    api("pipelined", server.alias, code=0)
    assert (server.home / "d/b").stat().st_size == 1500001


@pytest.mark.parametrize("case", ["pipelined", "siblings", "own_connection", "gives_way",
                                  "outlives_expiry", "threads"])
def test_channels(api, sshd, case):
    api(case, sshd.alias, code=0)


def test_cancels_deadlines_and_the_end_of_the_client(lab, api):
    api("stops", faulty_sftp(lab, rules=[dict(on="stat", path="stuck", before="hang")]).alias,
        code=0)


@pytest.mark.parametrize("case, faults, said", [
    ("silence", dict(rules=[dict(on="read", before="hang")]), "timeout: host1: the SFTP server a"),
    ("fails", dict(rules=[dict(on="read", before="exit")]), "connection_lost: host1: "),
    ("fails", dict(read_excess=-10 ** 9), "--guard sftp-replies=N"),
    ("fails", dict(read_excess=1), "protocol: host1: the SFTP server answered a read of"),
    ("fails", dict(version=2), "unsupported: host1: the server speaks SFTP version 2"),
    pytest.param("fails", dict(rules=[dict(on="read", after="drip")]), "--guard sftp-rate=N",
                 marks=pytest.mark.slow),
])
def test_a_misbehaving_server_costs_one_clear_error(lab, api, case, faults, said):
    server = faulty_sftp(lab, **faults)
    (server.home / "a").write_bytes(bytes(400_000))
    assert said in api(case, server.alias, "a", code=0, timeout=120).out


def test_a_login_shell_that_waits_for_ever(lab, api):
    server = lab.openssh("Subsystem sftp cat >/dev/null; true")
    assert "login shell does not wait" in api("silence", server.alias, "a", code=0).out


def test_the_example(lab, sshd):
    (sshd.home / "d/sub").mkdir(parents=True)
    (sshd.home / "d/a").write_text("one\ntwo\n")
    (sshd.home / "d/b\x1b").write_text("\x07")
    example = lab.program("remote_file")
    assert example(sshd.alias, "d", code=0).out == "a: one\nb\\x1b: \\x07\n"
    assert "cannot list nowhere" in example(sshd.alias, "nowhere", code=1).err
