#!/bin/sh
# Rewrites NOTICES, or the file named, from the modules that the binary is built of.
set -eu
cd "$(dirname "$0")"
{
	echo "initbox contains the following software, under these terms."
	printf '\n== The Go standard library and runtime ==\n\n'
	# Some distributions move Go's own copy. That of golang.org/x/sys is the same text.
	cat "$(go list -m -f '{{.Dir}}' golang.org/x/sys)/LICENSE"
	go list -deps -tags urfave_cli_no_docs,urfave_cli_no_suggest \
		-f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' ../../cmd/initbox |
		LC_ALL=C sort -u | while read -r path version dir; do
		printf '\n== %s %s ==\nSource: https://pkg.go.dev/%s@%s\n\n' "$path" "$version" "$path" "$version"
		cat "$dir/LICENSE"
	done
} >"${1:-NOTICES}"
