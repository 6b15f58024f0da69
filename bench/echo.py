"""usage: echo.py p95|rate TERMINAL DOWNLOAD

Types into a remote terminal while the shell line DOWNLOAD prints. TERMINAL is the start of a line,
such as "ssh -t host", to which the remote command is added.
Prints the 95th percentile of the echo's delay in ms, or the ms that each MiB of the download took.
"""
import os
import signal
import statistics
import subprocess
import sys
import threading
import time
import tty

RAMP_S, MEASURE_S, KEY_GAP_S = 2, 5, 0.03


class Download(threading.Thread):
    def __init__(self, line: str) -> None:
        super().__init__(daemon=True)
        self.received = 0
        self.output, writer = os.pipe()
        self.process = subprocess.Popen(f"exec {line}", shell=True, stdout=writer,
                                        stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        os.close(writer)

    def run(self) -> None:
        while chunk := os.read(self.output, 1 << 20):
            self.received += len(chunk)


def echo_ms(keyboard: int) -> float:
    start = time.monotonic()
    os.write(keyboard, b"x")
    while b"x" not in os.read(keyboard, 4096):
        pass
    return (time.monotonic() - start) * 1000


def main(figure: str, terminal_line: str, download_line: str) -> None:
    keyboard, screen = os.openpty()
    tty.setraw(screen)
    terminal = subprocess.Popen(f"exec {terminal_line} 'stty raw -echo; printf R; cat'", shell=True,
                                stdin=screen, stdout=screen, stderr=subprocess.DEVNULL)
    os.close(screen)
    while b"R" not in os.read(keyboard, 4096):
        pass
    download = Download(download_line)
    download.start()
    time.sleep(RAMP_S)
    start, before, delays = time.monotonic(), download.received, []
    while time.monotonic() < start + MEASURE_S:
        delays.append(echo_ms(keyboard))
        time.sleep(KEY_GAP_S)
    ms_per_mib = (time.monotonic() - start) * 1000 / ((download.received - before) / (1 << 20))
    p95 = statistics.quantiles(delays, n=20, method="inclusive")[-1]
    print(f"p95 {p95:.1f} ms, download {ms_per_mib:.1f} ms/MiB:",
          f"{p95 if figure == 'p95' else ms_per_mib:.1f}")
    for process in terminal, download.process:
        process.send_signal(signal.SIGKILL)
        process.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
