package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/uuid"
)

// sbom returns a CycloneDX document, from what the linker recorded in the binaries.
func sbom(binaries []binary, version string) ([]byte, error) {
	var components []cdx.Component
	addLibrary := func(path, version string) {
		purl := "pkg:golang/" + path + "@" + version
		if !slices.ContainsFunc(components, func(c cdx.Component) bool { return c.PackageURL == purl }) {
			components = append(components, cdx.Component{Type: cdx.ComponentTypeLibrary, Name: path, Version: version, PackageURL: purl})
		}
	}
	var checksums []byte
	for _, b := range binaries {
		addLibrary("stdlib", strings.TrimPrefix(b.build.GoVersion, "go"))
		for _, module := range b.build.Deps {
			addLibrary(module.Path, module.Version)
		}
		hash := cdx.Hash{Algorithm: cdx.HashAlgoSHA256, Value: checksum(b.content)}
		components = append(components, cdx.Component{Type: cdx.ComponentTypeFile, Name: b.name, Hashes: &[]cdx.Hash{hash}})
		checksums = fmt.Append(checksums, hash.Value)
	}
	document := cdx.NewBOM()
	document.SerialNumber = uuid.NewSHA1(uuid.NameSpaceOID, checksums).URN() // A random one would keep the file from being reproduced.
	document.Metadata = &cdx.Metadata{Component: &cdx.Component{Type: cdx.ComponentTypeApplication, Name: "initbox", Version: version}}
	document.Components = &components
	var out bytes.Buffer
	err := cdx.NewBOMEncoder(&out, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(document, cdx.SpecVersion1_5)
	return out.Bytes(), err
}
