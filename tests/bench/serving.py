# SPDX-License-Identifier: BSD-2-Clause
"""`ktally serve` on a cgroup of ours, with a /run of its own in which containers can be made up."""

import contextlib
import http.client
import signal
from collections.abc import Iterator
from pathlib import Path

from harness import UNSEEN, Bench, Child, require

BUNDLES = "containerd/io.containerd.runtime.v2.task/k8s.io"  # below /run
WITH_OWN_RUN = ("unshare", "--mount", "sh", "-c", 'mount -n --bind "$0" /run && exec "$@"')


class Server(Child):
    port = 0

    def scrape(self) -> bytes:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        with contextlib.closing(connection):
            connection.request("GET", "/metrics")
            response = connection.getresponse()
            require(response.status == 200, f"a scrape gave status {response.status}")
            return response.read()

    def cpu_seconds(self) -> float:
        return sum(int(path.read_text().split()[0])
                   for path in Path(f"/proc/{self.pid}/task").glob("*/schedstat")) / 1e9


@contextlib.contextmanager
def serving(bench: Bench, cgroup: Path, run: Path, *options: str) -> Iterator[Server]:
    with Server(*WITH_OWN_RUN, run, bench.build / "ktally", "serve", "--listen", "127.0.0.1:0",
                "--cgroup", cgroup, *options) as server:
        line = server.await_measuring()
        server.port = int(line.rsplit(":", 1)[1].strip("/\n"))
        yield server
        server.send_signal(signal.SIGINT)
        _, errors = server.communicate()
        require(server.returncode == 0, f"ktally failed: {errors}")


def samples(page: bytes) -> dict[str, float]:
    """Each series' value, by its name and labels."""
    lines = (line.rpartition(" ") for line in page.decode().splitlines() if line[:1] not in "#")
    return {series: float(value) for series, _, value in lines}


def losses(values: dict[str, float]) -> dict[str, float]:
    return {series: value for series, value in values.items()
            if series.startswith("ktally_lost_total") and value and UNSEEN not in series}
