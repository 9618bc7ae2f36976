#!/bin/sh
# A credential plugin that notes each run in ~/logins, with any input that it could read.
# Usage: credential-plugin.sh STATUS | --file FILE_WITH_STATUS | --fail. The variable STATUS stands in for no argument.
set -eu

input=
read -r input || true
printf '%s\n' "$KUBERNETES_EXEC_INFO$input" >>"$HOME/logins"

case ${1:-} in
  --fail)
    echo "Your session has expired." >&2
    exit 1
    ;;
  --file) read -r status <"$2" ;;
  *) status=${1:-$STATUS} ;;
esac

version=${KUBERNETES_EXEC_INFO#*'"apiVersion":"'}
printf '{"apiVersion": "%s", "kind": "ExecCredential", "status": %s}\n' "${version%%'"'*}" "$status"
