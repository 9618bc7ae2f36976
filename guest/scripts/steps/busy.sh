# shellcheck shell=sh
# Says whether a process still runs that a caller has started, detached or not. Lizard's own list has only commands whose
# call is still open, and no other sign tells a caller's process from one of the template's daemons.
for lz_process in /proc/[0-9]*; do
  tr '\0' '\n' <"$lz_process/environ" | grep -q '^@KEEPS_AWAKE@=.' || continue
  # The kernel behind run_code never exits, and works only during a call.
  tr '\0' '\n' <"$lz_process/cmdline" | grep -qx -e ipykernel -e ipykernel_launcher && continue
  echo busy
  exit 0
done 2>/dev/null
exit 0
