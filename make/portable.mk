# The portable build is the ordinary one, against an old glibc and with the other libraries' archives.
PORTABLE_GLIBC := 2.28
PORTABLE := $(BUILD)/portable
PORTABLE_FILES := $(PORTABLE)/libspantrace.so $(PORTABLE)/spananalyze

FETCHED_GLIBC := $(BUILD)/conda/glibc-$(PORTABLE_GLIBC)
PORTABLE_SYSROOT := $(abspath $(or $(SYSROOT),$(FETCHED_GLIBC)/x86_64-conda-linux-gnu/sysroot))

# The archive of libdw needs the last two.
STATIC_LIBS = $(filter-out -lm -ldl -pthread,$(ANALYZER_LIBS)) -llzma -lbz2
# glibc had these apart from libc until 2.34.
GLIBC_LIBS := -ldl -lpthread

# Debian's gcc looks in the machine's folders first even with --sysroot, hence -B and -L. Only the
# other libraries' headers and archives are to come from there.
PORTABLE_SETTINGS = BUILD=$(PORTABLE) RECORDER_LIBS='$(GLIBC_LIBS)' \
	CPPFLAGS='$(CPPFLAGS) --sysroot=$(PORTABLE_SYSROOT) -idirafter /usr/include' \
	LDFLAGS='$(LDFLAGS) --sysroot=$(PORTABLE_SYSROOT) $(addsuffix $(PORTABLE_SYSROOT)/usr/lib64,-B -L)' \
	ANALYZER_LIBS='-Wl,-Bstatic $(STATIC_LIBS) packaging/arc4random.c -Wl,-Bdynamic -lm $(GLIBC_LIBS)'

.PHONY: portable
portable: ## build two files that need only glibc 2.28; takes SYSROOT
ifndef SYSROOT
	@scripts/fetch-conda $(FETCHED_GLIBC) sysroot_linux-64=$(PORTABLE_GLIBC) || { echo \
		"Or name the root of a system with glibc-devel $(PORTABLE_GLIBC): make portable SYSROOT=DIR" >&2; false; }
endif
	@CC='$(CC)' packaging/check-portable-inputs $(PORTABLE_GLIBC) $(PORTABLE_SYSROOT) \
		$(patsubst -l%,lib%.a,$(sort $(filter -l%,$(STATIC_LIBS))))
	$(MAKE) $(PORTABLE_SETTINGS) $(PORTABLE_FILES)
	packaging/check-portable $(PORTABLE_GLIBC) $(PORTABLE_FILES) || { rm -f $(PORTABLE_FILES); false; }
