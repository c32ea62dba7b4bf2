# Completes warpwise's commands, options and lessons, which it learns from the program itself.
# shellcheck shell=bash
_warpwise() {
    local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} typed=${COMP_WORDS[COMP_CWORD]} words=
    if [[ $typed == -* ]]; then
        words=$("$program" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*' | sort -u)
    elif ((COMP_CWORD == 1)); then
        words=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p' | sort -u)
    elif [[ $command =~ ^(run|build|record|exercise|check|hint|solution)$ ]]; then
        words=$("$program" list 2>/dev/null | sed -nE 's/^[^ ]* +([a-z0-9-]+) +[a-z]+ +[0-9]+ min.*/\1/p')
    elif [[ $command == train ]] && ((COMP_CWORD == 2)); then
        words="mlp cnn gru encoder gpt"
    fi
    # With no word to offer, the shell offers files.
    COMPREPLY=()
    local word
    for word in $words; do
        [[ $word != "$typed"* ]] || COMPREPLY+=("$word")
    done
}
complete -o default -F _warpwise warpwise
