package main

import (
	"fmt"
	"maps"
	"regexp"
	"strings"

	"initbox/internal/notices"
)

const mediaTypePrefix = "application/vnd.oci.image."

// descriptor is how one file of an OCI image refers to another.
type descriptor struct {
	Annotations object `json:"annotations,omitempty"`
	Digest      string `json:"digest"`
	MediaType   string `json:"mediaType"`
	Platform    object `json:"platform,omitempty"`
	Size        int    `json:"size"`
}

// layout holds the files of an OCI image layout, by their paths.
type layout map[string][]byte

// image is the carrier image for one architecture.
type image struct {
	files                   layout
	manifest, config, layer descriptor
}

// imageArchives returns the archives of the carrier image by their file names: one archive with all
// the architectures, and one for each. It needs no container engine.
func imageArchives(binaries []binary, version string) (map[string][]byte, error) {
	config, err := readConfig(carrierDockerfile, version)
	if err != nil {
		return nil, err
	}
	name := imageName(version)
	archives := map[string][]byte{}
	var images []image
	for _, b := range binaries {
		img, err := newImage(b, config)
		if err != nil {
			return nil, err
		}
		images = append(images, img)
		archives["initbox-oci-"+b.architecture+".tar"], err = singleArchive(img, name)
		if err != nil {
			return nil, err
		}
	}
	archives["initbox-oci.tar"], err = combinedArchive(images, name)
	return archives, err
}

// imageName replaces the characters that a version may have and a tag may not, such as "+".
func imageName(version string) string {
	return "initbox:" + regexp.MustCompile(`[^\w.-]`).ReplaceAllString(version, "_")
}

func newImage(b binary, config imageConfig) (image, error) {
	layer, err := tarFile(map[string][]byte{"initbox": b.content, "NOTICES": []byte(notices.Text)})
	if err != nil {
		return image{}, err
	}
	compressed, err := compress(layer)
	if err != nil {
		return image{}, fmt.Errorf("cannot compress %s: %w", b.name, err)
	}
	img := image{files: layout{}}
	img.layer = img.files.add("layer.v1.tar+gzip", compressed)
	img.config = img.files.add("config.v1+json", encode(object{
		"os": "linux", "architecture": b.architecture, "config": config, "created": "1970-01-01T00:00:00Z",
		"rootfs": object{"type": "layers", "diff_ids": []string{"sha256:" + checksum(layer)}},
	}))
	img.manifest = img.files.add("manifest.v1+json", encode(object{
		"schemaVersion": 2, "mediaType": mediaTypePrefix + "manifest.v1+json",
		"config": img.config, "layers": []descriptor{img.layer},
	}))
	img.manifest.Platform = object{"os": "linux", "architecture": b.architecture}
	return img, nil
}

// singleArchive is for the tools that cannot choose among architectures, such as Syft.
func singleArchive(img image, name string) ([]byte, error) {
	files := maps.Clone(img.files)
	// Without containerd's image store, "docker load" reads only this file.
	files["manifest.json"] = encode([]object{{
		"RepoTags": []string{name}, "Config": img.config.path(), "Layers": []string{img.layer.path()},
	}})
	return files.archive(img.manifest, name)
}

// combinedArchive holds an index of all the images, which a registry serves under one name.
func combinedArchive(images []image, name string) ([]byte, error) {
	files := layout{}
	var manifests []descriptor
	for _, img := range images {
		maps.Copy(files, img.files)
		manifests = append(manifests, img.manifest)
	}
	return files.archive(files.add("index.v1+json", index(manifests...)), name)
}

// add stores a blob, and returns its descriptor.
func (l layout) add(kind string, content []byte) descriptor {
	blob := descriptor{MediaType: mediaTypePrefix + kind, Digest: "sha256:" + checksum(content), Size: len(content)}
	l[blob.path()] = content
	return blob
}

// path returns where a layout keeps the blob.
func (d descriptor) path() string { return "blobs/" + strings.Replace(d.Digest, ":", "/", 1) }

// archive completes the layout with root as its one named entry, and returns the layout as a tar file.
func (l layout) archive(root descriptor, name string) ([]byte, error) {
	root.Annotations = object{
		"org.opencontainers.image.ref.name": name,
		// containerd stores an image under exactly this name, and kubelet looks a short name up in its long form.
		"io.containerd.image.name": "docker.io/library/" + name,
	}
	l["index.json"] = index(root)
	l["oci-layout"] = encode(object{"imageLayoutVersion": "1.0.0"})
	return tarFile(l)
}

func index(manifests ...descriptor) []byte {
	return encode(object{"schemaVersion": 2, "mediaType": mediaTypePrefix + "index.v1+json", "manifests": manifests})
}
