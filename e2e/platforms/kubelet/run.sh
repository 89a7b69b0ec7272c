#!/bin/sh
# Runs in the guest: waits until each pod has shown what it is there for, and prints the evidence.
get() { timeout 60 wget -q -O - "http://127.0.0.1:$1"; }
log_of() { cat "/out/$1" /var/log/pods/default_"$1"-lab_*/*/*.log; }
# The liveness probes that did not succeed. Their output stands on the line after kubelet's own.
probes_of() { sed -n '/output=<$/{N;s/\n//;}; /Probe \(failed\|errored\)/p' /var/log/kubelet.log | grep "Liveness.*/$1-lab"; }

said() { log_of "$1" | grep -q "$2"; }
# probes_errored wants more errors than the failureThreshold of pods_test.go.
probes_errored() { [ "$(probes_of "$1" | grep -c 'Probe errored')" -ge 3 ]; }
exports() { get "$1/metrics" | grep -q "$2"; }

# status_has POD PATTERN keeps the status that it saw, since kubelet's next one may lack the last state.
status_has() {
	get 10255/pods | tee "/tmp/status-$1" | sed 's/{"metadata"/\n/g' | grep "^:{\"name\":\"$1-lab\"" | grep "$2" >/dev/null
}
restarted() { status_has "$1" '"lastState":{"terminated".*"restartCount":[1-9]'; }
ended() { status_has "$1" '"state":{"terminated"'; }

# only_these_run POD... takes the pods in sorted order. A retired pod's processes live on for a while.
only_these_run() {
	[ "$(cat /proc/[0-9]*/environ | tr '\0' '\n' | sed -n 's/^POD=//p' | sort -u | xargs)" = "$*" ]
}

# kubelet links a container's log, whose name holds its id, only after the container has started.
log_link() { ls /var/log/containers/"$1"-lab_*.log; }
has_log_link() { log_link "$1" >/dev/null; }

# exec_in POD stands in for "kubectl exec", which needs an API server. The command is on standard input.
exec_in() {
	id=$(basename "$(log_link "$1")" .log)
	xargs ctr -n k8s.io task exec --exec-id runbook "${id##*-}"
}

# checked PORT holds once its calls have seen five checks, which is more than a restart takes.
checked() {
	get "$1/metrics" | grep ^initbox_check_timestamp_seconds >>"/tmp/checks-$1"
	[ "$(sort -u "/tmp/checks-$1" | wc -l)" -ge 5 ]
}

deadline=$(($(date +%s) + 1200))
await() {
	until "$@" 2>/dev/null; do
		[ "$(date +%s)" -lt "$deadline" ] || { echo "$*" >>/tmp/missed; return; }
		sleep 2
	done
	echo "after $(cut -d. -f1 /proc/uptime) s: $*"
}

# retire POD [PORT] keeps a pod's evidence, and removes it to leave the processors to the others.
retire() {
	{
		printf '\n== status of %s\n' "$1" && { cat "/tmp/status-$1" || get 10255/pods; }
		printf '\n== %s\n' "$1" && log_of "$1"
		printf '\n== probes of %s\n' "$1" && probes_of "$1"
		[ -z "$2" ] || { printf '\n== metrics of %s\n' "$1" && get "$2/metrics"; }
	} >>/tmp/evidence 2>/dev/null
	rm "/lab/pods/$1.json"
}

# A git server that accepts, and never answers.
nc -ll -p 2222 -e sleep 100000 &

echo "== events"
await said unwatched full
await said served full
nc -ll -p 9110 -e true &
await restarted crowded
retire crowded
await said rendering full
await checked 9101
retire rendering 9101
await said neighbour full
await checked 9102
retire neighbour 9102
await said sidecar finished
await said sidecar response:200
await status_has sidecar '"name":"my-plugin","state".*"started":true'
retire sidecar
await exports 18101 '^initbox_orphans_reaped_total 1$'
await said policy serving
retire policy 18101
await said operator unblocked
retire operator
await restarted argocd
retire argocd
await said kargo leaked
await said kargo 'still failing after 4'
await exports 9104 '^initbox_leftover_tasks 14$'
retire kargo 9104
await restarted served
retire served
await probes_errored unwatched
retire unwatched
# inspect advises on the three worst containers only, so the runbook waits until the other leaks have gone.
await only_these_run busy inspect leaky
await exports 9100 '^initbox_zombies{.*pod="leaky-lab".* 70$'
await has_log_link inspect
{ printf '\n== first step\n' && exec_in inspect </lab/first-step; } >>/tmp/evidence 2>&1
retire inspect 9100
mv /lab/runbook/* /lab/pods/
await ended debug
retire debug
await ended critical
retire critical
retire leaky
# These two leaks keep pace with their checks. They come last, since inspect would rank them first.
mkfifo -m 666 /out/probed
nc -ll -p 9111 -e sh -c 'read -r _; until grep -q full /out/watched; do sleep 1; done; printf "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n"' &
mv /lab/later/* /lab/pods/
await restarted watched
retire watched
await restarted slow
retire slow
retire busy

echo "== missed" && cat /tmp/missed 2>/dev/null && tail -n 40 /var/log/kubelet.log
echo "== evidence" && cat /tmp/evidence
echo "== end"
