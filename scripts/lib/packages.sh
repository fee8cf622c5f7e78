# shellcheck shell=bash
# Installs Debian or Ubuntu packages, for the scripts beside this folder.

# install_packages NAME...: installs those that are missing, and says so.
install_packages() {
  local missing
  has_apt "make sure that you have the equivalents of: $*" || return 0
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  apt_as_root update
  apt_as_root -o DPkg::Lock::Timeout=120 install --yes --no-install-recommends "${missing[@]}"
}

# install_offered_packages NAME...: the same, but leaves out those that this system does not offer.
install_offered_packages() {
  local name missing offered=()
  has_apt "if you can, also install the equivalents of: $*" || return 0
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  # Only where apt knows no package yet, so that one that is never offered does not ask for root.
  [[ -n $(apt-cache madison apt) ]] || apt_as_root update
  for name in "${missing[@]}"; do
    if [[ -n $(apt-cache madison "$name") ]]; then
      offered+=("$name")
    else
      echo "This system offers no $name." >&2
    fi
  done
  ((${#offered[@]} == 0)) || install_packages "${offered[@]}"
}

# has_apt ADVICE: gives the advice where there is none.
has_apt() {
  command -v apt-get >/dev/null && return
  echo "This is not Debian or Ubuntu: $1" >&2
  return 1
}

missing_packages() {
  local name
  for name in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$name" 2>/dev/null) =~ (^|$'\n')installed ]] || echo "$name"
  done
}

# Standard output is the caller's, for results.
apt_as_root() {
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >/dev/null
}
