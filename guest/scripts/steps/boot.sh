# shellcheck shell=sh
# shellcheck disable=SC2034 # The script that follows uses lz_boot.
# Stands before the scripts that have to tell this boot from earlier ones.

# lz_find_boot FOLDER: sets lz_boot, with which the names of this boot's files there begin.
#
# A container shares its kernel's boot id with the host, so the start time of process 1 counts too. Only built-in
# commands are used: a program that failed once would make this look like another boot.
lz_find_boot() {
  read -r lz_boot_id </proc/sys/kernel/random/boot_id && read -r lz_init </proc/1/stat || exit 1
  # shellcheck disable=SC2086 # To be split into its fields.
  set -- "$1" ${lz_init##*") "}
  lz_boot=$1/$lz_boot_id-${21}
}
