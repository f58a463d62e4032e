"""Drives a program that says its pid, and then answers each line of its input with a number."""

import subprocess
import time
from contextlib import contextmanager

from recorded import cctrace


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


class Server:
    def __init__(self, process, folder, analyzer):
        self.process, self.folder, self.analyzer = process, folder, analyzer
        self.pid = int(next(line for line in process.stdout if line[0].isdigit()))

    def ask(self, *words):
        """The answer to the last."""
        for word in words:
            print(word, file=self.process.stdin, flush=True)
            answer = int(self.process.stdout.readline())
        return answer

    def start(self, status=0):
        return cctrace("start", self.pid, status=status, executable=self.analyzer)

    def stop(self, *options, status=0):
        return cctrace("stop", *options, self.pid, status=status, executable=self.analyzer)

    def log(self):
        return (self.folder / "log").read_text()


@contextmanager
def serving(command, folder, environment, analyzer=None):
    """Its input ends with the block, and it must then succeed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        open(folder / "log", "w") as log,
        subprocess.Popen(
            command, cwd=folder, env=environment, stderr=log, text=True, **pipes
        ) as process,
    ):
        server = Server(process, folder, analyzer)
        yield server
    assert process.returncode == 0, server.log()
