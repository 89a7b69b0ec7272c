#!/bin/sh
# The guest's PID 1: starts containerd with the images in /lab, and a standalone kubelet with the
# pods in /lab/pods. Then it runs /lab/run, and powers off.
/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir -p /etc/containerd /dev/shm /dev/pts
mkdir -m 777 /out
mount -t devpts devpts /dev/pts
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --make-rshared /
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
insmod /overlay.ko
hostname lab
ip link set lo up
touch /etc/resolv.conf /etc/hosts
echo 'root:x:0:0::/:/bin/sh' >/etc/passwd
echo 0123456789abcdef0123456789abcdef >/etc/machine-id

cat >/etc/containerd/config.toml <<EOF
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:latest"
EOF
cat >/etc/kubelet.json <<EOF
{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
 "staticPodPath": "/lab/pods", "podPidsLimit": 120,
 "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock", "cgroupDriver": "cgroupfs",
 "enableServer": false, "address": "127.0.0.1", "readOnlyPort": 10255,
 "authentication": {"webhook": {"enabled": false}}, "authorization": {"mode": "AlwaysAllow"},
 "localStorageCapacityIsolation": false, "makeIPTablesUtilChains": false,
 "evictionHard": {"memory.available": "1Mi"}, "imageGCHighThresholdPercent": 100}
EOF
containerd >/var/log/containerd.log 2>&1 &
until ctr version >/dev/null 2>&1; do sleep 1; done
for image in /lab/*.tar; do ctr -n k8s.io images import "$image" >/dev/null; done
kubelet --config /etc/kubelet.json -v 2 >/var/log/kubelet.log 2>&1 &

sh /lab/run
echo "guest exit status: $?"
poweroff -f
