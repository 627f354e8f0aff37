#!/usr/bin/env bash
# Hive sources this before each start. It turns the flight sheet into the agent's arguments, one to
# a line, and puts the token in a file beside them. The subshell keeps Hive's own shell as it was.
(
    umask 077
    set -f
    printf '%s\n' "${CUSTOM_PASS-}" >"$CUSTOM_CONFIG_FILENAME.token"
    addresses=${CUSTOM_URL-}
    {
        for address in ${addresses//[,;$'\r']/ }; do
            echo "--controller=tcp://${address#*://}"
        done
        name=${CUSTOM_TEMPLATE:-${WORKER_NAME-}}
        [[ -z $name ]] || printf '%s\n' "--name=$name"
        xargs --no-run-if-empty printf '%s\n' <<<"${CUSTOM_USER_CONFIG//$'\r'/}"
    } >"$CUSTOM_CONFIG_FILENAME"
)
