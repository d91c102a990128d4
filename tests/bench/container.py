# SPDX-License-Identifier: BSD-2-Clause
"""Runs one of this machine's programs in a runc container with no network."""

import contextlib
import json
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

from harness import Child, require


def install(program, root, name):
    """Copies the program to /name, and its libraries to where they are here."""
    libraries = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    root.mkdir()
    shutil.copy(program, root / name)
    for library in re.findall(r"\s/(\S+) \(0x", libraries):
        (root / library).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path("/", library), root / library)


def specification(name, command):
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "root"},
        "process": {"cwd": "/", "args": [str(word) for word in command]},
        "mounts": [{"destination": "/proc", "type": "proc"},
                   {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}],
        # At the top, because runc would leave a parent behind in each cgroup v1 hierarchy.
        "linux": {"cgroupsPath": f"/{name}",
                  "namespaces": [{"type": kind} for kind in ("pid", "mount", "network")]},
    }


@contextlib.contextmanager
def container(bench, program, command, ready):
    """Yields the container once it has printed `ready`. Its program is named by command[0]."""
    name = f"{bench.root.name}-{command[0]}"
    require(shutil.which(program), f"{program} is not installed")
    with bench.scratch() as bundle:
        root = Path(bundle, "root")
        install(shutil.which(program), root, command[0])
        Path(bundle, "config.json").write_text(
            json.dumps(specification(name, [f"/{command[0]}", *command[1:]])))
        with Child("runc", "run", "--bundle", bundle, name) as child:
            try:
                while ready not in child.expect(child.stdout):
                    pass
                state = json.loads(subprocess.check_output(["runc", "state", name]))
                yield SimpleNamespace(name=name, cgroup=f"/{name}", pid=state["pid"], root=root,
                                      ask=child.ask)
            finally:
                subprocess.run(["runc", "delete", "--force", name], capture_output=True)
