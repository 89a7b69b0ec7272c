#!/usr/bin/env bash
# Downloads Debian's kernel and a small system for another architecture, and leaves them in DIR as
# "kernel" and "root.cpio". It installs nothing, and needs no privilege.
#
#   fetch.sh DEBIAN-ARCHITECTURE KERNEL-PACKAGE DIR
set -euo pipefail

architecture=$1 kernel=$2 dir=$3
# What the tests run. Busybox's own tools would differ from those that the tests meet elsewhere.
packages=(busybox-static dash bash coreutils grep sed mawk findutils util-linux mount procps git gpg-agent openssh-client tini curl)

mkdir -p "$(dirname "$dir")"
work=$(mktemp -d "$dir.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial archives/partial out root/{usr/{bin,sbin,lib,lib64},etc,proc,sys,dev,tmp,root}
touch status

options=(-qq -o Dir::State::Lists="$work/lists" -o Dir::State::Status="$work/status" -o Dir::Cache="$work"
	-o APT::Architecture="$architecture" -o APT::Architectures="$architecture" -o Debug::NoLocking=true -o APT::Sandbox::User=root)
# Other vendors' sources seldom have these architectures.
debian=/etc/apt/sources.list.d/debian.sources
[[ ! -f $debian ]] || options+=(-o Dir::Etc::SourceList="$debian" -o Dir::Etc::SourceParts=-)
apt-get "${options[@]}" update
apt-get "${options[@]}" install --download-only --no-install-recommends "${packages[@]}"
apt-get "${options[@]}" download "$(apt-cache "${options[@]}" depends "$kernel" | awk '/Depends: linux-image/ {print $2; exit}')"

dpkg-deb --fsys-tarfile linux-image-*.deb | tar -xO --wildcards './boot/vmlinu*' >out/kernel
ln -s usr/{bin,sbin,lib,lib64} root/
for package in archives/*.deb; do
	dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C root
done
rm -rf root/usr/share/{doc,info,locale,man,perl} root/usr/lib/*/{gconv,perl,perl-base,libperl*}
ln -s mawk root/usr/bin/awk
printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/false >root/etc/passwd
printf '%s\n' root:x:0: nogroup:x:65534: >root/etc/group
echo '127.0.0.1 localhost' >root/etc/hosts
chmod -R a+rX root
(cd root && find . | cpio --quiet -o -H newc -R 0:0) >out/root.cpio
mv -T out "$dir" || [[ -d $dir ]] # Another run may have been first.
