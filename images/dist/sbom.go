package main

import (
	"bytes"
	"crypto/sha1"
	"debug/buildinfo"
	"fmt"
	"strings"
)

// uuidNamespace is 16 arbitrary bytes that keep our serial numbers apart from those of other programs.
const uuidNamespace = "initbox.cdx.json"

// sbom returns a CycloneDX document, from what the linker recorded in the binaries.
func sbom(binaries []binary, version string) ([]byte, error) {
	var components []object
	listed := map[string]bool{}
	addLibrary := func(path, version string) {
		purl := "pkg:golang/" + path + "@" + version
		if !listed[purl] {
			listed[purl] = true
			components = append(components, object{"type": "library", "name": path, "version": version, "purl": purl})
		}
	}
	for _, b := range binaries {
		info, err := buildinfo.Read(bytes.NewReader(b.content))
		if err != nil {
			return nil, fmt.Errorf("cannot read what %s is built of: %w", b.name, err)
		}
		addLibrary("stdlib", strings.TrimPrefix(info.GoVersion, "go"))
		for _, module := range info.Deps {
			addLibrary(module.Path, module.Version)
		}
		components = append(components, object{
			"type": "file", "name": b.name, "hashes": []object{{"alg": "SHA-256", "content": checksum(b.content)}},
		})
	}
	document := object{
		"bomFormat": "CycloneDX", "specVersion": "1.5", "version": 1, "components": components,
		"metadata": object{"component": object{"type": "application", "name": "initbox", "version": version}},
	}
	document["serialNumber"] = serialNumber(encode(document))
	return encode(document), nil
}

// serialNumber returns a UUID that depends only on the content, so that the SBOM is reproducible.
// The UUID is of version 5, since some validators know no later one.
func serialNumber(content []byte) string {
	id := sha1.Sum(append([]byte(uuidNamespace), content...))
	id[6] = id[6]&0x0f | 0x50 // The version.
	id[8] = id[8]&0x3f | 0x80 // The variant.
	return fmt.Sprintf("urn:uuid:%x-%x-%x-%x-%x", id[0:4], id[4:6], id[6:8], id[8:10], id[10:16])
}
