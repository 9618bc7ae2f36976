# shellcheck shell=bash
# Completes `kubectl lizard` and `kubectl-lizard`. Load it with: source <(kubectl lizard completion bash)

# __kubectl_lizard COUNT: the arguments begin after that many words.
__kubectl_lizard() {
  local line=${COMP_LINE:0:COMP_POINT} words answer candidate prefix=''
  # COMP_WORDS is also split at colons and equals signs.
  read -ra words <<<"$line"
  [[ $line != *[[:space:]] ]] || words+=('')
  local word=${words[${#words[@]} - 1]}
  answer=$(kubectl lizard __complete "${words[@]:$1}" 2>/dev/null)
  [[ $word != *:* ]] || prefix=${word%:*}:
  COMPREPLY=()
  while IFS=$'\t' read -r candidate _; do
    case $candidate in
      :0) compopt -o default 2>/dev/null ;;
      :6) compopt -o nospace 2>/dev/null ;;
      :* | '') ;;
      *) COMPREPLY+=("${candidate#"$prefix"}") ;;
    esac
  done <<<"$answer"
}

__kubectl_lizard_alone() {
  __kubectl_lizard 1
}

__kubectl_lizard_or_kubectl() {
  if [[ ${COMP_WORDS[1]} == lizard && $COMP_CWORD -gt 1 ]]; then
    compopt +o default +o nospace 2>/dev/null
    __kubectl_lizard 2
    return
  fi
  if ! declare -F __start_kubectl >/dev/null; then
    eval "$(kubectl completion bash)"
    complete -o default -F __kubectl_lizard_or_kubectl kubectl
  fi
  __start_kubectl "$@"
}

complete -F __kubectl_lizard_alone kubectl-lizard
complete -o default -F __kubectl_lizard_or_kubectl kubectl
