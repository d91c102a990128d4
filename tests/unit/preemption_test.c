// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>

#include "kernel/preemption.h"

Test(preemption, last_word_for_the_kernel_decides)
{
	cr_expect(boot_asks_no_preemption("preempt=none"));
	cr_expect(boot_asks_no_preemption("ro  preempt=full\tpreempt=voluntary quiet"));
	cr_expect(boot_asks_no_preemption("preempt=none -- preempt=full"));
	cr_expect_not(boot_asks_no_preemption(""));
	cr_expect_not(boot_asks_no_preemption("preempt=none preempt=lazy"));
	cr_expect_not(boot_asks_no_preemption("quiet -- preempt=none"));
	cr_expect_not(boot_asks_no_preemption("kvm.preempt=none preempt=nonesuch preempt="));
}
