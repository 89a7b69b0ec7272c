#!/bin/sh
# Runs in the guest: waits until each pod has shown what it is there for, and prints the evidence.
sidecar_log() { cat /var/log/pods/default_sidecar-lab_*/my-plugin/0.log 2>/dev/null; }
restarted() { [ "$(grep -cs started "/tmp/$1" || true)" -ge 2 ] 2>/dev/null; }
probes_errored() { [ "$(grep 'Probe errored' /var/log/kubelet.log | grep -c "/$1-lab")" -ge 5 ]; }
settled() { restarted slow && restarted watched && probes_errored unwatched && sidecar_log | grep -q finished; }

for _ in $(seq 150); do
	settled && break
	sleep 3
done
sleep 5 # For kubelet to publish the last change.

echo "== pods" && wget -q -O - http://127.0.0.1:10255/pods
echo "== slow" && cat /tmp/slow
echo "== busy" && cat /tmp/busy
echo "== sidecar" && sidecar_log
# A probe's output stands on the line after kubelet's own.
echo "== kubelet" && sed -n '/output=<$/{N;s/\n//;}; /Probe \(failed\|errored\)/p' /var/log/kubelet.log
echo "== end"
settled || { tail -n 40 /var/log/kubelet.log; exit 1; }
