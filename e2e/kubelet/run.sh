#!/bin/sh
# Runs in the guest: waits until each pod has shown what it is there for, and prints the evidence.
logs() { cat /var/log/pods/default_"$1"-lab_*/"$2"/"$3".log 2>/dev/null; }
restarted() { logs "$1" app '[1-9]' | grep -q .; }
probes_errored() { [ "$(grep 'Probe errored' /var/log/kubelet.log | grep -c "/$1-lab")" -ge 5 ]; }

settled() {
	# Only the last dead container's log is kept, so take the first one's while it is there.
	[ -f /tmp/slow.log ] || { restarted slow && logs slow app 0 >/tmp/slow.log; }
	[ -f /tmp/slow.log ] && restarted watched && probes_errored unwatched && logs sidecar my-plugin 0 | grep -q finished
}

for _ in $(seq 200); do
	settled && break
	sleep 3
done
sleep 5 # For kubelet to publish the last change.

echo "== pods"
wget -q -O - http://127.0.0.1:10255/pods
echo "== slow" && cat /tmp/slow.log
echo "== busy" && logs busy app 0
echo "== sidecar" && logs sidecar my-plugin 0
echo "== kubelet" && grep -E 'Probe (failed|errored)' /var/log/kubelet.log | cut -c 1-700
echo "== end"
settled || { tail -n 40 /var/log/kubelet.log; exit 1; }
