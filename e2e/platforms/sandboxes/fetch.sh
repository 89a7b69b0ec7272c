#!/usr/bin/env bash
# Downloads Debian 13's runsc and qemu-aarch64, which are both static, and leaves them in DIR.
# It installs nothing, and needs no privilege.
#
#   fetch.sh DIR
set -euo pipefail

dir=$1

mkdir -p "$(dirname "$dir")"
work=$(mktemp -d "$dir.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial archives/partial out
touch status

# The mirror is the one that this machine takes Debian from.
# shellcheck disable=SC2016 # The $() is apt's.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:?run apt-get update first} trixie main" >sources.list

options=(-qq -o Dir::State::Lists="$work/lists" -o Dir::State::Status="$work/status" -o Dir::Cache="$work"
	-o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=- -o Debug::NoLocking=true -o APT::Sandbox::User=root)
apt-get "${options[@]}" update
apt-get "${options[@]}" download runsc qemu-user

dpkg-deb --fsys-tarfile runsc_*.deb | tar -x -C out --strip-components 3 ./usr/bin/runsc
dpkg-deb --fsys-tarfile qemu-user_*.deb | tar -x -C out --strip-components 3 ./usr/bin/qemu-aarch64
mv -T out "$dir" || [[ -d $dir ]] # Another run may have been first.
