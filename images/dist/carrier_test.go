package main

import (
	"reflect"
	"testing"
)

func TestBothDockerfilesConfigureTheSameImage(t *testing.T) {
	fromBinary, err := readConfig("../../"+carrierDockerfile, "v1.2.3")
	if err != nil {
		t.Fatal(err)
	}
	fromSource, err := readConfig("../../Dockerfile", "v1.2.3")
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(fromSource, fromBinary) {
		t.Errorf("Dockerfile gives\n%+v\nand %s gives\n%+v", fromSource, carrierDockerfile, fromBinary)
	}
}
