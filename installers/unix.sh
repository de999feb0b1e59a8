#!/bin/sh
# Installs Paintreg for this user, on Linux or macOS. Its files are packed behind this script.
set -eu

if [ "$(uname)" = Linux ] && [ ! -t 1 ] && [ -n "${DISPLAY:-}${WAYLAND_DISPLAY:-}" ] && [ "${1:-}" != --here ]; then
  for terminal in "gnome-terminal --" "ptyxis --" "konsole -e" "xfce4-terminal -x" "x-terminal-emulator -e" "xterm -e"; do
    # shellcheck disable=SC2086
    if command -v "${terminal% *}" >/dev/null; then exec $terminal sh "$0" --here; fi
  done
fi

ended() {
  [ "$1" = 0 ] || printf '\nPaintreg was not installed. Check the network and the free space, and run this again.\n'
  if [ -t 0 ] && [ -t 1 ]; then printf 'Press Enter to close.'; read -r _; fi
}
trap 'ended $?' EXIT

if [ "$(uname -sm)" != "@MACHINE@" ]; then
  echo "This installer is for @MACHINE@, and this computer is $(uname -sm)."
  exit 1
elif [ "$(uname)" = Darwin ]; then
  [ "$(sw_vers -productVersion | cut -d. -f1)" -ge 14 ] || { echo "Paintreg needs macOS 14 or later."; exit 1; }
  root=$HOME/Library/Paintreg
else
  glibc=$(getconf GNU_LIBC_VERSION | cut -d. -f2)
  [ "${glibc:-0}" -ge 34 ] || { echo "Paintreg needs glibc 2.34 or later, as in Ubuntu 22.04."; exit 1; }
  root=${XDG_DATA_HOME:-$HOME/.local/share}/paintreg
fi
here=$root/@BUILD@

echo "Installing Paintreg in $root. It downloads about 700 MB, which takes a few minutes."
if [ ! -e "$here/has-python" ]; then rm -rf "$here"; fi
mkdir -p "$root/downloads"
tail -n +@LINES@ "$0" | tar -xzf - --no-same-owner -C "$root/downloads"
if [ ! -e "$here/has-python" ]; then
  HOME=$root/downloads XDG_CACHE_HOME=$root/downloads "$root/downloads/setup/micromamba" create --yes --no-rc --always-copy \
    --root-prefix "$root/downloads" --prefix "$here" --file "$root/downloads/setup/conda.txt" </dev/null
  touch "$here/has-python"
fi
"$here/bin/python" -I "$root/downloads/setup/finish.py"
exit 0
