#!/bin/bash
# The image's health check: succeeds if /readyz on FOVEA_METRICS_LISTEN answers 200. That port needs
# no TLS or token, and bash spares the image an HTTP client.
set -euo pipefail

host=${FOVEA_METRICS_LISTEN%:*}
host=${host//[][]/}
case $host in 0.0.0.0 | ::) host=localhost ;; esac

exec 3<>"/dev/tcp/$host/${FOVEA_METRICS_LISTEN##*:}"
printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3
read -r _ status reason <&3
echo "$status $reason"
[[ $status == 200 ]]
