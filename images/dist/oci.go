package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"testing/fstest"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"initbox/internal/notices"
)

// carrierConfig repeats what the Dockerfiles set. A test compares the images.
func carrierConfig(version string) v1.Config {
	return v1.Config{User: "65532:65532", Entrypoint: []string{"/initbox"}, Labels: map[string]string{
		"org.opencontainers.image.title":       "initbox",
		"org.opencontainers.image.description": "An init, entrypoint and liveness probe that keeps a container from running out of PIDs",
		"org.opencontainers.image.version":     version,
	}}
}

// imageArchives returns the archives of the carrier image by their file names: one with all the architectures,
// and one for each, since some tools cannot choose. It needs no container engine.
func imageArchives(binaries []binary, version string) (map[string][]byte, error) {
	name := "initbox:" + regexp.MustCompile(`[^\w.-]`).ReplaceAllString(version, "_") // A version may have a +, and a tag may not.
	archives := map[string][]byte{}
	var all v1.ImageIndex = empty.Index
	for _, b := range binaries {
		platform := &v1.Platform{OS: "linux", Architecture: b.architecture}
		image, err := carrierImage(b, platform, version)
		if err != nil {
			return nil, err
		}
		entry := mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}}
		all = mutate.AppendManifests(all, entry)
		archives["initbox-oci-"+b.architecture+".tar"], err = archive(entry, name)
		if err != nil {
			return nil, err
		}
	}
	var err error
	archives["initbox-oci.tar"], err = archive(mutate.IndexAddendum{Add: all}, name)
	return archives, err
}

func carrierImage(b binary, platform *v1.Platform, version string) (v1.Image, error) {
	files, err := pack(fstest.MapFS{"initbox": {Data: b.content, Mode: 0o755}, "NOTICES": {Data: []byte(notices.Text), Mode: 0o644}})
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(gzip.DefaultCompression), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Config: carrierConfig(version),
		Created: v1.Time{Time: time.Unix(0, 0).UTC()}, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// archive returns an OCI layout with one named entry, as a tar file.
func archive(entry mutate.IndexAddendum, name string) ([]byte, error) {
	entry.Annotations = map[string]string{
		"org.opencontainers.image.ref.name": name,
		// containerd stores an image under exactly this name, and kubelet looks a short name up in its long form.
		"io.containerd.image.name": "docker.io/library/" + name,
	}
	dir, err := os.MkdirTemp("", "initbox-dist-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if _, err := layout.Write(dir, mutate.AppendManifests(empty.Index, entry)); err != nil {
		return nil, err
	}
	files, err := withoutMetadata(os.DirFS(dir))
	if image, isImage := entry.Add.(v1.Image); isImage && err == nil {
		err = addDockersManifest(files, image, name)
	}
	if err != nil {
		return nil, err
	}
	return pack(files)
}

// addDockersManifest adds the only file that "docker load" reads without containerd's image store.
func addDockersManifest(files fstest.MapFS, image v1.Image, name string) error {
	manifest, err := image.Manifest()
	if err != nil {
		return err
	}
	const blobs = "blobs/sha256/"
	content, err := json.Marshal(tarball.Manifest{{RepoTags: []string{name}, Config: blobs + manifest.Config.Digest.Hex, Layers: []string{blobs + manifest.Layers[0].Digest.Hex}}})
	files["manifest.json"] = &fstest.MapFile{Data: content, Mode: 0o644}
	return err
}

// withoutMetadata copies files without their times, owners and modes, which would differ from one build to the next.
func withoutMetadata(dir fs.FS) (fstest.MapFS, error) {
	files := fstest.MapFS{}
	return files, fs.WalkDir(dir, ".", func(path string, entry fs.DirEntry, err error) error {
		files[path] = &fstest.MapFile{Mode: fs.ModeDir | 0o755}
		if err == nil && !entry.IsDir() {
			files[path].Mode = 0o644
			files[path].Data, err = fs.ReadFile(dir, path)
		}
		return err
	})
}

func pack(files fs.FS) ([]byte, error) {
	var out bytes.Buffer
	writer := tar.NewWriter(&out)
	err := errors.Join(writer.AddFS(files), writer.Close())
	return out.Bytes(), err
}
