# SPDX-License-Identifier: BSD-2-Clause
# Alerts. They need ktally-rules.yml.
groups:
  - name: ktally-workloads
    rules:
      # Names the cause: a workload with most of a node's CPU time, while another one waits at least
      # half as long as it runs. The last clause takes the workload itself off the count of those.
      - alert: KtallyNoisyNeighbour
        expr: |
          workload:ktally_cpu_seconds:rate5m{overflow=""} > 0.5
          and workload:ktally_cpu_seconds:rate5m
            > on (job, instance) group_left () (0.5 * instance:ktally_cpu_seconds:rate5m)
          and (
            (workload:ktally_cpu_contended_seconds:rate5m > bool 0.1)
            * (workload:ktally_cpu_contended_seconds:rate5m
              > bool 0.5 * workload:ktally_cpu_seconds:rate5m)
          ) < on (job, instance) group_left () count by (job, instance) (
            (workload:ktally_cpu_contended_seconds:rate5m > 0.1)
              > 0.5 * workload:ktally_cpu_seconds:rate5m)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ or $labels.pod $labels.container $labels.unit $labels.cgroup }} uses
            {{ $value | humanize }} CPUs of {{ $labels.instance }} while others wait. Limit or move it.

      # Buckets double, so a p99 can double by crossing an edge; hence the factor of 4. Only calls
      # that work on files or memory are judged: the others, such as read, get longer when idle.
      - alert: KtallySyscallP99Regression
        expr: |
          service:ktally_syscall_duration_seconds:p99_5m{syscall=~"f(data)?sync|msync|p(read|write)(64|v|v2)|open(at2?)?|(new)?fstatat|statx|getdents64|rename(at2?)?|unlink(at)?|fallocate|ftruncate|mmap|munmap|mprotect|madvise"}
            > 4 * quantile_over_time(
              0.9, service:ktally_syscall_duration_seconds:p99_5m[6h] offset 30m)
          and count_over_time(service:ktally_syscall_duration_seconds:p99_5m[1h] offset 90m)
          and service:ktally_syscall_duration_seconds:p99_5m > 0.001
          and service:ktally_syscalls:rate5m > 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            The p99 of {{ $labels.syscall }} in {{ or $labels.container $labels.unit "other cgroups" }}
            is {{ $value | humanizeDuration }}, over 4 times the usual.

      - alert: KtallyFunctionP99Regression
        expr: |
          service:ktally_function_duration_seconds:p99_5m
            > 4 * quantile_over_time(
              0.9, service:ktally_function_duration_seconds:p99_5m[6h] offset 30m)
          and count_over_time(service:ktally_function_duration_seconds:p99_5m[1h] offset 90m)
          and service:ktally_function_duration_seconds:p99_5m > 0.0001
          and service:ktally_function_calls:rate5m > 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            The p99 of {{ $labels.function }} in {{ or $labels.container $labels.unit "other cgroups" }}
            is {{ $value | humanizeDuration }}, over 4 times the usual.

  - name: ktally-health
    rules:
      # Loss that goes on, or one large loss. The causes left out are the next alert's, or routine.
      # A skipped hook is routine too, but for syscalls, where each is a missing call.
      - alert: KtallyDataLoss
        expr: |
          (increase(ktally_lost_total[10m]) > 0 or increase(ktally_lost_total[30m]) > 1000)
          unless ktally_lost_total{cause=~"series|max-rows|unseen-switches|cgroup-names|late-probes|thread-changes|open-calls"}
          unless ktally_lost_total{cause="skipped-hooks", meter!="syscalls"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.meter }} on {{ $labels.instance }} is losing data ({{ $labels.cause }}), so its
            figures may be low.

      - alert: KtallyOverflow
        expr: increase(ktally_lost_total{cause=~"series|max-rows"}[10m]) > 0
        for: 30m
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $labels.meter }} on {{ $labels.instance }} has more rows than room. Raise
            --{{ if eq $labels.cause "series" }}max-series{{ else }}max-rows{{ end }}.

      - alert: KtallyReloadFailed
        expr: ktally_config_last_reload_successful == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refused its new settings and runs on the old. Its log says why."

      - alert: KtallyDown
        expr: up{job=~"ktally.*"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "ktally on {{ $labels.instance }} cannot be scraped."
