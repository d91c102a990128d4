# SPDX-License-Identifier: BSD-2-Clause
"""The perf.data files that kperf writes, as perf and ktally read them."""

import re
import shutil
import subprocess
from collections import Counter

import ktally
import pytest
from ktally import kperf
from sampled import Busy, Error, measure, task

EVENTS = dict(evtList=["page-faults", "syscalls:sys_enter_getppid"], sampleRate=1, callStack=True)
ATTR = kperf.PmuAttr(**EVENTS)


def output(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.check_output(command, text=True, timeout=60)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Two reads in one file, which is ended after its task."""
    path = str(tmp_path_factory.mktemp("kperf") / "perf.data")
    file = kperf.begin_write(path, ATTR, 1)
    with Busy("faults 100 calls 7") as first, Busy("faults 50") as second, \
            task(pidList=[first.pid, second.pid], **EVENTS) as pd:
        for busy in (first, second):
            assert kperf.write_data(file, measure(pd, busy.run)) == 0, kperf.error()
    kperf.end_write(file)
    assert kperf.errorno() == 0, kperf.error()
    return path, first.pid, second.pid


def test_perf_script_names_each_sample(written):
    path, first, second = written
    lines = output("perf", "script", "-i", path, "-G", "-F", "comm,pid,event,ip,sym").splitlines()
    samples = [line.split() for line in lines]
    assert Counter((words[0], int(words[1]), words[2]) for words in samples
                   if words[-1] == "store" or "getppid" in words[2]) == {
        ("busy-pie", first, "page-faults:"): 100, ("busy-pie", second, "page-faults:"): 50,
        ("busy-pie", first, "syscalls:sys_enter_getppid:"): 7}


def test_perf_report_has_the_callers(written):
    report = output("perf", "report", "-i", written[0], "--stdio", "-n", "--no-children",
                    "--sort", "sym", "-g", "folded,0,callee,count")
    # Without the C library's debug file, the two processes' chains differ in an address.
    assert sum(map(int, re.findall(r"^(\d+) store;faults;main", report, re.M))) == 150


def test_ktally_report_reads_it(written):
    lines = output("ktally", "report", written[0], "--format", "folded").splitlines()
    assert sum(int(line.split()[-1]) for line in lines if "main;faults;store" in line) == 150


def test_losses_are_in_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr("ktally.kperf.sampling.KEPT_SAMPLES", 100)
    file = kperf.begin_write(str(tmp_path / "lossy"), ATTR, 0)
    with Busy("calls 350") as busy, task(pidList=[busy.pid], evtList=ATTR.evtList[1:]) as pd:
        kperf.enable(pd)
        busy.run()
        assert kperf.write_data(file, kperf.read(pd)) == 0
    kperf.end_write(file)
    assert sum(ktally.open_file(tmp_path / "lossy").read().lost.values()) == 250


def test_refusals(tmp_path):
    path = str(tmp_path / "perf.data")
    for code, where, attr in [
        (Error.LIBPERF_ERR_NULL_POINTER, path, None),
        (Error.LIBPERF_ERR_NOT_SUPPORT_PMU_FILE, path, kperf.PmuAttr(sampleRate=1)),
        (Error.LIBPERF_ERR_NOT_SUPPORT_PMU_FILE, path, kperf.PmuAttr(evtList=["cycles"])),
        (Error.LIBPERF_ERR_OPEN_INVALID_FILE, path + "/below", ATTR),
    ]:
        assert (kperf.begin_write(where, attr, 0), kperf.errorno()) == (None, code)
    file = kperf.begin_write(path, ATTR, 0)
    assert kperf.write_data(file, kperf.read(-1)) == Error.LIBPERF_ERR_INVALID_PMU_DATA
    assert kperf.resolvePmuDataSymbol(kperf.read(-1)) == Error.LIBPERF_ERR_INVALID_PMU_DATA
    with pytest.raises(TypeError):
        kperf.write_data(file, [])
    with task(pidList=[0], evtList=["page-faults"]) as pd:
        data = kperf.read(pd)
    with pytest.raises(ValueError, match="closed"):
        kperf.write_data(file, data)
    kperf.end_write(file)
    assert kperf.errorno() == 0 and ktally.open_file(path).read().lost == {}
    for gone in (file, None):
        assert kperf.write_data(gone, data) == Error.LIBPERF_ERR_INVALID_PMU_FILE
        kperf.end_write(gone)
        assert kperf.errorno() == Error.LIBPERF_ERR_INVALID_PMU_FILE


def test_a_full_disk_is_an_error():
    kperf.end_write(kperf.begin_write("/dev/full", ATTR, 0))
    assert kperf.errorno() == Error.UNKNOWN_ERROR and "space" in kperf.error()


def test_losses_of_all_meters_add_up(tmp_path, monkeypatch):
    monkeypatch.setattr("ktally.kperf.sampling.KEPT_SAMPLES", 100)
    file, taken = kperf.begin_write(str(tmp_path / "lossy"), ATTR, 0), 0
    for calls in (350, 130):
        with Busy(f"calls {calls} faults 500") as busy, task(pidList=[busy.pid], **EVENTS) as pd:
            kperf.enable(pd)
            busy.run()
            data = kperf.read(pd)
            assert len(data) == 200
            taken += sum(int(line.split()[1][:-1]) for line in kperf.get_warn_msg().splitlines())
            assert kperf.write_data(file, data) == 0
    kperf.end_write(file)
    assert sum(ktally.open_file(tmp_path / "lossy").read().lost.values()) == taken >= 1080
