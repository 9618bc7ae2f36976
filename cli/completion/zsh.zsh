# Completes `kubectl lizard` and `kubectl-lizard`. Load it after compinit with: source <(kubectl lizard completion zsh)

_kubectl_lizard() {
  local -a lines candidates
  local line first=2
  [[ $words[1] == *kubectl-lizard ]] || first=3
  lines=("${(@f)$(kubectl lizard __complete "${(@Q)words[first,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  for line in "${(@)lines[1,-2]}"; do
    candidates+=("${${line//:/\\:}/$'\t'/:}")
  done
  compset -P 1 '-*='
  case $lines[-1] in
    :0) _files ;;
    :6) _describe 'kubectl lizard' candidates -S '' ;;
    *) _describe 'kubectl lizard' candidates ;;
  esac
}

_kubectl_lizard_or_kubectl() {
  if [[ $words[2] == lizard && $CURRENT -gt 2 ]]; then
    _kubectl_lizard
    return
  fi
  (( $+functions[_kubectl] )) || eval "$(kubectl completion zsh)"
  _kubectl "$@"
  # Loading kubectl's own completion claims the command.
  compdef _kubectl_lizard_or_kubectl kubectl
}

compdef _kubectl_lizard kubectl-lizard
compdef _kubectl_lizard_or_kubectl kubectl
