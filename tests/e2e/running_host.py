"""attached_host.c: a program that does what each line of its input says, and then answers."""
import contextlib

from harness import build, started

HOST = "attached_host.c"
CALLS = 3 * 5000  # of `counted`, for the line "count"


class Host:
    def __init__(self, process):
        self.process, self.pid = process, process.pid
        assert process.stdout.readline() == "\n", process.stderr.read()

    def do(self, line):
        self.process.stdin.write(f"{line}\n")
        self.process.stdin.flush()
        answer = self.process.stdout.readline()
        assert answer, self.process.stderr.read()
        return answer

    def ends_well(self):
        assert self.process.communicate("") == ("", "") and self.process.returncode == 0


@contextlib.contextmanager
def host(directory, *arguments, env=None, launcher=(), program=None):
    program = program or build(HOST, "-rdynamic")
    with started(*launcher, program, *(arguments or ["serves"]), cwd=directory, env=env) as process:
        yield Host(process)
