package lab

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// MainOffline is Main for tests that run other people's servers. Those tests, and all that they
// start, get a network that has nothing but loopback. packages are built into Bin beforehand.
func MainOffline(m *testing.M, packages ...string) {
	const binVariable = "E2E_OFFLINE_BIN"
	if Bin = os.Getenv(binVariable); Bin != "" {
		os.Exit(m.Run())
	}
	if os.Getuid() != 0 {
		fmt.Fprintln(os.Stderr, "these tests need root, for a network, cgroups and users of their own")
		os.Exit(1)
	}
	err := build(packages...)
	if err == nil {
		cmd := exec.Command(Bin+"/actor", append([]string{"own-network", "exec"}, os.Args...)...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), binVariable+"="+Bin), os.Stdout, os.Stderr
		err = runTied(cmd)
	}
	_ = os.RemoveAll(Bin)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
