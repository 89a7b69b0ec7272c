package main

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"strings"
)

// sbom returns a CycloneDX document, from what the linker recorded in the binaries.
func sbom(binaries []binary, version string) ([]byte, error) {
	var components []object
	listed := map[string]bool{}
	library := func(path, version string) {
		if purl := "pkg:golang/" + path + "@" + version; !listed[purl] {
			listed[purl] = true
			components = append(components, object{"type": "library", "name": path, "version": version, "purl": purl})
		}
	}
	for _, b := range binaries {
		info, err := buildinfo.Read(bytes.NewReader(b.content))
		if err != nil {
			return nil, fmt.Errorf("cannot read what %s is built of: %w", b.name, err)
		}
		library("stdlib", strings.TrimPrefix(info.GoVersion, "go"))
		for _, module := range info.Deps {
			library(module.Path, module.Version)
		}
		components = append(components, object{
			"type": "file", "name": b.name, "hashes": []object{{"alg": "SHA-256", "content": checksum(b.content)}},
		})
	}
	return encode(object{
		"bomFormat": "CycloneDX", "specVersion": "1.5", "version": 1, "components": components,
		"metadata": object{"component": object{"type": "application", "name": "initbox", "version": version}},
	}), nil
}
