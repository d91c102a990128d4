# SPDX-License-Identifier: BSD-2-Clause
"""packaging/prometheus on made-up series: when each alert fires, and when it keeps quiet."""

import json
import re
import shutil
import subprocess

import pytest

from conftest import ROOT

FILES = ROOT / "packaging/prometheus"
MINUTES = 180
FAST, SLOW = 2 ** 20 / 1e9, 2 ** 24 / 1e9

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")


def promtool(*arguments):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr


def series(name, values, **labels):
    labels = {"job": "ktally", "instance": "a", **labels}
    pairs = ",".join(f'{label}="{value}"' for label, value in labels.items())
    return {"series": f"{name}{{{pairs}}}", "values": " ".join(map(str, values))}


def counter(name, rate, during=(0, MINUTES), **labels):
    """A sample a minute, of a counter that rises by `rate` a second during those minutes."""
    start, end = during
    return series(name, (60 * rate * (min(max(minute, start), end) - start)
                         for minute in range(MINUTES + 1)), **labels)


@pytest.fixture
def expect(tmp_path):
    """expect(inputs, {minute: [(alert, labels, summary)]}): just those fire at that minute."""
    def check(inputs, firing):
        files = [FILES / "ktally-rules.yml", FILES / "ktally-alerts.yml"]
        text = "".join(file.read_text() for file in files)
        cases = [{"eval_time": f"{minute}m", "alertname": name,
                  "exp_alerts": [{"exp_labels": {"severity": "warning", **labels},
                                  "exp_annotations": {"summary": summary}}
                                 for alert, labels, summary in alerts if alert == name]}
                 for minute, alerts in firing.items() for name in re.findall(r"alert: (\w+)", text)]
        (tmp_path / "test.yml").write_text(json.dumps({
            "rule_files": list(map(str, files)), "evaluation_interval": "1m",
            "group_eval_order": re.findall(r"- name: (\S+)", text),
            "tests": [{"interval": "1m", "input_series": inputs, "alert_rule_test": cases}]}))
        promtool("test", "rules", tmp_path / "test.yml")
    return check


NODE = {"job": "ktally", "instance": "a"}


def workload(name, cpus, wait=0, throttled=0, during=(0, MINUTES), **labels):
    return [counter(f"ktally_cpu_{kind}_total", rate, during, container=name, **labels)
            for kind, rate in (("seconds", cpus), ("wait_seconds", wait),
                               ("throttled_seconds", throttled))]


@pytest.mark.parametrize("own_wait, has_quotas", [(0, True), (4, True), (0, False)])
def test_noisy_neighbour_names_the_cause(expect, own_wait, has_quotas):
    alert = ("KtallyNoisyNeighbour", {**NODE, "container": "batch"},
             "batch uses 3 CPUs of a while others wait. Limit or move it.")
    inputs = workload("batch", 3, own_wait, during=(0, 40)) + workload("web", 0.75, 1)
    expect([line for line in inputs if has_quotas or "throttled" not in line["series"]],
           {10: [], 30: [alert], 50: []})


QUIET_NODES = {
    "nobody_waits": workload("batch", 3) + workload("web", 0.5, 0.01),
    "only_the_busy_one_waits": workload("batch", 3, 4) + workload("web", 0.5),
    "a_quota_explains_the_wait": workload("batch", 3) + workload("web", 0.5, 1, 0.95),
    "the_wait_is_small_beside_the_work": workload("batch", 30) + workload("web", 10, 1),
    "the_wait_is_on_another_node": workload("batch", 3) + workload("web", 0.5, 1, instance="b"),
    "all_are_alike": [line for name in "xyz" for line in workload(name, 1, 1)],
    "the_node_is_nearly_idle": workload("batch", 0.2) + workload("web", 0.1, 0.2),
    "the_overflow_row_is_many": workload("", 3, overflow="true") + workload("web", 0.5, 1),
    "a_short_burst": workload("batch", 3, during=(12, 20)) + workload("web", 0.5, 1),
}


@pytest.mark.parametrize("case", QUIET_NODES)
def test_no_noisy_neighbour(expect, case):
    expect(QUIET_NODES[case], {20: [], 30: []})


def calls(kind, name, seconds, during, rate=10, **labels):
    """Calls that all lie in the bucket that ends at `seconds`."""
    bounds = [2 ** power / 1e9 for power in (12, 15, 16, 19, 20, 21, 23, 24)]
    return [counter(f"ktally_{kind}_duration_seconds_bucket", rate * (bound >= seconds), during,
                    le=str(bound).replace("inf", "+Inf"), container="db", **{kind: name}, **labels)
            for bound in [*bounds, float("inf")]]


def rollout(kind="syscall", name="fsync", before=FAST, after=SLOW, since=0, until=MINUTES, rate=10):
    """At minute 120, a new pod on another node takes over."""
    return (calls(kind, name, before, (since, 120), rate, pod="db-1")
            + calls(kind, name, after, (120, until), rate, pod="db-2", instance="b"))


@pytest.mark.parametrize("kind, name", [("syscall", "fsync"), ("function", "commit")])
def test_p99_regression_across_a_rollout(expect, kind, name):
    alert = (f"Ktally{kind.title()}P99Regression", {"container": "db", kind: name},
             f"The p99 of {name} in db is 16.69ms, over 4 times the usual.")
    expect(rollout(kind, name), {119: [], 130: [], 140: [alert], 155: [alert], 175: []})


