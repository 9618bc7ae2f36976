# shellcheck shell=sh
# shellcheck disable=SC2034 # lz_rest takes the rest of a line.
# Waits a while for a command to end, and prints one line: its state, its process id, and for each stream the size, whether
# all could be written, and the beginning and the end as base64. It changes nothing, so it is safe to repeat.
lz_dir=$1 lz_hundredths=$2 lz_head=$3 lz_tail=$4

lz_read_clock() {
  read -r lz_now lz_rest </proc/uptime
  lz_now=$((${lz_now%.*} * 100 + 1${lz_now#*.} - 100))
}

lz_read_clock
lz_until=$((lz_now + lz_hundredths)) lz_rounds=0
while :; do
  # The runner is looked at first, since it stores the exit code just before it ends.
  lz_state=lost
  read -r lz_pid <"$lz_dir/@RUNNER_PID@" && kill -0 "$lz_pid" && lz_state=running
  [ ! -e "$lz_dir/@EXIT_CODE@" ] || read -r lz_state <"$lz_dir/@EXIT_CODE@"
  lz_read_clock
  [ "$lz_state" = running ] && [ $lz_now -lt $lz_until ] || break
  lz_rounds=$((lz_rounds + 1))
  if [ $lz_rounds -lt 20 ]; then sleep 0.02; else sleep 0.2; fi
done 2>/dev/null

lz_pid=0
read -r lz_pid 2>/dev/null <"$lz_dir/@COMMAND_PID@"
printf %s,%s "$lz_state" "$lz_pid"
for lz_file in "$lz_dir/@STDOUT@" "$lz_dir/@STDERR@"; do
  lz_size=$(stat -c %s "$lz_file") || lz_size=0
  if [ -e "$lz_file@LOST@" ]; then printf ,%s,lost, "$lz_size"; else printf ,%s,whole, "$lz_size"; fi
  if [ "$lz_size" -gt $((lz_head + lz_tail)) ]; then
    head -c "$lz_head" "$lz_file" | base64 | tr -d '\n'
    printf ,
    tail -c +$((lz_size - lz_tail + 1)) "$lz_file" | head -c "$lz_tail" | base64 | tr -d '\n'
  else
    [ "$lz_size" -eq 0 ] || head -c "$lz_size" "$lz_file" | base64 | tr -d '\n'
    printf ,
  fi
done 2>/dev/null
echo
