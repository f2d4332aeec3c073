# shellcheck shell=bash
# Part of ./bootstrap: configures and builds, doing again only what has changed.

# is_configured_with BUILD_DIR OPTION...
is_configured_with() {
    local build_dir=$1 recorded option
    shift
    [[ -f $build_dir/Makefile ]] || return 1
    # config.status prints the options quoted for a shell; xargs takes the quotes off.
    recorded=$("$build_dir/config.status" --config | xargs printf '%s\n')
    for option; do
        grep -qxF -- "$option" <<<"$recorded" || return 1
    done
}

# run_make BUILD_DIR ARGUMENT...
run_make() {
    make --silent --no-print-directory --directory "$@"
}

# make_words BUILD_DIR VARIABLE...: prints their values, split as a command would get them.
make_words() {
    local build_dir=$1 variable references=''
    shift
    for variable; do
        references+=" \$($variable)"
    done
    run_make "$build_dir" --eval "words: ; @printf '%s\n' $references" words
}

# build BUILD_DIR [CONFIGURE OPTION...]
build() {
    local build_dir=$1 options=("--with-cuda=$CUDA_ROOT" "${@:2}") source_dir=$PWD
    [[ -f configure && -f Makefile.in ]] || autoreconf --install
    if ! is_configured_with "$build_dir" "${options[@]}"; then
        say "configuring ${options[*]}"
        mkdir -p "$build_dir"
        (cd "$build_dir" && "$source_dir/configure" --quiet "${options[@]}")
        # make does not see that the flags have changed.
        run_make "$build_dir" clean
    fi
    say "building"
    run_make "$build_dir" --jobs "$(nproc)" >/dev/null
}
