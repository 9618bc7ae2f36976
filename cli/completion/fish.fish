# Completes `kubectl lizard` and `kubectl-lizard`. Load it with: kubectl lizard completion fish | source

function __kubectl_lizard --argument-names first
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l lines (kubectl lizard __complete $words[$first..] "$word" 2>/dev/null)
    set -l flag (string match -r -- '^-[^=]*=' "$word")
    if test "$lines[-1]" = :0
        __fish_complete_path "$word"
        return
    end
    for line in (string match -v -- ':*' $lines)
        printf '%s%s\n' "$flag" $line
    end
end

function __kubectl_is_lizard
    set -l words (commandline -opc)
    test "$words[2]" = lizard
end

# Fish loads kubectl's own completion at its first use, and that erases whatever was added before.
complete -C 'kubectl --hel' >/dev/null 2>&1
complete -c kubectl-lizard -f -a '(__kubectl_lizard 2)'
complete -c kubectl -n __kubectl_is_lizard -f -a '(__kubectl_lizard 3)'
