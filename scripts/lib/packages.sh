# shellcheck shell=bash
# Installs Debian or Ubuntu packages, for the scripts beside this folder.

# install_packages NAME...: installs those that are missing, and says so.
install_packages() {
  local name missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu: make sure that you have the equivalents of: $*" >&2
    return 0
  fi
  for name in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$name" 2>/dev/null) =~ (^|$'\n')installed ]] || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  # Standard output is the caller's, for results.
  "${as_root[@]}" apt-get -qq update >/dev/null
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=120 install --yes --no-install-recommends "${missing[@]}" >/dev/null
}
