# shellcheck shell=bash
# Completion for spananalyze. Commands, options and choices all come from its --help.

_spananalyze_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_spananalyze() {
    local program=${1/#\~/$HOME} previous=$3 commands command='' help value index
    COMPREPLY=()
    commands=$("$program" --help 2>/dev/null |
        sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z-]*\).*/\1/p')
    for ((index = 1; index < COMP_CWORD; index++)); do
        if [[ ${COMP_WORDS[index]} == -- ]]; then
            ((index + 1 == COMP_CWORD)) && _spananalyze_offer -c
            return 0
        elif [[ -z $command && $'\n'$commands$'\n' == *$'\n'"${COMP_WORDS[index]}"$'\n'* ]]; then
            command=${COMP_WORDS[index]}
        fi
    done
    help=$("$program" ${command:+"$command"} --help 2>/dev/null |
        sed -nE 's/^  (-., |    )(--[a-z0-9-]+( [^ ]+)?).*/\2/p')

    value=$(awk -v option="$previous" '$1 == option { print $2 }' <<<"$help")
    if [[ $value == *'|'* ]]; then
        _spananalyze_offer -W "$(tr '|' '\n' <<<"$value" | grep '^[a-z]')"
    elif [[ -z $value && $2 == -* ]]; then
        _spananalyze_offer -W "$(cut -d' ' -f1 <<<"$help")"
    elif [[ -z $value && -z $command ]]; then
        _spananalyze_offer -W "$commands"
        _spananalyze_offer -f
    fi
    return 0 # with nothing on offer, bash completes file names
}

complete -o default -o filenames -F _spananalyze spananalyze
