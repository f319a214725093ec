PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
LDCONFIG ?= /sbin/ldconfig
# The manual is made from --help, so a cross build names an analyzer that runs on this machine.
HELP_ANALYZER ?= $(BUILD)/spananalyze

# $(call installed_files,ACTION) is $(call ACTION,MODE,SOURCE,DESTINATION) for each file.
define installed_files
$(call $1,755,$(BUILD)/spananalyze,$(BINDIR)/spananalyze)
$(call $1,644,$(BUILD)/libspantrace.so,$(LIBDIR)/libspantrace.so)
$(call $1,644,preload/spantrace.h,$(INCLUDEDIR)/spantrace.h)
$(call $1,644,preload/spantrace.hpp,$(INCLUDEDIR)/spantrace.hpp)
$(call $1,644,$(BUILD)/spantrace.pc,$(LIBDIR)/pkgconfig/spantrace.pc)
$(call $1,644,$(BUILD)/spananalyze.1,$(DATADIR)/man/man1/spananalyze.1)
$(call $1,644,packaging/spantrace.3,$(DATADIR)/man/man3/spantrace.3)
$(call $1,644,packaging/spantrace.7,$(DATADIR)/man/man7/spantrace.7)
$(call $1,644,packaging/completion.bash,$(DATADIR)/bash-completion/completions/spananalyze)
$(call $1,644,LICENSE,$(DATADIR)/doc/spantrace/LICENSE)
endef
install_file = install -D -m $1 $2 "$(DESTDIR)$3"
uninstall_file = rm -f "$(DESTDIR)$3"

# The loader finds the bare name libspantrace.so in /usr/local/lib only through its cache.
refresh_loader_cache = if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then $(LDCONFIG); fi

# Each is removed before it is written, since `sudo make install` may have left it to root.
$(BUILD)/spananalyze.1: packaging/make-man-page $(HELP_ANALYZER)
	rm -f $@
	packaging/make-man-page $(HELP_ANALYZER) > $@ || { rm -f $@; false; }

.PHONY: install uninstall deb check-install
install: all $(BUILD)/spananalyze.1 ## install under PREFIX (/usr/local), staged in DESTDIR
	rm -f $(BUILD)/spantrace.pc
	printf '%s\n' "prefix=$(PREFIX)" "libdir=$(LIBDIR)" "includedir=$(INCLUDEDIR)" '' \
		'Version: $(VERSION)' | cat - packaging/spantrace.pc.in > $(BUILD)/spantrace.pc
	$(call installed_files,install_file)
	$(refresh_loader_cache)
	@[ -n "$(DESTDIR)" ] || $(LDCONFIG) -p | grep -qF "=> $(LIBDIR)/libspantrace.so" || echo \
		"The loader does not search $(LIBDIR): preload by full path, or use 'spananalyze record'."

uninstall: ## remove what install put there
	$(call installed_files,uninstall_file)
	[ ! -d "$(DESTDIR)$(DATADIR)/doc/spantrace" ] || \
		rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(DATADIR)/doc/spantrace"
	$(refresh_loader_cache)

deb: all ## build a Debian package in build/
	@command -v dpkg-architecture >/dev/null || \
		{ echo 'make deb needs dpkg-dev; run: scripts/install-packages package' >&2; false; }
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(BUILD)/deb/debian/spantrace PREFIX=/usr \
		LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH)
	packaging/make-deb $(BUILD)/deb $(VERSION) $(BUILD)

check-install: deb ## as root: install the package, then a fresh clone, and use each
	packaging/check-install $(BUILD)/spantrace_$(VERSION)_$$(dpkg --print-architecture).deb
