// SPDX-License-Identifier: BSD-2-Clause
#include "web/microhttpd.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "message.h"

static int complain_missing(void)
{
	return complain(STATUS_FAILED,
			"serving a web page needs libmicrohttpd: install the package "
			"libmicrohttpd12 (%s)",
			dlerror());
}

/* The library cannot go on once this is called. Its builds without messages give no reason. */
static void on_panic(void *context, const char *file, unsigned int line, const char *reason)
{
	(void)context, (void)file, (void)line;
	reason = reason ?: "no reason given";
	say_divert(NULL, NULL);
	say("the web server cannot go on; start ktally again (libmicrohttpd: %.*s)",
	    (int)strcspn(reason, "\n"), reason);
	_exit(STATUS_FAILED);
}

int microhttpd_load(struct microhttpd *functions)
{
	void *library = dlopen("libmicrohttpd.so.12", RTLD_LAZY | RTLD_LOCAL);
	bool found = library;

#define FIND(name) found = found && (functions->name = dlsym(library, "MHD_" #name));
	MICROHTTPD_FUNCTIONS(FIND)
#undef FIND
#define FIND(name) found = found && (functions->tls.name = dlsym(library, "gnutls_" #name));
	TLS_FUNCTIONS(FIND)
#undef FIND
	if (!found)
		return complain_missing();
	functions->set_panic_func(on_panic, NULL);
	return 0;
}
