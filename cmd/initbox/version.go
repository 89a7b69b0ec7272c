package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version is set by the Makefile where Go cannot stamp the source's own, or where the user has chosen one.
var version string

func versionOfBinary() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "(devel)" {
		return build.Main.Version
	}
	return "devel"
}

func versionLine() string {
	return fmt.Sprintf("initbox %s (%s, linux/%s)\n", versionOfBinary(), runtime.Version(), runtime.GOARCH)
}
