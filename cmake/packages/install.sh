#!/usr/bin/env bash
# Installs Debian packages, as root, and leaves none of their daemons running or enabled.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive
policy=/usr/sbin/policy-rc.d

boot_links() { find /etc/systemd/system /etc/rc?.d -type l \( -path '*.wants/*' -o -name 'S[0-9]*' \) 2>/dev/null | sort || true; }

restore() {
  rm -f "$policy"
  if [[ -e $policy.before-migrate ]]; then mv "$policy.before-migrate" "$policy"; fi
  # Only the links that this install added: a daemon that was enabled before stays so.
  comm -13 <(echo "$before") <(boot_links) | xargs -r rm -f
}

before=$(boot_links)
if [[ -e $policy && ! -e $policy.before-migrate ]]; then mv "$policy" "$policy.before-migrate"; fi
trap restore EXIT
printf '#!/bin/sh\nexit 101\n' >"$policy"
chmod +x "$policy"

apt-get update -qq
apt-get install -y -qq --no-install-recommends --no-upgrade "$@" >/dev/null
