#!/usr/bin/env bash
# Hive runs this in a screen session, and ends it with Ctrl-C.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")"
# shellcheck source=/dev/null
source h-manifest.conf

mapfile -t arguments <"$CUSTOM_CONFIG_FILENAME"
mkdir -p /run/rookery-agent "$(dirname "$CUSTOM_LOG_BASENAME")"

# Hive replaces this folder at an upgrade, so the rig's key lives elsewhere.
export ROOKERY_STATE_DIR=/var/lib/rookery-agent
export ROOKERY_TOKEN_FILE=$CUSTOM_CONFIG_FILENAME.token

# tee outlasts the signal, to take the agent's last lines.
exec > >(trap '' INT TERM && exec tee --append "$CUSTOM_LOG_BASENAME.log") 2>&1
exec bin/rookery-agent run --status-file /run/rookery-agent/status.json "${arguments[@]}"
