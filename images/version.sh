#!/bin/sh
# Prints a version for source in the current directory that Go cannot stamp, and nothing for a clone that it can.
# docs/install.md lists the forms.
set -eu

# In a directory without .git, Go would describe whichever repository lies above it.
is_readable_clone() { [ -d .git ] && git rev-parse --verify HEAD >/dev/null 2>&1; }

# Prints the ID that git gives to the files themselves, which "git log --format=%T" shows for each
# commit. BuildKit leaves .git out of a build from a git URL, so the files are all that it has.
describe_files() {
	scratch=$(mktemp -d) || return
	trap 'rm -rf "$scratch"' EXIT
	export GIT_DIR="$scratch" GIT_WORK_TREE="$PWD" GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
	git init --quiet && git add --all && tree=$(git write-tree) && printf 'v0.0.0-tree-%.12s\n' "$tree"
}

is_readable_clone || describe_files 2>/dev/null || echo devel
