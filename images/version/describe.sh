#!/bin/sh
# Prints the version of the source in the current directory. docs/install.md lists the forms.
set -eu

# In a directory without .git, git would describe whichever repository lies above it.
is_readable_checkout() { [ -e .git ] && git rev-parse --verify HEAD >/dev/null 2>&1; }

# Prints the commit's tag, or else the commit's time and ID in the form of a Go pseudo-version.
# The tag must look like a version, since BuildKit's clone has a tag named after the branch.
describe_commit() {
	name=$(git describe --tags --exact-match --match '*[0-9].[0-9]*.[0-9]*' 2>/dev/null) ||
		name=$(TZ=UTC git log -1 --no-show-signature --abbrev=12 --date=format-local:%Y%m%d%H%M%S --format=v0.0.0-%cd-%h)
	changes=$(git --no-optional-locks status --porcelain)
	echo "$name${changes:+-dirty}"
}

# Prints the ID that git gives to the files themselves, which "git log --format=%T" shows for each
# commit. BuildKit leaves .git out of a build from a git URL, so the files are all that it has.
describe_files() {
	scratch=$(mktemp -d) || return
	trap 'rm -rf "$scratch"' EXIT
	export GIT_DIR="$scratch" GIT_WORK_TREE="$PWD" GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
	git init --quiet && git add --all && tree=$(git write-tree) && printf 'v0.0.0-tree-%.12s\n' "$tree"
}

if is_readable_checkout; then
	describe_commit
else
	describe_files 2>/dev/null || echo devel
fi
