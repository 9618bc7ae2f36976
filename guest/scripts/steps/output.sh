# shellcheck shell=sh
# Prints the last 64 KiB of a step's output in hex, which carries any byte through JSON and needs no room on the disk.
lz_dir=$1 lz_step=$2
{
  cat "$lz_dir/$lz_step@LOG@@OLD@"
  tail -c @LONGEST_OUTPUT@ "$lz_dir/$lz_step@LOG@"
  [ -e "$lz_dir/@WORK@" ] || echo "lizard-operator: something removed $lz_dir, and with it the step's output and exit code"
} 2>/dev/null | tail -c @LONGEST_OUTPUT@ | od -A n -v -t x1
