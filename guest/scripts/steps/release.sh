# shellcheck shell=sh
# Lets a job end that hold.sh holds, and prints `cut` if its log has ever been cut.
lz_stem=$1/@COMMAND_STEP@
[ ! -e "$lz_stem@LOG@@OLD@" ] || echo cut
rm -f "$lz_stem@HELD@"
