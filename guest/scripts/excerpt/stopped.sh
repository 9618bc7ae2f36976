# shellcheck shell=sh
# Follows stop.sh, whose last signal fails if the one before it was enough.
exit 0
