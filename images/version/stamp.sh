#!/bin/sh
# Runs one of Go's tools for "go build -toolexec", and has the linker record VERSION as the version of
# the main module. That is the version that "go version -m" and scanners show.
#
#   stamp.sh VERSION TOOL [ARGUMENT...]
#
# Go has no flag for this. Its own -buildvcs needs a .git directory, takes no version from us, and
# would give a checkout and a tarball of the same source different bytes.
set -eu
version=$1
shift

# The linker reads the build information from the file that follows -importcfg, as a quoted Go string.
stamp() {
	placeholder='\t(devel)\t'
	config=$(cat "$1")
	case $config in
	*"$placeholder"*) printf '%s\\t%s\\t%s\n' "${config%%"$placeholder"*}" "$version" "${config#*"$placeholder"}" >"$1" ;;
	*) echo "warning: cannot record the version in the build information of this Go release" >&2 ;;
	esac
}

if [ "${1##*/}" = link ]; then
	previous=
	for argument; do
		[ "$previous" != -importcfg ] || stamp "$argument"
		previous=$argument
	done
fi
exec "$@"
