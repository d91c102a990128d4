/* SPDX-License-Identifier: BSD-2-Clause */
/* The control and hotplug programs of a meter that has nothing to settle on a CPU. */
#pragma once

#include "table.h"

SEC("raw_tp")
int table_control(__u64 *args)
{
	__u32 number = bpf_get_smp_processor_id();
	struct cpu_control *cpu = cpu_state(number);
	__u64 command = args[0], half = args[1];

	if (!cpu || cpu->busy || cpu->guests)
		return CONTROL_BUSY;
	turn_to(cpu, number, half);
	if (command == CONTROL_START || command == CONTROL_STOP)
		cpu->measuring = command == CONTROL_START;
	return 0;
}

/* An offline CPU cannot be turned, and its perf events freeze. The loader starts it again. */
SEC("tp_btf/cpuhp_enter")
int BPF_PROG(table_hotplug, unsigned int changing)
{
	struct cpu_control *cpu = cpu_state(bpf_get_smp_processor_id());

	if (cpu && announce_hotplug(cpu, changing))
		cpu->measuring = false;
	return 0;
}
