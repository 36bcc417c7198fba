# Runs the servers that Shiftline knows by kind, inside a sandbox. services.py appends the calls.
# Each function gets one service's $name, $kind, $programs, $port, $database, $user and $password, and works
# in that service's own folder.
# Nothing is synced to disk, since a server's data is only kept after it has shut down.

run=${SHIFTLINE_RUN:-$(mktemp -d)}
mkdir "$run/bin"
PATH=$run/bin:$PATH

postgres_clients() { ln -s "$programs"/{psql,createdb,dropdb,createuser,dropuser,pg_dump,pg_dumpall,pg_restore,pg_isready} "$run/bin"; }
postgres_create() {
    local options=(-D data -U postgres -A trust -E UTF8 --locale=C --no-sync --wal-segsize=1)
    # Text sorts as in PostgreSQL's own image. Before version 15, that needs the host to have the locale.
    (without_root "$programs/initdb" "${options[@]}" --locale-provider=icu --icu-locale=en-US) ||
        (without_root "$programs/initdb" "${options[@]}" --locale=en_US.UTF-8) ||
        (without_root "$programs/initdb" "${options[@]}" --locale=C.UTF-8) ||
        (without_root "$programs/initdb" "${options[@]}")
}
postgres_start() {
    without_root "$programs/postgres" -D data -p "$port" -h localhost -k "${own_tmp:+/tmp}" -c timezone=UTC \
        -c fsync=off -c synchronous_commit=off -c full_page_writes=off -c max_wal_size=256MB -c log_connections=on
}
postgres_ready() { [[ $(<data/postmaster.pid) == *$'\nready'* ]]; }
postgres_fill() {
    local server=(-h localhost -p "$port" -U postgres)
    { [ "$user" = postgres ] || "$programs/createuser" "${server[@]}" --superuser "$user"; } &&
        { [ "$database" = postgres ] || "$programs/createdb" "${server[@]}" --owner "$user" "$database"; }
}
postgres_used() { grep -q 'connection received' log; }
postgres_stop() { kill -INT "$(<pid)"; }

mysql_options=(
    --no-defaults --skip-log-bin --loose-mysqlx=OFF --performance-schema=OFF
    --innodb-redo-log-capacity=16M --innodb-log-buffer-size=8M --innodb-buffer-pool-size=64M --innodb-doublewrite=OFF
    --innodb-flush-method=nosync --innodb-flush-log-at-trx-commit=0 --innodb-use-native-aio=OFF
    --innodb-buffer-pool-load-at-startup=OFF
)
[ "$EUID" != 0 ] || mysql_options+=(--user=root)
mysql_clients() { ln -s "$programs"/{mysql,mysqladmin,mysqldump} "$run/bin"; }
mysql_create() { "$programs/mysqld" "${mysql_options[@]}" --datadir="$PWD/data" --initialize-insecure; }
mysql_start() {
    [ -z "$own_tmp" ] || ln -s "$PWD/socket" /tmp/mysql.sock
    printf '[client]\nuser="%s"\npassword="%s"\n[mysql]\n%s\n' "$user" "$password" "${database:+database=$database}" >my.cnf
    local addresses=127.0.0.1
    ! grep -qs '^0\{31\}1 ' /proc/net/if_inet6 || addresses+=,::1
    exec "$programs/mysqld" "${mysql_options[@]}" --datadir="$PWD/data" --socket="$PWD/socket" \
        --port="$port" --bind-address="$addresses"
}
mysql_ready() { [[ $(<log) == *'ready for connections'* ]]; }
mysql_sql() { "$programs/mysql" --no-defaults --protocol=socket --socket=socket --batch --skip-column-names "$@"; }
mysql_fill() {
    "$programs/mysql_tzinfo_to_sql" "$programs/../share/zoneinfo" | mysql_sql -u root mysql
    mysql_sql -u root -e "${database:+CREATE DATABASE IF NOT EXISTS \`$database\`;}
        CREATE USER IF NOT EXISTS '$user'@localhost; GRANT ALL ON *.* TO '$user'@localhost WITH GRANT OPTION;
        ALTER USER '$user'@localhost IDENTIFIED BY '$password'; ALTER USER root@localhost IDENTIFIED BY '$password'"
}
mysql_connections() { MYSQL_PWD=$password mysql_sql -u "$user" -e 'SELECT CONNECTION_ID()'; }
# After one login, MySQL also takes that user's password from a driver that does not encrypt.
mysql_greet() { [ -z "$password$SHIFTLINE_USED" ] || mysql_connections >connections; }
mysql_used() { [ "$(mysql_connections)" -gt "$(($(<connections) + 1))" ]; }
mysql_stop() { kill "$(<pid)"; }

