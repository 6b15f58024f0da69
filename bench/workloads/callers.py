"""Programs that call ssh, with hawser-ssh in its place."""
from functools import partial

from ..workload import MASTER, SHARED, Bed, Plan, ours, peer, tuned, workload

GIT = "git -c user.name=bench -c user.email=bench@example.com -c ssh.variant=ssh"


def git_fetch(bed: Bed, repeated: bool) -> Plan:
    """The connection is there, and last served git or else another command. That matters, since
    the session that is opened ahead is given the last call's variables, such as GIT_PROTOCOL."""
    for number in range(20):
        bed.file(f"origin/file{number}", bed.draw(1_000, 20_000))
    fetch = f"{GIT} -C copy fetch -q bed:{bed.memory}/origin main"

    def before(ssh: str) -> str:
        listing = f'GIT_SSH_COMMAND="{ssh}" {GIT} ls-remote bed:{bed.memory}/origin'
        return f"{listing if repeated else ssh + ' bed true'} >/dev/null; sleep 0.3"

    return Plan(f"git fetch of 20 files, after {'git' if repeated else 'other work'}", [
        ours("hawser-ssh", f"GIT_SSH_COMMAND=hawser-ssh {fetch}", setup=before("hawser-ssh")),
        tuned("ControlMaster", f'GIT_SSH_COMMAND="ssh {SHARED}" {fetch}',
              setup=f"{MASTER}; {before(f'ssh {SHARED}')}", openssh=True),
        *([] if bed.quick else [peer("ssh", fetch)]),
    ], reset=f"""test -d origin/.git || {{ git init -q -b main origin && git -C origin add . &&
                 {GIT} -C origin commit -q -m files; }}; rm -rf copy; git init -q -b main copy""",
        check="git -C copy show FETCH_HEAD:file19 | cmp - origin/file19")


for link in "wan", "local":
    for name, again in ("git-fetch", True), ("git-first-fetch", False):
        workload(f"callers/{name}-{link}", link, quick=again and link == "wan",
                 target=(1, "ControlMaster"))(partial(git_fetch, repeated=again))


def playbook(bed: Bed, pipelining: bool) -> Plan:
    bed.lines("page.j2", ["{{ 6 * 7 }}"])
    bed.lines("site.yml", ["- hosts: all", "  gather_facts: false", "  tasks:", *(
        f"  - {task}" for number in range(10) for task in (
            f"file: {{path: {bed.memory}/made/{number}, state: directory}}",
            f"template: {{src: page.j2, dest: {bed.memory}/made/{number}/page}}",
            f"command: cp {bed.memory}/made/{number}/page {bed.memory}/made/{number}/copy"))])
    run = (f"ANSIBLE_PIPELINING={pipelining} ANSIBLE_HOME=$PWD/ansible LC_ALL=C.UTF-8 "
           f"ANSIBLE_REMOTE_TMP=$PWD/ansible ansible-playbook -i bed, site.yml "
           "-e ansible_python_interpreter=/usr/bin/python3 </dev/null")
    piped = "ANSIBLE_SSH_TRANSFER_METHOD=piped"
    return Plan(f"Ansible, 30 tasks{', pipelined' if pipelining else ''}", [
        ours("hawser-ssh", f"ANSIBLE_SSH_EXECUTABLE=hawser-ssh {piped} {run}",
             needs="ansible-playbook"),
        peer("ControlPersist", run, needs="ansible-playbook"),
        tuned("ControlPersist, piped", f"{piped} {run}", needs="ansible-playbook"),
    ], reset="rm -rf made ansible", check="test $(cat made/*/copy | grep -c 42) = 10",
        timeout_s=300)


for name, pipelined in ("ansible", False), ("ansible-pipelined", True):
    for link in "wan", "local":
        workload(f"callers/{name}-{link}", link, target=(1, "ControlPersist"))(
            partial(playbook, pipelining=pipelined))
