# shellcheck shell=sh
# Renews a reader's lease, if it has one.
touch -c "$1"
