"""asyncssh as a peer, written the way its manual shows.

usage: asyncssh_peer.py batch FILE | hosts FILE COMMAND | get SOURCE TARGET | put SOURCE TARGET
"""
import asyncio
import sys
import warnings
from pathlib import Path
from typing import Any

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import asyncssh


async def run(connection: Any, command: str) -> None:
    sys.stdout.write((await connection.run(command, check=True)).stdout)


async def batch(file: str) -> None:
    # The server frees a session's slot a moment after it closes, so a refusal is tried again.
    async def work() -> None:
        for command in commands:
            while True:
                try:
                    await run(connection, command)
                    break
                except asyncssh.ChannelOpenError:
                    if connection.get_extra_info("peername") is None:
                        raise

    commands = iter(Path(file).read_text().splitlines())
    async with asyncssh.connect("bed") as connection:
        await asyncio.gather(*(work() for _ in range(10)))


async def hosts(file: str, command: str) -> None:
    async def work() -> None:
        for name in names:
            async with asyncssh.connect(name) as connection:
                await run(connection, command)

    names = iter(Path(file).read_text().splitlines())
    await asyncio.gather(*(work() for _ in range(64)))


async def copy(direction: str, source: str, target: str) -> None:
    async with asyncssh.connect("bed") as connection, connection.start_sftp_client() as sftp:
        await getattr(sftp, direction)(source, target, recurse=True)


if __name__ == "__main__":
    job, *words = sys.argv[1:]
    asyncio.run(batch(*words) if job == "batch" else
                hosts(*words) if job == "hosts" else copy(job, *words))
