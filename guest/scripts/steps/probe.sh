# shellcheck shell=sh
# Stands before inspect.sh. A readiness probe that judges an answer as the kubelet does, whichever client the sandbox has.

# lz_fetch URL: prints the status line and the headers of the answer. A body that never ends does no harm.
lz_fetch() {
  if command -v curl >/dev/null; then
    curl -q --silent --insecure --globoff --max-time 2 --dump-header - --output /dev/null "$1"
  elif command -v python3 >/dev/null; then
    timeout 4 python3 -I -c '
import http.client, sys, urllib.parse
url = urllib.parse.urlsplit(sys.argv[1])
if url.scheme == "https":
    import ssl
    server = http.client.HTTPSConnection(url.netloc, timeout=2, context=ssl._create_unverified_context())
else:
    server = http.client.HTTPConnection(url.netloc, timeout=2)
server.request("GET", url._replace(scheme="", netloc="", fragment="").geturl() or "/", headers={"Accept": "*/*"})
answer = server.getresponse()
print("HTTP/1.1", answer.status)
print("Location:", answer.getheader("Location", ""))' "$1"
  else
    # Busybox's cannot be kept from following a redirect, but it prints the first answer first.
    timeout 2 wget -S -O /dev/null "$1" 2>&1
  fi
}

# Reads what lz_fetch printed, and prints the status and the Location of the first answer that is not provisional.
lz_first_answer() {
  lz_status='' lz_location=''
  while read -r lz_name lz_value _; do
    case $lz_name in
      HTTP/*) case $lz_status in '' | 1??) lz_status=$lz_value ;; *) break ;; esac ;;
      [Ll]ocation: | LOCATION:) lz_location=${lz_location:-$lz_value} ;;
    esac
  done
  echo "$lz_status $lz_location"
}

# lz_get HOST PORT PATH: a redirect to the same host is followed, and one to any other counts as success.
lz_get() {
  lz_url=http://$1:$2$3
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    IFS=. read -r lz_now _ </proc/uptime
    [ "$lz_now" -le "$lz_deadline" ] || return 1
    lz_answer=$(lz_fetch "$lz_url" | tr -d '\r' | lz_first_answer)
    case $lz_answer in
      30[12378]\ ?*) lz_location=${lz_answer#* } ;;
      [23]??\ *) return 0 ;;
      *) return 1 ;;
    esac
    lz_scheme=${lz_url%%:*} lz_page=${lz_url%%\?*} lz_authority=${lz_url#*://}
    case $lz_location in
      //*) lz_url=$lz_scheme:$lz_location ;;
      /*) lz_url=$lz_scheme://${lz_authority%%/*}$lz_location ;;
      \?*) lz_url=$lz_page$lz_location ;;
      http://* | https://*) lz_url=$lz_location ;;
      *) lz_url=${lz_page%/*}/$lz_location ;;
    esac
    case ${lz_url#*://} in "$1" | "$1"[:/]*) ;; *) return 0 ;; esac
  done
  return 1
}

# lz_probe PORT [PATH]
lz_probe() (
  lz_listener=":$(printf %04X "$1") [0-9A-F]*:0000 0A "
  if [ -z "$2" ]; then
    cat /proc/net/tcp /proc/net/tcp6 | grep -q "$lz_listener"
    exit
  fi
  unset http_proxy HTTP_PROXY https_proxy HTTPS_PROXY all_proxy ALL_PROXY
  # The call that this is part of has 15 seconds.
  IFS=. read -r lz_now _ </proc/uptime
  lz_deadline=$((lz_now + 6))
  # A server may be bound to the sandbox's own address alone. The kernel prints that in hex, last byte first.
  lz_bound=$(sed -n "s/.* \(..\)\(..\)\(..\)\(..\)$lz_listener.*/0x\4 0x\3 0x\2 0x\1/p" /proc/net/tcp | head -n 1)
  case $lz_bound in '' | '0x00 0x00 0x00 0x00') lz_bound='127 0 0 1' ;; esac
  # shellcheck disable=SC2086 # To be split into its four bytes.
  lz_get "$(printf %d.%d.%d.%d $lz_bound)" "$1" "$2" || lz_get '[::1]' "$1" "$2"
) >/dev/null 2>&1
