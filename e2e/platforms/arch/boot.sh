#!/bin/sh
# The guest's PID 1: runs the unit tests of package inbox, then the tests of three commands that match
# /lab/pattern, on cgroup v2, and powers off.
export PATH=/usr/sbin:/usr/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t tmpfs tmp /tmp
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir /dev/pts
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
echo '+pids +memory' >/sys/fs/cgroup/cgroup.subtree_control
busybox ip link set lo up

echo "guest: Linux $(uname -rm)"
export E2E_NO_SKIP=1 E2E_BINARY=/lab/initbox E2E_ACTOR=/lab/actor
/lab/inbox.test -test.v
status=$?
for command in init health wrap; do
	"/lab/$command.test" -test.v -test.run "$(cat /lab/pattern)" || status=$?
done
echo "guest: exit status $status"
busybox poweroff -f
