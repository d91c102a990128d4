// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>

#include "pmu/pin_plan.h"

static struct pin_plan plan;

static void make_plan(void)
{
	cr_assert_eq(pin_plan_init(&plan, 4, 100), 0);
}

static void free_plan(void)
{
	pin_plan_free(&plan);
}

TestSuite(pin_plan, .init = make_plan, .fini = free_plan);

Test(pin_plan, threads_go_round)
{
	for (int i = 1; i < 10; i++)
		cr_expect_eq(pin_plan_add(&plan, 100, 100), i % 4);
}

Test(pin_plan, jobs_spread_out_keep_their_children_and_free_their_slots)
{
	for (int job = 0; job < 4; job++)
		cr_expect_eq(pin_plan_add(&plan, 200 + job, 100), job);
	cr_expect_eq(pin_plan_add(&plan, 300, 202), 2);
	cr_expect_eq(pin_plan_add(&plan, 203, 203), 0, "threads follow their own process");
	pin_plan_remove(&plan, 201);
	pin_plan_remove(&plan, 203);
	cr_expect_eq(pin_plan_add(&plan, 400, 100), 1);
	pin_plan_remove(&plan, 203);
	cr_expect_eq(pin_plan_add(&plan, 401, 100), 3, "free once its last thread has ended");
}

Test(pin_plan, missed_starts_and_reused_pids_keep_the_loads_right)
{
	pin_plan_remove(&plan, 999);
	cr_expect_eq(pin_plan_add(&plan, 500, 500), 2);
	cr_expect_geq(pin_plan_add(&plan, 100, 500), 0);
	cr_expect_geq(pin_plan_add(&plan, 500, 100), 0);
	cr_expect_geq(pin_plan_add(&plan, 600, 500), 0, "each is now the other's parent");
	pin_plan_remove(&plan, 100);
	pin_plan_remove(&plan, 500);
	pin_plan_remove(&plan, 600);
	for (int slot = 0; slot < 4; slot++)
		cr_expect_eq(plan.loads[slot], 0);
	cr_expect_eq(plan.processes.count, 0);
}
