#!/bin/sh
# Stands in for the one binary of Argo CD or Kargo. Like theirs, it picks its role by its name.
exec >>"/out/$POD" 2>&1
cd /tmp || exit

count() { pidof "$1" | wc -w; }
await_reaping() { while grep -qs '^State:.Z' /proc/[0-9]*/status; do sleep 0.2; done; }
idle() { while :; do sleep 100000 & wait; done; }

# Runs the plugin of the recipe, and only then opens its socket.
serve_plugin() {
	field() { sed -n "s/^ *$1: \[\(.*\)\]/\1/p" /home/argocd/cmp-server/config/plugin.yaml | tr -d ,; }
	eval "$(field command) $(field args)" | sed 's/^/manifests: /'
	(true &)
	echo "PID 1 is $(cat /proc/1/comm), with $(count sleep) leftovers"
	await_reaping
	/var/run/argocd/initbox health --max-zombies 0
	echo finished
	exec actor "listen /home/argocd/cmp-server/plugins/my-plugin.sock" sleep
}

# Answers the liveness probe, and logs each request.
serve_probe() {
	echo ok >healthz
	exec httpd -f -vv -p 127.0.0.1:8084
}

leak() {
	# This takes longer than the default of --grace.
	trap 'sleep 7; echo stopped gracefully; exit' TERM
	echo "started as uid $(id -u), under $(/proc/1/exe --version)"
	touch /usr/bin/tini /file

	# Each leaves an ssh that dies, which any init reaps.
	for _ in 1 2 3; do git clone ssh://git@127.0.0.1:1/repo.git; done
	await_reaping
	initbox health --min-age 0 --max-zombies 0 --max-pids off

	# At its time limit a server kills git alone. Each leaves an ssh that waits for ever, which tini keeps.
	for n in $(seq 14); do
		git ls-remote ssh://git@127.0.0.1:2222/repo.git &
		until [ "$(count ssh)" -ge "$n" ]; do sleep 0.2; done
		kill -KILL $!
		wait $! 2>/dev/null
	done
	echo leaked
	idle
}

# Waits, as repo-server does, for a pipe that the ssh of a killed git still holds.
hang_one_fetch() {
	output=$(
		git ls-remote ssh://git@127.0.0.1:2222/repo.git 2>&1 &
		until [ "$(count ssh)" -ge 1 ]; do sleep 0.2; done
		kill -KILL $!
	)
	echo "unblocked with [$output], under $(/proc/1/exe --version)"
	idle
}

# Leaves an orphan, and tells who its own parent is.
serve_nothing() {
	(true &)
	echo "serving under $(readlink "/proc/$PPID/exe"), with [$*]"
	idle
}

case ${0##*/}:$POD in
*:policy) serve_nothing "$@" ;;
*:operator) hang_one_fetch ;;
argocd-cmp-server:*) serve_plugin ;;
*:sidecar) serve_probe ;;
*) leak ;;
esac
