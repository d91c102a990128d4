# `make` builds build/ktally and installs nothing. `make help` lists the other targets.

BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
CFLAGS ?= -O2 -g
WERROR ?=

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-truncation -Wstrict-prototypes \
	-Wmissing-prototypes $(WERROR)
BASE_FLAGS := -std=c11 -D_GNU_SOURCE $(WARNINGS)
# In every build, so that the packages hold the very code that was tested and measured.
OPTIMISING := $(filter-out -O0,$(lastword $(filter -O%,$(CFLAGS))))
FORTIFY := $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
HARDENING := -fstack-protector-strong $(if $(OPTIMISING),$(FORTIFY))
LINK_HARDENING := -Wl,-z,relro,-z,now
LIBRARY_FLAGS := $(BASE_FLAGS) -fPIC -fvisibility=hidden -Iloader -Ibpf -isystem skel
LIBS := -lbpf -ldw -lelf -liberty -lZydis -ljson-c -lpfm -lz -lzstd -lm

LIBRARY_SOURCES := $(wildcard loader/*.c loader/*/*.c)
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o)
CLI_SOURCES := $(wildcard cli/*.c cli/*/*.c)
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/%.o)

ifeq ($(V),1)
step = @mkdir -p $(@D)$(newline)
else
Q := @
step = @mkdir -p $(@D); printf '  %-5s %s\n' $(1) $@;
MAKEFLAGS += --no-print-directory
endif
define newline


endef

.PHONY: all clean help
.DELETE_ON_ERROR:

all: $(BUILD)/ktally $(BUILD)/libktally.so ## build the command and the library

include skel/skel.mk
include tests/tests.mk

# -MD, not -MMD: the skeletons count as system headers, so that their warnings are not ours.
$(BUILD)/loader/%.o: loader/%.c | $(SKELETONS)
	$(call step,CC)$(CC) $(LIBRARY_FLAGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

# An object depends on the files that it takes in with EMBED(); see loader/base/embed.h.
embedded_in = $(patsubst %.sha256,$(BUILD)/%.sha256,$(shell grep ^EMBED $(1) | cut -d'"' -f2))
define embed
$(addsuffix /$(1:.c=.o),$(BUILD) $(BUILD)/sanitize $(BUILD)/fuzz): $(call embedded_in,$(1))
$(addsuffix /$(1:.c=.o),$(BUILD) $(BUILD)/sanitize $(BUILD)/fuzz): private override CPPFLAGS += -Wa,-I$(BUILD)
endef
$(foreach source,$(shell grep -l ^EMBED $(LIBRARY_SOURCES) $(CLI_SOURCES)), \
	$(eval $(call embed,$(source))))

# Without carriage returns, which a browser drops before it checks the digest.
$(BUILD)/%.sha256: %
	$(call step,HASH)tr -d '\r' <$< | sha256sum | cut -c-64 | tr a-f A-F | basenc -d --base16 | \
		base64 -w0 >$@ && test -s $@

include loader/library.mk cli/manual/manual.mk
include packaging/packaging.mk

# The command sees the public header alone, and a few aids that know nothing of measuring.
CLI_HEADERS := $(addprefix $(BUILD)/include/,ktally.h base/buffer.h base/embed.h base/nearest.h \
	base/row_limits.h base/utf8.h)
$(CLI_HEADERS): $(BUILD)/include/%: loader/%
	$(call step,COPY)cp $< $@

$(BUILD)/cli/%.o: cli/%.c $(CLI_HEADERS)
	$(call step,CC)$(CC) $(BASE_FLAGS) -Icli -I$(BUILD)/include $(HARDENING) $(CPPFLAGS) $(CFLAGS) \
		-MMD -MP -c $< -o $@

$(BUILD)/ktally: $(CLI_OBJECTS) $(BUILD)/libktally.a
	$(call step,LINK)$(CC) $(CFLAGS) $(LINK_HARDENING) $(LDFLAGS) $^ $(LIBS) -o $@

clean: ## remove what was built
	rm -rf build $(SKELETONS)

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' $(filter %.mk Makefile,$(MAKEFILE_LIST)) | \
		awk -F'|' '{ printf "make %-12s %s\n", $$1, $$2 }'

-include $(LIBRARY_OBJECTS:.o=.d) $(CLI_OBJECTS:.o=.d)
