# shellcheck shell=sh
# Runs the Python program in the first argument, which installs and starts a supervisor.
lz_python=$(PATH=$PATH:/usr/local/bin:/usr/bin && command -v python3) || {
  echo "it needs python3, which this sandbox lacks: use one of Lizard's templates, such as interpreter" >&2
  exit 127
}
# What stays resident must not keep the sandbox awake.
unset @KEEPS_AWAKE@
exec "$lz_python" -I -S -X utf8 -c "$@"
