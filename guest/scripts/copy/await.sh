# shellcheck shell=sh
# Written by `kubectl lizard run`. It waits for the files of --file, for as long as the plugin is copying them.
until rm @COPIED_PATH@ 2>/dev/null; do
  if [ -z "$(find /var/tmp -maxdepth 1 -name 'kubectl-lizard-*' -mmin -5)" ]; then
    echo "kubectl lizard: the files of --file did not come, and only \`run\` can send them: run it again" >&2
    exit 1
  fi
  sleep 0.2
done
