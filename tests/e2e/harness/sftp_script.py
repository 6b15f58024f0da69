"""An SFTP version 3 server on standard input and output, whose faults can be switched on. A real
sshd runs it, one process for each session, on the real files of the account's home.

usage: sftp_script.py FOLDER, where FOLDER/faults holds a dict; sftp_servers.py lists its keys.
"""
import ast
import errno
import fcntl
import fnmatch
import os
import select
import struct
import sys
import time

OPERATIONS = dict(enumerate("open close read write lstat fstat setstat fsetstat opendir readdir "
                            "remove mkdir rmdir realpath stat rename readlink symlink".split(), 3))
BY_HANDLE = {"close", "read", "write", "fstat", "fsetstat", "readdir", "fsync"}
STATUS, HANDLE, DATA, NAME, ATTRS, EXTENDED, EXTENDED_REPLY = 101, 102, 103, 104, 105, 200, 201
OK, EOF, NO_SUCH_FILE, DENIED, FAILURE, BAD_MESSAGE, UNSUPPORTED = 0, 1, 2, 3, 4, 5, 8
CODES = {errno.ENOENT: NO_SUCH_FILE, errno.ENOTDIR: NO_SUCH_FILE, errno.ELOOP: NO_SUCH_FILE,
         errno.EACCES: DENIED, errno.EPERM: DENIED}
KINDS = {"file": 0o100644, "folder": 0o040755, "link": 0o120777}


class Status(Exception):
    def __init__(self, code, message=b""):
        self.code, self.message = code, message


def u32(*numbers):
    return struct.pack(f">{len(numbers)}I", *numbers)


def string(data):
    return u32(len(data)) + data


def status(code, message=b""):
    return STATUS, u32(code) + string(os.fsencode(message)) + string(b"")


def one_name(name):
    return NAME, u32(1) + string(name) + string(name) + u32(0)


class Reader:
    def __init__(self, data):
        self.data, self.at = data, 0

    def take(self, size):
        self.at += size
        return self.data[self.at - size:self.at]

    def number(self, size=4):
        return int.from_bytes(self.take(size), "big")

    def string(self):
        return self.take(self.number())

    def attrs(self):
        has = self.number()
        return {"size": self.number(8) if has & 1 else None,
                "owner": (self.number(), self.number()) if has & 2 else None,
                "mode": self.number() & 0o7777 if has & 4 else None,
                "times": (self.number(), self.number()) if has & 8 else None}


class Opened:
    def __init__(self, path, descriptor=None, entries=None, locks=()):
        self.path, self.descriptor, self.entries, self.locks = path, descriptor, entries, locks
        self.written = 0


