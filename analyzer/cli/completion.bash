# shellcheck shell=bash
# Completion for cctrace(1). Its words come from cctrace's own help, so the two cannot differ.

# _cctrace_list HEADING COMMAND...: the first word of each row under a heading of that help.
_cctrace_list() {
    "${@:2}" --help 2>/dev/null | awk -v heading="$1:" '
        $0 == "" { listed = 0 }
        listed { print ($1 ~ /^-.,$/ ? $2 : $1) }
        $0 == heading { listed = 1 }'
}

_cctrace_offer() {
    local found
    mapfile -t found < <(compgen "$@" -- "$word")
    COMPREPLY+=("${found[@]}")
}

_cctrace_offer_paths() {
    compopt -o filenames 2>/dev/null
    _cctrace_offer "$@"
}

# Whether the program of `cctrace run` has been named, so that the rest is its own.
_cctrace_program_is_named() {
    local i
    for ((i = 2; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --) return $((i + 1 == COMP_CWORD)) ;;
        --stacks | --all | --no-preload) ;;
        -*) if [[ ${COMP_WORDS[i + 1]} == = ]]; then ((i += 2)); else ((i += 1)); fi ;;
        *) return 0 ;;
        esac
    done
    return 1
}

_cctrace() {
    local cctrace=${COMP_WORDS[0]} verb=${COMP_WORDS[1]}
    local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} formats
    COMPREPLY=()
    # Bash splits --format=json into three words.
    [[ $word == = ]] && word=
    [[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}

    if ((COMP_CWORD == 1)) || [[ $verb == help ]]; then
        _cctrace_offer -W "$(_cctrace_list verbs "$cctrace") --help --version"
        return
    fi
    if [[ $verb == run ]] && _cctrace_program_is_named; then
        _cctrace_offer_paths -f
        return
    fi
    case $option in
    --format)
        formats=$(_cctrace_list formats "$cctrace" "$verb")
        _cctrace_offer -W "${formats:-text json}"
        ;;
    --try)
        local chosen=${word%"${word##*,}"}
        word=${word##*,}
        _cctrace_offer -P "$chosen" -W "$(_cctrace_list cures "$cctrace" run)"
        ;;
    --sampling) _cctrace_offer -W 'auto signal off' ;;
    --capture) _cctrace_offer -W 'all manual profiler' ;;
    --debug-dir | --source-root) _cctrace_offer_paths -d ;;
    -o | --output | --suppress) _cctrace_offer_paths -f ;;
    --range | --from | --to | --delay | --duration | \
        --max-loss | --max-loop-loss | --min-busy | --number) ;;
    *)
        case $verb:$word in
        *:-*) _cctrace_offer -W "$(_cctrace_list options "$cctrace" "$verb")" ;;
        run:*) _cctrace_offer_paths -c ;;
        explain:*) _cctrace_offer -W "$("$cctrace" explain | awk '{ print $1 }')" ;;
        start:* | stop:*) _cctrace_offer -W "$(awk 'NR > 1 { print $5 }' /proc/sysvipc/shm 2>/dev/null)" ;;
        doctor:*) ;;
        *)
            _cctrace_offer_paths -o plusdirs -f -X '!*.cct'
            _cctrace_offer -f -X '!*.sqlite'
            _cctrace_offer -f -X '!*.nsys-rep'
            ;;
        esac
        ;;
    esac
}

complete -F _cctrace cctrace
