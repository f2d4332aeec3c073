# shellcheck shell=bash
# Part of ./bootstrap: runs every formatter's check and every linter over all code, tests too.

# source_files FIND_TEST...: the matching files outside hidden and generated folders, and in .ci/.
source_files() {
    find . -type d \( -path ./build -o -path ./build-aux -o -name '.?*' ! -name .ci \) -prune -o \
        -type f \( "$@" \) -printf '%P\n' | sort
}

shell_scripts() {
    source_files -name '*.sh'
    source_files -executable ! -name 'configure*' ! -name '*.sh' |
        xargs -r -d '\n' grep -lE '^#!.*\b(ba)?sh$'
}

lint_c_format() {
    source_files -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' |
        xargs -d '\n' clang-format-14 --dry-run --Werror
}

# tidy COMPILER_FLAG... <FILE_NAMES
# The count of "warnings generated" is of those in system headers, which are not reported.
tidy() {
    xargs -r -d '\n' -P "$(nproc)" -I FILE clang-tidy-14 --quiet FILE -- "$@" 2>&1 |
        sed -E '/^[0-9]+ warnings? generated/d'
}

# A program that is built against an installation includes <pkft.h>, which is in shim/.
lint_c() {
    local build_dir=$1 flags
    mapfile -t flags < <(make_words "$build_dir" DEFS AM_CPPFLAGS CPPFLAGS)
    source_files -name '*.c' | tidy -std=gnu11 -I. "-I$build_dir" -idirafter shim "${flags[@]}"
}

# clang 14 cannot read CUDA 13's headers, so a prelude declares what device code uses of them.
# Test programs that include the runtime's header are beyond it.
lint_cuda() {
    source_files -name '*.cu' ! -exec grep -qE '<(cuda_runtime|cooperative_groups).h>' {} ';' |
        tidy -x cuda -std=c++17 --cuda-device-only --cuda-gpu-arch=sm_75 -nocudainc -nocudalib \
            --cuda-path=/nonexistent -I. -isystem .ci -include cuda_prelude.h
}

lint_python_format() {
    build/venv/bin/ruff format --quiet --diff
}

lint_python() {
    build/venv/bin/ruff check --quiet
}

lint_python_types() {
    source_files -name '*.py' ! -path './tests/*' |
        xargs -d '\n' build/venv/bin/mypy --no-error-summary
}

lint_shell() {
    shell_scripts | xargs -d '\n' shellcheck --external-sources
}

# Runs them all, so that one run shows every finding.
run_linters() {
    local build_dir=$1 check failures=()
    for check in c_format python_format python python_types shell cuda c; do
        say "checking ${check//_/ }"
        "lint_$check" "$build_dir" || failures+=("$check")
    done
    ((${#failures[@]} == 0)) || die "these checks failed: ${failures[*]}"
    say "no findings"
}
