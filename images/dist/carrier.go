package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
)

const carrierDockerfile = "images/carrier/Dockerfile"

// imageConfig is the part of an image's configuration that a Dockerfile's instructions set.
type imageConfig struct {
	Entrypoint []string
	Labels     map[string]string
	User       string
}

// readConfig returns the configuration that the last stage of a Dockerfile gives its image. It refuses
// an instruction that it does not know, so that an archive cannot silently differ from a built image.
func readConfig(dockerfile, version string) (imageConfig, error) {
	content, err := os.ReadFile(dockerfile)
	if err != nil {
		return imageConfig{}, err
	}
	_, stage, found := strings.Cut(string(content), "\nFROM scratch\n")
	if !found {
		return imageConfig{}, fmt.Errorf("%s has no stage FROM scratch", dockerfile)
	}
	config := imageConfig{Labels: map[string]string{}}
	for line := range strings.Lines(stage) {
		instruction, argument, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch instruction {
		case "", "#", "ARG", "COPY":
		case "LABEL":
			name, value, _ := strings.Cut(argument, "=")
			config.Labels[name] = strings.ReplaceAll(strings.Trim(value, `"`), "${VERSION}", version)
		case "USER":
			config.User = argument
		case "ENTRYPOINT":
			if err := json.Unmarshal([]byte(argument), &config.Entrypoint); err != nil {
				return imageConfig{}, fmt.Errorf("cannot read the ENTRYPOINT of %s: %w", dockerfile, err)
			}
		default:
			return imageConfig{}, fmt.Errorf("cannot apply the %s of %s: add that instruction to readConfig", instruction, dockerfile)
		}
	}
	return config, nil
}