class Files:
    """Each operation takes the path or the Opened that its request begins with, and the rest."""

    def __init__(self, folder, faults):
        self.folder, self.fault = folder, faults.get
        self.handles, self.opened, self.reads = {}, 0, 0

    def local(self, path):
        root = os.fsencode(self.fault("root", ""))
        if root and path.startswith(b"/"):
            if not (path + b"/").startswith(root + b"/"):
                raise Status(NO_SUCH_FILE)
            return path[len(root):].lstrip(b"/") or b"."
        return path

    def attrs(self, facts):
        has = self.fault("attrs", 15)
        size = facts.st_size
        if facts.st_mode >> 12 == 0o10:
            size = int(size * self.fault("size_factor", 1))
        parts = (struct.pack(">Q", size), u32(facts.st_uid, facts.st_gid), u32(facts.st_mode),
                 u32(int(facts.st_atime), int(facts.st_mtime)))
        return u32(has) + b"".join(part for bit, part in enumerate(parts) if has >> bit & 1)

    def lock(self, names, refusal):
        """Holds one of these locks, which all sessions share."""
        for name in names:
            descriptor = os.open(f"{self.folder}/lock-{name}", os.O_CREAT | os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return descriptor
            except BlockingIOError:
                os.close(descriptor)
        raise Status(refusal)

    def handle(self, opened):
        self.opened += 1
        self.handles[b"%d" % self.opened] = opened
        return HANDLE, string(b"%d" % self.opened)

    def open(self, path, request):
        wishes, attrs = request.number(), request.attrs()
        flags = {1: os.O_RDONLY, 2: os.O_WRONLY, 3: os.O_RDWR}[wishes & 3]
        for bit, flag in (4, os.O_APPEND), (8, os.O_CREAT), (16, os.O_TRUNC), (32, os.O_EXCL):
            flags |= flag if wishes & bit else 0
        store = self.fault("object_store")
        locks = []
        try:
            if most := self.fault("max_open"):
                port = os.environ["SSH_CLIENT"].split()[1]
                locks.append(self.lock([f"{port}-{slot}" for slot in range(most)], DENIED))
            if store and wishes & 2:
                locks.append(self.lock([os.path.abspath(path).hex()[-200:]], FAILURE))
                flags |= os.O_TRUNC
            mode = 0o666 if store or attrs["mode"] is None else attrs["mode"]
            return self.handle(Opened(path, os.open(path, flags, mode), locks=locks))
        except (OSError, Status):
            for descriptor in locks:
                os.close(descriptor)
            raise

    def close(self, opened, request):
        self.handles = {key: each for key, each in self.handles.items() if each is not opened}
        for descriptor in opened.descriptor, *opened.locks:
            if descriptor is not None:
                os.close(descriptor)

    def check_size(self, size):
        if size > self.fault("max_data", 261120):
            sys.exit(f"a request for {size} bytes is too large")

    def read(self, opened, request):
        offset, size = request.number(8), request.number()
        self.check_size(size)
        self.reads += 1
        if self.fault("short_reads"):
            size = self.reads * 7919 % size + 1
        size = max(0, size + self.fault("read_excess", 0))
        data = os.pread(opened.descriptor, size, offset)
        return (DATA, string(data)) if data or not size else status(EOF)

    def write(self, opened, request):
        offset, data = request.number(8), request.string()
        self.check_size(len(data))
        if self.fault("object_store") and offset != opened.written:
            raise Status(UNSUPPORTED, "writes must come in order")
        opened.written += len(data)
        if os.pwrite(opened.descriptor, data, offset) != len(data):
            raise Status(FAILURE)

    def stat(self, path, request):
        return ATTRS, self.attrs(os.stat(path))

    def lstat(self, path, request):
        return ATTRS, self.attrs(os.lstat(path))

    def fstat(self, opened, request):
        return self.stat(opened.descriptor, request)

    def setstat(self, path, request):
        if self.fault("object_store"):
            raise Status(UNSUPPORTED)
        attrs = request.attrs()
        for key, change in (("size", os.truncate), ("owner", lambda at, ids: os.chown(at, *ids)),
                            ("mode", os.chmod), ("times", os.utime)):
            if attrs[key] is not None:
                change(path, attrs[key])

    def fsetstat(self, opened, request):
        self.setstat(opened.descriptor, request)

    def opendir(self, path, request):
        entries = [(name, self.attrs(os.lstat(os.path.join(path, name))))
                   for name in [b".", b"..", *sorted(os.listdir(path))]]
        invented = self.fault("listings", {}).get(os.fsdecode(os.path.normpath(path)), [])
        entries[2:2] = [(os.fsencode(name), u32(5, 0, 4, KINDS[kind])) for name, kind in invented]
        return self.handle(Opened(path, entries=entries))

    def readdir(self, opened, request):
        count = self.fault("entries_per_reply", 100)
        batch, opened.entries = opened.entries[:count], opened.entries[count:]
        if not batch and self.fault("endless_listing"):
            batch = [(os.fsencode(self.fault("endless_listing")), u32(0))] * count
        if not batch:
            return status(EOF)
        return NAME, u32(len(batch)) + b"".join(
            string(name) + string(b"? 1 user group " + name) + attrs for name, attrs in batch)

    def remove(self, path, request):
        os.remove(path)

    def mkdir(self, path, request):
        mode = request.attrs()["mode"]
        os.mkdir(path, 0o777 if mode is None else mode)

    def rmdir(self, path, request):
        os.rmdir(path)

    def realpath(self, path, request):
        whole, root = os.path.realpath(path or b"."), os.fsencode(self.fault("root", ""))
        return one_name(root + whole[len(os.getcwdb()):] if root else whole)

    def rename(self, path, request):
        new = self.local(request.string())
        if os.path.lexists(new):
            raise Status(FAILURE)
        os.rename(path, new)

    def posix_rename(self, path, request):
        os.rename(path, self.local(request.string()))

    def readlink(self, path, request):
        return one_name(os.readlink(path))

    def symlink(self, target, request):
        os.symlink(target, self.local(request.string()))

    def fsync(self, opened, request):
        os.fsync(opened.descriptor)

    def limits(self, nothing, request):
        limits = self.fault("limits", (262144, 261120, 261120, 0))
        return EXTENDED_REPLY, struct.pack(">4Q", *limits)


class Session:
    def __init__(self, folder):
        with open(f"{folder}/faults") as file:
            faults = ast.literal_eval(file.read())
        self.folder, self.fault = folder, faults.get
        self.files = Files(folder, faults)
        self.extensions = self.fault("extensions", ["posix-rename", "fsync", "limits"])
        self.log = os.open(f"{folder}/requests", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.replies = []

    def flush(self):
        replies, self.replies = self.replies, []
        sys.stdout.buffer.write(b"".join(replies[::-1] if self.fault("reorder") else replies))
        sys.stdout.buffer.flush()

    def count(self, index):
        """How often that rule has matched, over all sessions."""
        with open(f"{self.folder}/count-{index}", "ab", buffering=0) as file:
            file.write(b".")
            return file.tell()

    def find_rule(self, operation, path):
        for index, rule in enumerate(self.fault("rules", [])):
            if (operation in rule["on"].split() or rule["on"] == "*") and \
                    fnmatch.fnmatchcase(os.fsdecode(path), rule.get("path", "*")):
                if "nth" not in rule or self.count(index) == rule["nth"]:
                    return rule
        return {}

    def act(self, operation, subject, request):
        try:
            if operation not in BY_HANDLE and operation != "symlink":
                subject = self.files.local(subject)
            return getattr(self.files, operation)(subject, request) or status(OK)
        except Status as refusal:
            return status(refusal.code, refusal.message)
        except OSError as error:
            return status(CODES.get(error.errno, FAILURE))

    def misbehave(self, what, reply):
        self.flush()
        if what == "drip":
            for byte in reply:
                os.write(1, bytes([byte]))
                time.sleep(0.5)
        while what == "hang" and os.read(0, 1 << 16):
            pass
        os._exit(1)

    def answer(self, kind, request):
        number, operation = request.number(), OPERATIONS.get(kind)
        if kind == EXTENDED:
            name = request.string().decode().partition("@")[0]
            operation = name.replace("-", "_") if name in self.extensions else None
        subject = path = request.string()
        if operation in BY_HANDLE:
            subject = self.files.handles.get(subject)
            path = subject.path if subject else b""
        os.write(self.log, b"%a\n" % ((os.getpid(), operation, path),))
        rule = self.find_rule(operation, path)
        if "run" in rule:
            os.system(rule["run"])
        if "before" in rule:
            self.misbehave(rule["before"], b"")
        if operation is None or subject is None:
            kind, body = status(FAILURE if operation else UNSUPPORTED)
        elif "status" not in rule or operation == "close":
            kind, body = self.act(operation, subject, request)
        if "status" in rule:
            kind, body = status(rule["status"], rule.get("message", ""))
        kind, body = rule.get("reply", (kind, body))
        reply = rule.get("raw", string(bytes([kind]) + u32(number) + body))
        if "after" in rule:
            self.misbehave(rule["after"], reply)
        return reply

    def greet(self):
        offers = b"".join(string(f"{name}@openssh.com".encode()) + string(b"1")
                          for name in self.extensions)
        return self.fault("noise", b"") + string(b"\2" + u32(self.fault("version", 3)) + offers)

    def run(self):
        pending = b""
        while data := os.read(0, 1 << 20):
            pending, at = pending + data, 0
            while (end := at + 4 + int.from_bytes(pending[at:at + 4], "big")) <= len(pending):
                kind, request, at = pending[at + 4], Reader(pending[at + 5:end]), end
                self.replies.append(self.greet() if kind == 1 else self.answer(kind, request))
                if kind == 1:
                    self.flush()
            pending = pending[at:]
            if not (self.fault("reorder") and len(self.replies) < 8 and
                    select.select([0], [], [], 0.002)[0]):
                self.flush()


if __name__ == "__main__":
    Session(sys.argv[1]).run()
