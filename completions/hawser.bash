# Completion for hawser. Commands and options are read from its own help, so they are always those
# of the installed program.
# shellcheck shell=bash

# Prints each option of a command, as "-F FILE" or "--json".
_hawser_options() {
    "$1" "$2" --help 2>/dev/null | awk -F '  +' '/^  -/ {
        for (i = 2; i <= NF && $i ~ /^-[^ ]+( --[^ ]+)?( [^ ]+)?$/; i++) {
            count = split($i, words, /,? /)
            argument = words[count] ~ /^-/ ? "" : " " words[count]
            for (j = 1; j <= count && words[j] ~ /^-/; j++)
                print words[j] argument
        }
    }'
}

# Prints the names in an ssh_config and the files that it includes, without the patterns.
_hawser_hosts() {
    local keyword rest names name file
    [[ -f $1 && -r $1 ]] && ((${2:-0} < 8)) || return 0
    while IFS=$' \t=\r' read -r keyword rest || [[ $keyword ]]; do
        IFS=$' \t\r"' read -ra names <<<"${rest%%#*}"
        for name in "${names[@]}"; do
            case ${keyword,,} in
            host) [[ $name == *[*?!]* || -z $name ]] || printf '%s\n' "$name" ;;
            include)
                name=${name/#\~/$HOME}
                [[ $name == /* ]] || name=$HOME/.ssh/$name
                while IFS= read -r file; do
                    _hawser_hosts "$file" $((${2:-0} + 1))
                done < <(compgen -G "$name") ;;
            esac
        done
    done <"$1"
}

# Offers the lines of input that begin with $1, each between $2 and $3. (compgen -W would run them.)
_hawser_offer() {
    local line
    while IFS= read -r line; do
        [[ $line != "$1"* ]] || COMPREPLY+=("${2:-}$line${3:-}")
    done
}

_hawser_files() {
    compopt -o filenames 2>/dev/null
    _hawser_offer '' < <(compgen -f -- "$1")
}

# usage: _hawser_remote_files DEST:PREFIX PROGRAM ls [OPTION...]
_hawser_remote_files() {
    local typed=$1 name path list=("${@:2}" -qd0 -o BatchMode=yes --wait 3 --timeout 3 --)
    local -A folders=()
    printf -v path %q "${typed#*:}"
    path=${path#\'\'}
    typed=${typed%%:*}:${path/#\\\~/\~}'*'
    while IFS= read -r -d '' name; do
        folders[${name%/}/]=yes
    done < <("${list[@]}" "$typed/" 2>/dev/null)
    while IFS= read -r -d '' name; do
        printf -v path %q "$name"
        if [[ ${folders[$name/]:-} ]]; then COMPREPLY+=("$path/"); else COMPREPLY+=("$path "); fi
    done < <("${list[@]}" "$typed" 2>/dev/null)
    compopt -o nospace 2>/dev/null
}

_hawser() {
    local program=${1/#\~/$HOME} current=$2 command=${COMP_WORDS[1]} config=~/.ssh/config
    local option argument takes='' word operands=0 user='' words login=()
    local -A arguments=()
    COMPREPLY=()

    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        _hawser_offer "$current" < <("$program" --help | awk '/^Commands:/, /^$/ {
            if (/^  /) print $1 }')
        return 0
    fi

    while read -r option argument; do
        arguments[$option]=$argument
    done < <(_hawser_options "$program" "$command")
    # COMP_WORDS is also split at = : and @. The dot keeps an empty last word.
    # shellcheck disable=SC2162 # backslashes join words
    read -a words <<<"${COMP_LINE:0:COMP_POINT}."
    local whole=${words[-1]%.}
    for word in "${words[@]:2:${#words[@]}-3}"; do
        if [[ $takes ]]; then
            word=${word/#\~/$HOME}
            [[ $option != -F ]] || config=$word
            [[ $option != -[FoiJlP] ]] || login+=("$option" "$word")
            takes=
        elif [[ $word == -?* ]] && ((operands == 0)); then
            option=$word takes=${arguments[$word]:-}
        else
            operands=$((operands + 1))
        fi
    done
    [[ $whole != --*=* ]] || takes=${arguments[${whole%%=*}]:-}
    [[ $current != *@* ]] || user=${current%@*}@ current=${current##*@}

    if [[ $takes == FILE ]]; then
        _hawser_files "$2"
    elif [[ $takes == HOPS || $takes == LIST ]]; then
        _hawser_offer "$current" "$user" < <(_hawser_hosts "$config")
    elif [[ $takes ]]; then
        return 0
    elif [[ $current == -* ]] && ((operands == 0)); then
        _hawser_offer "$current" < <(printf '%s\n' "${!arguments[@]}" | sort)
    elif [[ -v arguments[-P] && $whole =~ ^[^/:]+: ]]; then
        _hawser_remote_files "$whole" "$program" ls "${login[@]}"
    elif [[ -v arguments[-P] ]]; then
        _hawser_offer "$current" "$user" : < <(_hawser_hosts "$config")
        ((${#COMPREPLY[@]} == 0)) || compopt -o nospace 2>/dev/null
        [[ $command != cp ]] || _hawser_files "$2"
    elif ((operands == 0)); then
        _hawser_offer "$current" "$user" < <(_hawser_hosts "$config")
    fi
    return 0
}

complete -F _hawser hawser
