#!/usr/bin/env bash
# Makes each fuzz target's seeds from the tree's own files. With no argument, replays them and the
# inputs in found/, which once broke something. Given FUZZER SECONDS TARGET..., fuzzes.
set -euo pipefail

readonly here=$TEST_SRCDIR/tests/unit/fuzz written=$TEST_SRCDIR/tests/unit/ptxrewrite
readonly replay=$TEST_BUILDDIR/tests/unit/fuzz/replay
PATH=$CUDA_ROOT/bin:$PATH

# Each seed_ function fills the current folder.

seed_ptx() {
    cp "$written"/*.ptx "$here"/linked.ptx "$TEST_BUILDDIR"/tests/unit/ptxrewrite/kernels.ptx .
}

seed_image() {
    ptxas -arch=sm_80 -c "$here"/linked.ptx -o linked.cubin
    ptxas -arch=sm_80 -lineinfo "$written"/variables.ptx -o embedding.cubin
    ptxas -arch=sm_100 "$written"/variables.ptx -o newer.cubin
    local pack=(fatbinary -64 "--image3=kind=elf,sm=80,file=linked.cubin"
        "--image3=kind=ptx,sm=80,file=$here/linked.ptx")
    "${pack[@]}" --create=plain.fatbin --compress=false --cmdline=-O3
    "${pack[@]}" --create=lz4.fatbin --compress-all --compress-mode=speed
    "${pack[@]}" --create=zstd.fatbin --compress-all --compress-mode=size
    printf '.section %s\n.incbin "%s"\n' .nv_fatbin plain.fatbin .rodata lz4.fatbin | as -o host.o
}

seed_log() {
    "$replay" log
}

seed_daemon() {
    "$replay" daemon
}

# make_seeds TARGET FOLDER
make_seeds() {
    rm -rf "$2"
    mkdir -p "$2"
    (cd "$2" && "seed_$1")
}

# A seed that is refused would leave the fuzzer outside the code that it is meant for.
replay_all() {
    local target verdicts
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    shopt -s nullglob
    for target in ptx image log daemon; do
        make_seeds "$target" "$scratch/$target"
        verdicts=$("$replay" "$target" "$scratch/$target"/*)
        echo "$verdicts"
        [[ $verdicts != *refused* ]]
        set -- "$here/found/$target"/*
        (($# == 0)) || "$replay" "$target" "$@"
    done
}

# The corpus grows from run to run, beside the fuzzer. So do the inputs that fail.
fuzz() {
    local fuzzer=$1 seconds=$2 target
    shift 2
    for target; do
        local folder=$fuzzer-$target options=()
        make_seeds "$target" "$folder/seeds"
        mkdir -p "$folder/corpus"
        [[ -f $here/$target.dict ]] && options+=("-dict=$here/$target.dict")
        time FUZZ_TARGET=$target "$fuzzer" "-max_total_time=$seconds" -timeout=25 \
            -print_final_stats=1 "-artifact_prefix=$folder/" "${options[@]}" \
            "$folder/corpus" "$folder/seeds"
    done
}

if (($#)); then fuzz "$@"; else replay_all; fi
