package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"initbox/internal/notices"
)

const (
	dockerfile = "images/carrier/Dockerfile"
	mediaTypes = "application/vnd.oci.image."
)

// layout is the files of an OCI image layout.
type layout map[string][]byte

// add stores a blob, and returns its descriptor.
func (l layout) add(kind string, content []byte) object {
	l["blobs/sha256/"+checksum(content)] = content
	return object{"mediaType": mediaTypes + kind, "digest": "sha256:" + checksum(content), "size": len(content)}
}

// ociArchive returns the carrier image for all the binaries. It needs no container engine.
func ociArchive(binaries []binary, version string) ([]byte, error) {
	config, err := carrierConfig(version)
	if err != nil {
		return nil, err
	}
	files := layout{"oci-layout": encode(object{"imageLayoutVersion": "1.0.0"})}
	var manifests []object
	for _, b := range binaries {
		manifest, err := files.addImage(b, config)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, manifest)
	}
	index := func(manifests ...object) []byte {
		return encode(object{"schemaVersion": 2, "mediaType": mediaTypes + "index.v1+json", "manifests": manifests})
	}
	image := files.add("index.v1+json", index(manifests...))
	image["annotations"] = object{"org.opencontainers.image.ref.name": "initbox:" + version}
	files["index.json"] = index(image)
	return archive(files)
}

func (l layout) addImage(b binary, config object) (manifest object, err error) {
	layer, err := archive(map[string][]byte{"initbox": b.content, "NOTICES": []byte(notices.Text)})
	if err != nil {
		return nil, err
	}
	var compressed bytes.Buffer
	zipper := gzip.NewWriter(&compressed)
	if _, err := zipper.Write(layer); errors.Join(err, zipper.Close()) != nil {
		return nil, fmt.Errorf("cannot compress %s", b.name)
	}
	manifest = l.add("manifest.v1+json", encode(object{
		"schemaVersion": 2, "mediaType": mediaTypes + "manifest.v1+json",
		"layers": []object{l.add("layer.v1.tar+gzip", compressed.Bytes())},
		"config": l.add("config.v1+json", encode(object{
			"os": "linux", "architecture": b.architecture, "config": config, "created": "1970-01-01T00:00:00Z",
			"rootfs": object{"type": "layers", "diff_ids": []string{"sha256:" + checksum(layer)}},
		})),
	}))
	manifest["platform"] = object{"os": "linux", "architecture": b.architecture}
	return manifest, nil
}

// carrierConfig takes the labels and the user from the Dockerfile, so that both make one image.
func carrierConfig(version string) (object, error) {
	recipe, err := os.ReadFile(dockerfile)
	if err != nil {
		return nil, err
	}
	labels := object{}
	for _, label := range regexp.MustCompile(`(?m)^LABEL (\S+)="(.*)"$`).FindAllStringSubmatch(string(recipe), -1) {
		labels[label[1]] = strings.ReplaceAll(label[2], "${VERSION}", version)
	}
	user := regexp.MustCompile(`(?m)^USER (\S+)$`).FindSubmatch(recipe)
	if user == nil {
		return nil, errors.New(dockerfile + " sets no USER")
	}
	return object{"Labels": labels, "User": string(user[1]), "Entrypoint": []string{"/initbox"}}, nil
}

// archive returns a tar file with no times and no owners in it.
func archive(files map[string][]byte) ([]byte, error) {
	var out bytes.Buffer
	writer := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}
		if name == "initbox" {
			header.Mode = 0o755
		}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(files[name]); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return out.Bytes(), err
}
