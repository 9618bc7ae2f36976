# shellcheck shell=sh
# Takes the place of a terminal's shell, runs a program there or else that shell again, and notes its exit code, which
# Lizard does not report.
lz_shell=$1 lz_dir=$2 lz_sign=$3
shift 3
if [ $# -gt 0 ]; then
  cd "${HOME:-/}" || exit
elif [ "$lz_shell" = "${lz_shell#-}" ]; then
  set -- "$lz_shell"
else
  set -- "${lz_shell#-}" -l
fi

# Ctrl-C is for the program alone.
trap : INT QUIT
printf %s "$lz_sign"
(lz_require "$1" "kubectl lizard: the sandbox has no program \"$1\"" && exec "$@")
lz_store "$lz_dir/@EXIT_CODE@" $?
