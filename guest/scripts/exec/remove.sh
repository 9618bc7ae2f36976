# shellcheck shell=sh
# Removes a scratch folder. It is renamed first, so that what still writes to it, or removes it too, cannot find it.
mv "$1" "$1.gone" 2>/dev/null
rm -rf "$1.gone" 2>/dev/null || rm -rf "$1.gone"
[ ! -e "$1" ] || rm -rf "$1"
