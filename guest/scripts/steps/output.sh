# shellcheck shell=sh
# Prints the last 64 KiB of a step's output in hex, which carries any byte through JSON and needs no room on the disk.
dir=$1 step=$2
PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH
{
  cat "$dir/$step.log.old"
  tail -c 65536 "$dir/$step.log"
  [ -e "$dir/work" ] || echo "lizard-operator: something removed $dir, and with it the step's output and exit code"
} 2>/dev/null | tail -c 65536 | od -A n -v -t x1
