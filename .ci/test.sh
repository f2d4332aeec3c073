# shellcheck shell=bash
# Part of ./bootstrap: runs the unit tests and then the end-to-end tests, and adds up the results.

passed=0
failed=0

# count_suite NAME PASSED FAILED SUCCEEDED
# A suite can fail outside its tests, by a crash or a leak; that counts as one failure.
count_suite() {
    local name=$1 suite_passed=$2 suite_failed=$3 succeeded=$4
    if ! $succeeded && ((suite_failed == 0)); then
        suite_failed=1
    fi
    printf '%-48s passed %4d   failed %d\n' "$name" "$suite_passed" "$suite_failed"
    passed=$((passed + suite_passed))
    failed=$((failed + suite_failed))
}

# Reads what automake left of one test program. One that is not built on criterion is one test.
count_program() {
    local stem=$1 name=$2 log='' succeeded=false
    local totals='Passing: ([0-9]+) \| Failing: ([0-9]+)'
    [[ -f $stem.log ]] && log=$(tr -d '\0' <"$stem.log")
    if grep -qsx ':test-result: SKIP' "$stem.trs"; then
        printf '%-48s skipped\n' "$name"
        return
    fi
    grep -qsx ':test-result: PASS' "$stem.trs" && succeeded=true
    $succeeded || printf '\n--- %s failed ---\n%s\n' "$name" "${log:-It did not run.}"

    if [[ $log =~ $totals ]]; then
        count_suite "$name" "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}" "$succeeded"
    elif $succeeded; then
        count_suite "$name" 1 0 true
    else
        count_suite "$name" 0 1 false
    fi
}

run_unit_tests() {
    local build_dir=$1 targets logs log status=0
    mapfile -t targets < <(make_words "$build_dir" check_PROGRAMS check_DATA)
    mapfile -t logs < <(make_words "$build_dir" TEST_LOGS)
    say "building the tests"
    run_make "$build_dir" --jobs "$(nproc)" "${targets[@]}" >/dev/null

    say "running make check"
    for log in "${logs[@]}"; do
        rm -f "$build_dir/$log" "$build_dir/${log%.log}.trs"
    done
    run_make "$build_dir" --jobs "$(nproc)" check >/dev/null || status=$?
    for log in "${logs[@]}"; do
        count_program "$build_dir/${log%.log}" "${log%.log}"
    done
    if ((status != 0 && failed == 0)); then
        count_suite "make check" 0 0 false
    fi
}

# junit_count REPORT ATTRIBUTE
junit_count() {
    local pattern="<testsuite [^>]*\\b$2=\"([0-9]+)\""
    if [[ -f $1 && $(<"$1") =~ $pattern ]]; then
        echo "${BASH_REMATCH[1]}"
    else
        echo 0
    fi
}

run_end_to_end_tests() {
    local build_dir=$1 sanitize=$2 report=$1/e2e-results.xml succeeded=true nvrtc
    # tinygrad finds the toolkit's headers through CUDA_PATH, and its compiler through NVRTC_PATH.
    local settings=("TEST_BUILDDIR=$build_dir" "TEST_SRCDIR=$PWD" "CUDA_PATH=$CUDA_ROOT")
    local options=(tests/e2e tests/gpu tests/bench -ra "--junit-xml=$report")
    # One more worker than cores, since many tests spend their time waiting.
    options+=(--numprocesses "$(($(nproc) < 4 ? $(nproc) + 1 : 4))" --dist loadfile)
    options+=(--no-loadscope-reorder)
    for nvrtc in "$CUDA_ROOT"/{lib64,lib}/libnvrtc.so.13; do
        [[ -f $nvrtc ]] || continue
        # NVRTC from PyPI finds its own libnvrtc-builtins only on the library path.
        settings+=("NVRTC_PATH=$nvrtc"
            "LD_LIBRARY_PATH=${nvrtc%/*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")
        break
    done
    if $sanitize; then
        settings+=(TEST_SANITIZE=1)
        options+=(-m 'not llm and not slow_unsanitized')
    fi

    say "running pytest"
    rm -f "$report"
    env "${settings[@]}" build/venv/bin/python -m pytest "${options[@]}" || succeeded=false
    local bad=$(($(junit_count "$report" failures) + $(junit_count "$report" errors)))
    local good=$(($(junit_count "$report" tests) - $(junit_count "$report" skipped) - bad))
    count_suite tests/e2e "$good" "$bad" "$succeeded"
}

# run_tests BUILD_DIR SANITIZE
run_tests() {
    run_unit_tests "$1"
    run_end_to_end_tests "$1" "$2"
    echo "$passed passed, $failed failed"
    ((failed == 0))
}
