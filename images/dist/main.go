// Dist completes a directory of release binaries with an SBOM, image archives and checksums.
// The same binaries always give the same bytes. "make dist" runs it, from the project's root.
//
//	dist DIRECTORY VERSION ARCHITECTURE...
package main

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"initbox/internal/notices"
)

// binary is the build for one architecture.
type binary struct {
	name, architecture string
	content            []byte
	build              *buildinfo.BuildInfo
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 3 {
		return errors.New("usage: dist DIRECTORY VERSION ARCHITECTURE [ARCHITECTURE]")
	}
	dir, version, architectures := args[0], args[1], args[2:]
	binaries, err := readBinaries(dir, architectures)
	if err != nil {
		return err
	}
	files, err := imageArchives(binaries, version)
	if err != nil {
		return err
	}
	files["initbox.cdx.json"], err = sbom(binaries, version)
	if err != nil {
		return err
	}
	files["NOTICES"] = []byte(notices.Text)
	for _, b := range binaries {
		files[b.name] = b.content
	}
	files["SHA256SUMS"] = checksumList(files)
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func readBinaries(dir string, architectures []string) ([]binary, error) {
	var binaries []binary
	for _, architecture := range architectures {
		name := "initbox-linux-" + architecture
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		build, err := buildinfo.Read(bytes.NewReader(content))
		if err != nil {
			return nil, fmt.Errorf("cannot read what %s is built of: %w", name, err)
		}
		binaries = append(binaries, binary{name, architecture, content, build})
	}
	return binaries, nil
}

// checksumList returns the lines that "sha256sum -c" checks the files against.
func checksumList(files map[string][]byte) []byte {
	var list []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		list = fmt.Appendf(list, "%s  %s\n", checksum(files[name]), name)
	}
	return list
}

func checksum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
