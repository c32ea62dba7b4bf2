#compdef warpwise
# zsh runs the completion that was written for bash.
autoload -Uz bashcompinit && bashcompinit
source "${functions_source[_warpwise]:A:h}/../../bash-completion/completions/warpwise"
_bash_complete -o default -F _warpwise
