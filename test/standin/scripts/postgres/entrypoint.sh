#!/bin/sh
# Seeds an empty volume with the database made at build time, sets the password, and starts the server.
set -eu
: "${PGDATA:?}" "${POSTGRES_PASSWORD:?}"

if [ ! -d "$PGDATA" ]; then
  # Renamed only when whole, so a pod that dies here starts again cleanly.
  busybox rm -rf "$PGDATA.new"
  busybox cp -R /usr/share/postgresql/seed "$PGDATA.new"
  busybox mv "$PGDATA.new" "$PGDATA"
fi
# Kubernetes opens a volume to its fsGroup at every mount, which PostgreSQL refuses.
busybox chmod 0700 "$PGDATA"

quoted=$(printf %s "$POSTGRES_PASSWORD" | busybox sed "s/'/''/g")
echo "ALTER ROLE courier PASSWORD '$quoted'" |
  postgres --single -j -c exit_on_error=on -c log_min_error_statement=panic postgres >/dev/null
exec postgres
