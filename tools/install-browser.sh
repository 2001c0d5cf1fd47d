#!/usr/bin/env bash
# Install the browser in which the integration tests open audit.html.
set -euo pipefail

# Ubuntu's chromium is a stub for a snap, so there the same engine comes from Qt.
package=$(grep -qx 'ID=debian' /etc/os-release && echo chromium || echo python3-pyqt6.qtwebengine)
if [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
  echo "Installing $package"
  sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$package" >/dev/null
fi
