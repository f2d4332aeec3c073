AC_PREREQ([2.69])
AC_INIT([pkft], [0.1.0])
AC_CONFIG_SRCDIR([common/error.h])
AC_CONFIG_AUX_DIR([build-aux])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST
AS_CASE([$host], [x86_64-*linux*], [],
    [AC_MSG_ERROR([pkft runs on x86-64 Linux only; this host is $host])])

AC_PROG_CC
AM_PROG_AS
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_AWK
AC_PROG_LN_S

dnl Everything that is missing is collected, so that one run names it all.
missing=
AC_DEFUN([PKFT_MISSING], [missing="$missing
  $1"])
dnl PKFT_LIBRARY(VARIABLE, pkg-config name, Debian package)
AC_DEFUN([PKFT_LIBRARY],
    [PKG_CHECK_MODULES([$1], [$2], [], [PKFT_MISSING([$2 (package $3)])])])

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing (package pkg-config)])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [PKFT_MISSING([pkg-config (package pkg-config)])])
PKFT_LIBRARY([ELF], [libelf], [libelf-dev])
PKFT_LIBRARY([URING], [liburing], [liburing-dev])
PKFT_LIBRARY([ZSTD], [libzstd], [libzstd-dev])
PKFT_LIBRARY([LZ4], [liblz4], [liblz4-dev])
PKFT_LIBRARY([XXHASH], [libxxhash], [libxxhash-dev])
PKFT_LIBRARY([JANSSON], [jansson], [libjansson-dev])
PKFT_LIBRARY([CRITERION], [criterion], [libcriterion-dev])

AC_ARG_WITH([cuda],
    [AS_HELP_STRING([--with-cuda=DIR], [CUDA 13 toolkit (default: CUDA_HOME, nvcc on PATH, /usr/local/cuda)])],
    [cuda_search=$withval/bin],
    [cuda_search=${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin])
AC_PATH_PROG([NVCC], [nvcc], [], [$cuda_search])
AS_IF([test -n "$NVCC"], [CUDA_ROOT=$(dirname "$(dirname "$(readlink -f "$NVCC")")")])
AC_SUBST([CUDA_ROOT])
AS_IF([test -z "$NVCC"],
    [PKFT_MISSING([nvcc (the CUDA 13 toolkit, or the PyPI package nvidia-cuda-nvcc)])],
    [! grep -qs '^#define CUDA_VERSION 13' "$CUDA_ROOT/include/cuda.h"],
    [PKFT_MISSING([cuda.h of CUDA 13 in $CUDA_ROOT/include (the toolkit, or the PyPI package nvidia-cuda-runtime)])],
    [test ! -f "$CUDA_ROOT/include/cudaProfiler.h"],
    [PKFT_MISSING([cudaProfiler.h in $CUDA_ROOT/include (the toolkit, or the PyPI package nvidia-cuda-profiler-api)])])
AC_CHECK_PROG([NVCC_HOST], [g++], [g++])
AS_IF([test -z "$NVCC_HOST"], [PKFT_MISSING([g++, which nvcc needs (package g++)])])

AS_IF([test -n "$missing"], [AC_MSG_ERROR([these dependencies are missing:$missing
./bootstrap build installs them on Debian and Ubuntu.])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
    [SANITIZE="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZE])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
