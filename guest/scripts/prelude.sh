# shellcheck shell=sh
# Stands before every script. Every name starts with lz_, because assigning to a variable that the sandbox exports would
# change it for the user's programs. The sandbox's own PATH may lack the usual tools.
lz_user_path=$PATH
PATH=/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/bin:$PATH

# lz_store FILE TEXT: no reader sees half of it.
lz_store() {
  echo "$2" >"$1.new" && mv -f "$1.new" "$1"
}

# lz_detach PROGRAM...: starts it so that it outlives this call.
lz_detach() {
  if lz_setsid=$(command -v setsid); then
    # The second one finds that it leads a session, and so forks. With `&` all that it runs would ignore SIGINT.
    PATH=$lz_user_path "$lz_setsid" "$lz_setsid" "$@"
  else
    PATH=$lz_user_path "$@" &
  fi </dev/null >/dev/null 2>&1
}

# lz_require PROGRAM MESSAGE: goes back to the user's PATH, and exits if the program is not on it.
lz_require() {
  PATH=$lz_user_path
  command -v -- "$1" >/dev/null && return
  printf '%s\n' "$2" >&2
  case $PATH in *\$*) printf '%s\n' 'PATH has a "$", and values in env are not expanded: write out every folder' >&2 ;; esac
  exit 127
}

# lz_exec MESSAGE PROGRAM...: becomes the user's program. That gets a session of its own, so that it can be stopped with
# its children, and its `kill 0` does not reach its runner.
lz_exec() {
  lz_setsid=$(command -v setsid)
  lz_require "$2" "$1"
  shift
  exec $lz_setsid "$@"
}

# lz_await_pipes PIPE [PIPE]: a pipe is removed once all that went through it is in its file. A daemon may keep a pipe
# open, so this waits for more than a second only while a pipe has no writer, which means that the disk is slow.
lz_await_pipes() {
  for lz_wait in 0.01 0.04 0.15 0.3 0.5; do
    if [ -p "$1" ] || [ -p "${2-}" ]; then sleep $lz_wait; fi
  done
  for lz_awaited; do
    lz_wait=0
    # shellcheck disable=SC2010 # Only ls shows a descriptor's direction beside its file.
    while [ -p "$lz_awaited" ] && [ $lz_wait -lt 300 ] && ! ls -l /proc/[0-9]*/fd/ | grep -q "^l-wx.* $lz_awaited\$"; do
      lz_wait=$((lz_wait + 1))
      sleep 0.2
    done 2>/dev/null
  done
}