QUIET_CALLS = {
    "always_slow": {"before": SLOW},
    "one_bucket_up": {"after": 2 * FAST},
    "still_short": {"before": FAST / 256, "after": FAST / 16},
    "too_few_calls": {"rate": 0.1},
    "too_little_history": {"since": 100},
    "a_short_spell": {"until": 125},
}


@pytest.mark.parametrize("case", QUIET_CALLS)
def test_no_p99_regression(expect, case):
    expect(rollout(**QUIET_CALLS[case]) + rollout("function", "commit", **QUIET_CALLS[case]),
           {140: []})


def test_a_call_that_waits_for_work_is_no_regression(expect):
    expect(rollout(name="epoll_wait"), {140: []})


def lost(cause, rate, during=(0, MINUTES), meter="count"):
    return [counter("ktally_lost_total", rate, during, meter=meter, cause=cause)]


def test_data_loss(expect):
    alert = ("KtallyDataLoss", {**NODE, "meter": "count", "cause": "tasks"},
             "count on a is losing data (tasks), so its figures may be low.")
    expect(lost("tasks", 0.1, (10, 40)), {20: [], 30: [alert], 55: []})
    expect(lost("tasks", 100, (10, 11)), {30: [alert], 45: []})


def test_skipped_hooks_are_a_loss_for_system_calls_alone(expect):
    alert = ("KtallyDataLoss", {**NODE, "meter": "syscalls", "cause": "skipped-hooks"},
             "syscalls on a is losing data (skipped-hooks), so its figures may be low.")
    expect(lost("skipped-hooks", 0.1, (10, 40), "syscalls") + lost("skipped-hooks", 50),
           {20: [], 30: [alert], 55: []})
    expect(lost("skipped-hooks", 0.1, (10, 11), "syscalls"), {15: [], 27: []})


def test_small_and_routine_losses_are_quiet(expect):
    expect(lost("tasks", 0.1, (10, 11)) + lost("frames", 0) + lost("unseen-switches", 50),
           {15: [], 27: [], 60: []})


def test_a_server_in_its_own_pid_namespace_is_quiet(expect):
    """Each of its readings says open-calls, and no metric has the calls in flight."""
    expect(lost("open-calls", 1 / 15, meter="syscalls"), {30: [], 60: []})


def test_overflow_names_the_option(expect):
    alerts = [("KtallyOverflow", {**NODE, "meter": "count", "cause": cause, "severity": "info"},
               f"count on a has more rows than room. Raise --{option}.")
              for cause, option in (("series", "max-series"), ("max-rows", "max-rows"))]
    expect(lost("series", 1, (0, 40)) + lost("max-rows", 1, (0, 40)), {20: [], 35: alerts, 55: []})


def test_failed_reload(expect):
    alert = ("KtallyReloadFailed", NODE,
             "a refused its new settings and runs on the old. Its log says why.")
    expect([series("ktally_config_last_reload_successful", [1] * 5 + [0] * 15 + [1] * 5)],
           {4: [], 10: [], 16: [alert], 21: []})


def test_a_dead_instance_but_no_restart_and_no_other_job(expect):
    expect([series("up", [1] * 5 + [0] * 10), series("up", [1] * 9 + [0, 0, 1], instance="b"),
            series("up", [0] * 15, job="node")],
           {7: [], 10: [("KtallyDown", NODE, "ktally on a cannot be scraped.")]})


@pytest.mark.parametrize("name", ["prometheus.yml", "prometheus-kubernetes.yml"])
def test_promtool_passes_the_examples_and_their_rules(tmp_path, name):
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)
    (tmp_path / "ktally-token").touch()
    # Debian builds Prometheus without the discovery for Kubernetes.
    config = tmp_path / name
    config.write_text(re.sub(r" {4}kubernetes_sd_configs:\n( {6}.*\n)+", "", config.read_text()))
    promtool("check", "config", "--lint-fatal", config)


@pytest.mark.parametrize("status, calls", [
    ("not-installed", ["invoke-rc.d prometheus stop", "update-rc.d prometheus disable"]),
    ("installed", [])])
def test_install_packages_stops_only_a_prometheus_that_it_installed(tmp_path, status, calls):
    log = tmp_path / "log"
    log.touch()
    record = f'echo "${{0##*/}} $*" >> {log}'
    for name, body in {"id": "echo 0", "apt-get": "true", "invoke-rc.d": record,
                       "update-rc.d": record,
                       "dpkg-query": f'[ "$4" != prometheus ] || echo {status}'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    subprocess.run([ROOT / "scripts/install-packages", "servers"], check=True, timeout=60,
                   env={"PATH": f"{tmp_path}:/usr/bin:/bin"})
    assert log.read_text().splitlines() == calls


def test_the_manuals_query_finds_a_short_job_that_rate_misses(tmp_path):
    query = re.search(r"sum\(last_over_time.*", (ROOT / "docs/prometheus.md").read_text())[0]
    inputs = [series("ktally_cpu_seconds_total", ["_"] * 90 + [7, 7, "stale"], container="job"),
              counter("ktally_cpu_seconds_total", 1, container="old")]
    missed = 'sum(increase(ktally_cpu_seconds_total{container="job"}[1h]))'
    cases = [{"expr": expr, "eval_time": "2h", "exp_samples": [{"labels": "{}", "value": value}]}
             for expr, value in ((query, 7), (missed, 0))]
    (tmp_path / "test.yml").write_text(json.dumps(
        {"tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": cases}]}))
    promtool("test", "rules", tmp_path / "test.yml")
