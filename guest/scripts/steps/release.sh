# shellcheck shell=sh
# Ends a reader's leases, so that the job need not wait for it, and removes the chunks that were made for it.
rm -f "$@" "$1"@CHUNK@.*
