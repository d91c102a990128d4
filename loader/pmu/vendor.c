// SPDX-License-Identifier: BSD-2-Clause
/* libpfm4 has its own perf_event_attr, so this file must not include the kernel's. */
#include "pmu/vendor.h"

#include <ctype.h>
#include <errno.h>
#include <perfmon/pfmlib_perf_event.h>
#include <pthread.h>
#include <stdio.h>

#define MAX_NAME_LENGTH 256

/* If this fails, every later call into libpfm4 says so, and no name is found. */
static void initialise(void)
{
	pfm_initialize();
}

static void initialise_once(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, initialise);
}

/* libpfm4 also knows perf's generic names, under spellings that perf does not take. */
static bool describe_vendor_pmu(pfm_pmu_t id, pfm_pmu_info_t *pmu)
{
	*pmu = (pfm_pmu_info_t){.size = sizeof(*pmu)};
	return pfm_get_pmu_info(id, pmu) == PFM_SUCCESS && pmu->is_present &&
	       pmu->type != PFM_PMU_TYPE_OS_GENERIC;
}

int vendor_find(const char *name, struct vendor_event *event, const char **problem)
{
	struct perf_event_attr attr = {.size = sizeof(attr)};
	pfm_perf_encode_arg_t request = {.attr = &attr, .size = sizeof(request)};
	pfm_event_info_t info = {.size = sizeof(info)};
	pfm_pmu_info_t pmu;
	int result;

	initialise_once();
	result = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
	if (result == PFM_ERR_NOTFOUND || result == PFM_ERR_NOINIT || result == PFM_ERR_INVAL ||
	    result == PFM_ERR_NOTSUPP)
		return -ENOENT;
	if (result != PFM_SUCCESS) {
		*problem = pfm_strerror(result);
		return -EINVAL;
	}
	if (pfm_get_event_info(request.idx, PFM_OS_NONE, &info) != PFM_SUCCESS ||
	    !describe_vendor_pmu(info.pmu, &pmu))
		return -ENOENT;
	/* The two breakpoint fields share their storage with config1 and config2. */
	*event = (struct vendor_event){
		.code = {attr.type, {attr.config, attr.bp_addr, attr.bp_len}},
		.socket_wide = pmu.type == PFM_PMU_TYPE_UNCORE,
		.exclude_user = attr.exclude_user,
		.exclude_kernel = attr.exclude_kernel,
	};
	return 0;
}

struct walk {
	int (*visit)(void *context, const char *name, const char *description, bool socket_wide);
	void *context;
	pfm_pmu_info_t pmu;
};

static int visit_name(const struct walk *walk, const char *event, const char *mask,
		      const char *description)
{
	bool socket_wide = walk->pmu.type == PFM_PMU_TYPE_UNCORE;
	char name[MAX_NAME_LENGTH];

	snprintf(name, sizeof(name), "%s%s%s%s%s", socket_wide ? walk->pmu.name : "",
		 socket_wide ? "::" : "", event, mask ? "." : "", mask ? mask : "");
	for (char *at = name; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return walk->visit(walk->context, name, description ? description : "", socket_wide);
}

/* An event with unit masks is listed once for each. */
static int visit_event(const struct walk *walk, int index)
{
	pfm_event_info_t event = {.size = sizeof(event)};
	bool has_masks = false;
	int result = 0;

	if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return 0;
	for (int i = 0; i < event.nattrs && !result; i++) {
		pfm_event_attr_info_t mask = {.size = sizeof(mask)};

		if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		has_masks = true;
		result = visit_name(walk, event.name, mask.name, mask.desc);
	}
	return has_masks ? result : visit_name(walk, event.name, NULL, event.desc);
}

int vendor_walk(int (*visit)(void *context, const char *name, const char *description,
			     bool socket_wide),
		void *context)
{
	struct walk walk = {.visit = visit, .context = context};
	int result = 0;

	initialise_once();
	for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX && !result; id++) {
		if (!describe_vendor_pmu(id, &walk.pmu))
			continue;
		for (int i = walk.pmu.first_event; i >= 0 && !result; i = pfm_get_event_next(i))
			result = visit_event(&walk, i);
	}
	return result;
}
