// Dist completes a directory of release binaries with an SBOM, an OCI archive and checksums.
// The same binaries always give the same bytes. "make dist" runs it, from the project's root.
//
//	dist DIRECTORY VERSION ARCHITECTURE...
package main

import (
	"crypto/sha256"
	"encoding/json"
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
}

// object is a JSON object. Its keys are written in sorted order.
type object = map[string]any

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
	dir, version := args[0], args[1]
	files := map[string][]byte{"NOTICES": []byte(notices.Text)}
	var binaries []binary
	for _, architecture := range args[2:] {
		name := "initbox-linux-" + architecture
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		binaries, files[name] = append(binaries, binary{name, architecture, content}), content
	}
	var err error
	if files["initbox.cdx.json"], err = sbom(binaries, version); err != nil {
		return err
	}
	if files["initbox-oci.tar"], err = ociArchive(binaries, version); err != nil {
		return err
	}
	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sums = fmt.Appendf(sums, "%s  %s\n", checksum(files[name]), name)
	}
	files["SHA256SUMS"] = sums
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func checksum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func encode(document object) []byte {
	encoded, _ := json.MarshalIndent(document, "", "  ") // It holds only strings, numbers and lists.
	return append(encoded, '\n')
}