redis_clients() { ln -s "$programs/redis-cli" "$run/bin"; }
redis_create() { mkdir data; }
redis_start() {
    exec "$programs/redis-server" --dir data --port "$port" --bind 127.0.0.1 -::1 --save '' --requirepass "$password" \
        ${user:+--user "$user" on nopass allkeys allchannels allcommands}
}
redis_ready() { [[ $(<log) == *'Ready to accept connections'* ]]; }
redis_fill() { :; }
redis_cli() { "$programs/redis-cli" -p "$port" ${password:+--no-auth-warning --pass "$password"} "$@"; }
redis_used() { ! redis_cli info stats | grep -q '^total_connections_received:1\b'; }
redis_stop() { redis_cli shutdown save; }

# Replaces this shell with a program that refuses to run as root. Under bubblewrap, no command is root.
without_root() {
    [ "$EUID" = 0 ] || exec "$@"
    local as_nobody=(unshare --map-user=65534 --map-group=65534)
    ! "${as_nobody[@]}" true 2>/dev/null || exec "${as_nobody[@]}" "$@"
    # Without user namespaces it really is another user, who must still reach programs in root's home folder.
    if ! chown -R 65534 . 2>/dev/null; then
        echo "It cannot run as root, and this sandbox has no other user. Run Shiftline as another user, or use bubblewrap."
        exit 1
    fi
    exec setpriv --reuid=65534 --regid=65534 --clear-groups --securebits +no_setuid_fixup \
        --inh-caps +dac_override --ambient-caps +dac_override "$@"
}

fail() {
    echo "The service $name $1:"
    tail -n 20 log
    exit "$failed"
}

# Starts the server on a copy of the archive $1, or on new data if there is none.
start() {
    "${kind}_clients" 2>/dev/null
    if (: >"/dev/tcp/127.0.0.1/$port") 2>/dev/null; then
        echo "Another program uses port $port. Stop it, or set services.$name.port." >log
        fail 'did not start'
    fi
    (if [ -n "$1" ]; then tar -xf "$1"; else "${kind}_create"; fi && "${kind}_start") >log 2>&1 </dev/null &
    echo $! >pid
}

await() {
    local until=$((SECONDS + 120))
    until "${kind}_ready" 2>/dev/null; do
        kill -0 "$(<pid)" 2>/dev/null && [ "$SECONDS" -lt "$until" ] || fail 'did not start'
        sleep 0.02
    done
    [ "$kind" != mysql ] || mysql_greet 2>/dev/null
}

fill() { "${kind}_fill" >>log 2>&1 || fail 'could not be prepared'; }

note_use() { ! "${kind}_used" 2>/dev/null || echo "$name" >>"$SHIFTLINE_USED"; }

# Shuts the server down, and writes its data to the archive $1. Runs of zeros are left out, so that it unpacks quickly.
save() {
    "${kind}_stop" >>log 2>&1
    wait "$(<pid)" || fail 'did not shut down cleanly'
    find data -type f -size +1024k -exec fallocate --dig-holes {} \; 2>/dev/null
    tar --sparse -cf "$1" data >>log 2>&1 || fail 'could not be saved'
}

# on FUNCTION ARGUMENT NAME KIND PROGRAMS PORT DATABASE USER PASSWORD
on() {
    local name=$3 kind=$4 programs=$5 port=$6 database=$7 user=$8 password=$9 back=$PWD
    [ -d "$run/_$name" ] || mkdir "$run/_$name"
    cd "$run/_$name" || exit "$failed"
    "$1" "$2"
    cd "$back" || exit "$failed"
}
