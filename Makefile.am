# One Makefile, with a fragment per folder. The build tree has the shape of an installation
# (bin/, lib/), so the programs find each other the same way in both.

AM_CPPFLAGS = -I$(top_srcdir) -I$(top_builddir) -isystem $(CUDA_ROOT)/include -D_GNU_SOURCE \
	-DPKFT_BINDIR='"$(bindir)"' -DPKFT_LIBDIR='"$(libdir)"'
AM_CFLAGS = -std=gnu11 -fPIC -fvisibility=hidden -pthread -Wall -Wextra -Wshadow \
	-Wstrict-prototypes -Wmissing-prototypes $(WERROR) $(SANITIZE)
AM_LDFLAGS = -pthread -Wl,--as-needed $(SANITIZE)

# Shared objects are linked as programs with these flags: each is loaded by one exact file name,
# which libtool's versioned names and wrapper scripts would hide.
LINK_SHARED = $(AM_LDFLAGS) -shared -Wl,-z,defs -Wl,--exclude-libs,ALL

# Static, so that libpkft.so brings no library but libc into a program.
LIBS = -l:libxxhash.a
ARFLAGS = cr

bin_PROGRAMS =
noinst_PROGRAMS =
noinst_LIBRARIES =
noinst_DATA =
check_PROGRAMS =
check_DATA =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST =

# Device code is shipped as PTX for the oldest GPU that pkft supports; the driver compiles it.
NVCC_FLAGS = -arch=compute_75 -O3 -I$(top_srcdir) $(if $(WERROR),--Werror all-warnings)
SUFFIXES = .cu .ptx
.cu.ptx:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) $(NVCC_FLAGS) -ptx -o $@ $<

# Criterion turns a leak into a failure only when ASan aborts. Its own runner leaks when tests with
# different timeouts overlap, so each program runs one test at a time.
AM_TESTS_ENVIRONMENT = export ASAN_OPTIONS=abort_on_error=1 CRITERION_JOBS=1 \
	TEST_SRCDIR='$(abs_top_srcdir)' \
	TEST_BUILDDIR='$(abs_top_builddir)' CUDA_ROOT='$(CUDA_ROOT)' \
	XDG_CACHE_HOME='$(abs_top_builddir)/test-cache';

include common/local.am
include ringbuf/local.am
include ptxrewrite/local.am
include logger/local.am
include restore/local.am
include restore/inspect/local.am
include shim/local.am
include shim/python/local.am
include examples/local.am
include examples/persistent/local.am
include docs/local.am
include .ci/local.am
include tests/e2e/install/local.am
include examples/ranks/local.am
include examples/server/local.am
include tests/simgpu/interp/local.am
include tests/simgpu/local.am
include tests/unit/common/local.am
include tests/unit/ringbuf/local.am
include tests/unit/ptxrewrite/local.am
include tests/unit/logger/local.am
include tests/unit/restore/local.am
include tests/unit/shim/local.am
include tests/unit/disk/local.am
include tests/unit/fuzz/local.am
include tests/e2e/local.am
include tests/simgpu/cudart/local.am
include tests/e2e/inspect/local.am
include tests/e2e/members/local.am
include tests/e2e/persistent/local.am
include tests/e2e/races/local.am
include tests/e2e/models/local.am
include tests/e2e/regions/local.am
include tests/e2e/runtime/local.am
include tests/e2e/frameworks/local.am
include tests/e2e/numba_suite/local.am
include tests/e2e/python/local.am
include tests/e2e/ranks/local.am
include tests/e2e/sequences/local.am
include tests/e2e/server/local.am
include tests/e2e/supervision/local.am
include tests/gpu/local.am
include tests/bench/local.am
