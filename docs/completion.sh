# shellcheck shell=bash
# Bash completion for pkft's tools. Their commands and options are read from --help.

_pkft_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "${COMP_WORDS[COMP_CWORD]}")
}

# compgen -W would expand what a name holds.
_pkft_offer_run_names() {
    local run typed=${COMP_WORDS[COMP_CWORD]}
    for run in "${PKFT_DIR:-pkft-log}"/"$typed"*.[0-9]*/; do
        [[ -d $run ]] && run=${run%/} && COMPREPLY+=("$(printf %q "${run##*/}")")
    done
}

# What follows "--" is a command of its own.
_pkft_complete_command() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif (($1 == COMP_CWORD)); then
        mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[COMP_CWORD]}")
    fi
}

_pkft() {
    local i usage
    COMPREPLY=()
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            _pkft_complete_command $((i + 1))
            return
        fi
    done

    case ${COMP_WORDS[COMP_CWORD - 1]} in
    --name) _pkft_offer_run_names && return ;;
    --on-diverge) _pkft_offer 'fail fresh' && return ;;
    --format) _pkft_offer 'hex raw npy safetensors' && return ;;
    --fault) _pkft_offer 'sticky ecc lost' && return ;;
    esac

    usage=$("${COMP_WORDS[0]}" --help 2>/dev/null) || return
    if [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then
        _pkft_offer "$(grep -E '^  -' <<<"$usage" | grep -oE -- '--[a-z][a-z-]+' | sort -u)"
    elif ((COMP_CWORD == 1)); then
        _pkft_offer "$(sed -nE 's/^  ([a-z]+)  .*/\1/p' <<<"$usage")"
    fi
}

complete -o default -F _pkft pkft-ctl pkft-inspect pkft-ptx pkft-restore pkft-run pkft-sim
