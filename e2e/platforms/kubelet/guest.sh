#!/usr/bin/env bash
# Boots a throwaway Linux guest with cgroup v2, containerd, a kubelet and no network device, and runs
# DIR/run in it as root, with DIR as /lab. Exits with the status of that.
#
#   guest.sh DIR
#
# Needs Debian's qemu-system-x86, busybox-static, cpio, containerd and runc, and micromamba for
# conda-forge's kubelet. The kernel and the kubelet are downloaded once.
set -euo pipefail

lab=$(realpath "${1:?usage: guest.sh DIR}")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/initbox
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/initrd/newroot

fetch_kernel() {
	local package
	package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ {print $2}')
	(cd "$work" && apt-get download -qq "$package" && dpkg-deb -x ./*.deb kernel && mv kernel "$cache/")
}

# add_program PATH copies a program and the libraries that it loads into the guest.
add_program() {
	cp -L "$1" "$root/usr/bin/"
	{ ldd "$1" 2>/dev/null || true; } | { grep -o '/[^ ]*' || true; } | xargs -r cp -L --parents -t "$root"
}

mkdir -p "$cache" "$root"/{bin,usr/bin,etc,proc,sys,dev,run,tmp,var/log} "$work/initrd"/{bin,mnt}
[[ -d $cache/kernel ]] || fetch_kernel
[[ -x $cache/kubelet/bin/kubelet ]] || micromamba create -y -q -p "$cache/kubelet" -c conda-forge kubernetes-node=1.34 >&2

cp /bin/busybox "$root/bin/"
cp /bin/busybox "$work/initrd/bin/"
cp -a "$lab" "$root/lab"
cp "$(find "$cache/kernel" -name overlay.ko)" "$(dirname "$0")/boot.sh" "$root/"
for program in containerd containerd-shim-runc-v2 ctr runc; do add_program "$(command -v "$program")"; done
add_program "$cache/kubelet/bin/kubelet"

# runc cannot pivot_root away from an initramfs, so move to a tmpfs first.
cat >"$work/initrd/init" <<'EOF'
#!/bin/busybox sh
/bin/busybox mount -t tmpfs -o size=90% root /mnt
/bin/busybox cp -a /newroot/. /mnt/
exec /bin/busybox switch_root /mnt /bin/busybox sh /boot.sh
EOF
chmod +x "$work/initrd/init"
(cd "$work/initrd" && find . | cpio --quiet -o -H newc >"$work/initrd.cpio")

timeout 1500 qemu-system-x86_64 -accel tcg -smp 2 -m 4G -nic none -no-reboot \
	-display none -serial stdio -monitor none \
	-kernel "$cache"/kernel/boot/vmlinuz-* -initrd "$work/initrd.cpio" \
	-append 'console=ttyS0 loglevel=0 panic=-1 mitigations=off' </dev/null >"$work/console" || true
sed -i 's/\r//g' "$work/console"
cat "$work/console"
status=$(sed -n 's/^guest exit status: //p' "$work/console")
exit "${status:-124}"
