#!/bin/sh
# Creates the cluster if there is none, and loads the SQL files into it. initbox runs this as the server's user.
set -eu
[ ! -e "$PGDATA/PG_VERSION" ] || exit 0
: "${POSTGRES_PASSWORD:?set it, or POSTGRES_PASSWORD_FILE}"
if [ "$(printf %s "$POSTGRES_PASSWORD" | wc -l)" -ne 0 ]; then
	echo "POSTGRES_PASSWORD has several lines, and initdb would keep only the first" >&2
	exit 1
fi

# The cluster gets its name only when it is whole, so a first run that was cut short begins again.
unfinished=$PGDATA.unfinished
rm -rf "$unfinished"
printf '%s\n' "$POSTGRES_PASSWORD" |
	initdb --pgdata "$unfinished" --username postgres --pwfile /dev/stdin --encoding UTF8 --auth-local trust --auth-host scram-sha-256
echo "unix_socket_directories = '/tmp'" >>"$unfinished/postgresql.conf"

pg_ctl --pgdata "$unfinished" --options "-c listen_addresses=" start
for file in /docker-entrypoint-initdb.d/*.sql; do
	[ ! -e "$file" ] || psql --no-psqlrc --set ON_ERROR_STOP=1 --file "$file"
done
pg_ctl --pgdata "$unfinished" stop

echo "listen_addresses = '*'" >>"$unfinished/postgresql.conf"
echo "host all all all scram-sha-256" >>"$unfinished/pg_hba.conf"
mv -T "$unfinished" "$PGDATA"
