package init_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
)

func TestFailedStartSaysWhy(t *testing.T) {
	native := lab.Read(t, "/bin/true")
	const machineAt, riscv = 18, "\xf3\x00"
	loader := strings.Index(native, "/ld")
	if loader < 0 {
		lab.Skip(t, "/bin/true is not dynamically linked")
	}
	dir := lab.Dir(t, map[string]string{
		"plain":           "echo hi",
		"folder/x":        "",
		"dangling":        "-> /nowhere",
		"no-interpreter*": "#!/no/such/shell\n",
		"crlf*":           "#!/bin/sh\r\necho hi\r\n",
		"crlf-env*":       "#!/usr/bin/env bash\r\necho hi\r\n",
		"foreign*":        native[:machineAt] + riscv + native[machineAt+2:],
		"no-loader*":      native[:loader] + "/xx" + native[loader+3:],
		"garbage*":        "MZ\x00\x01\x02",
	})
	type failure struct {
		status int
		says   string
	}
	table := map[string]failure{
		"absent":         {127, "not found in PATH (" + lab.Bin + ":" + dir + ")"},
		"echo hi":        {127, "a word of its own"},
		"./absent":       {127, "./absent: not found"},
		"./dangling":     {127, "it links to /nowhere"},
		"plain":          {126, "not executable by uid 0 (mode 0644)"},
		"./folder":       {126, "it is a directory"},
		"no-interpreter": {126, "its interpreter /no/such/shell is not found"},
		"crlf":           {126, `CR LF, so the kernel looks for "/bin/sh\r"`},
		"crlf-env":       {126, `CR LF, so env is given "bash\r"`},
		"no-loader":      {126, "its dynamic loader /"},
		"garbage":        {126, "neither a Linux program nor a script"},
		"foreign":        {126, "riscv64, and this machine is " + runtime.GOARCH},
	}
	t.Parallel()
	for name, want := range table {
		for _, command := range Argv("init entrypoint wrap") {
			spec := lab.Spec{Args: Argv("initbox "+command, name), Dir: dir, Env: []string{"PATH=" + lab.Bin + ":" + dir}, Nested: true}
			lab.Run(t, spec).Exits(want.status).Prints("").Says("initbox: cannot run ", want.says)
		}
	}
}

func TestNoexecMountIsNamed(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"app*": Script})
	lab.Run(t, lab.Spec{Args: Argv("initbox init", dir+"/app"), Setup: NoExec(t, dir)}).Exits(126).Says("mounted noexec")
}

func TestProgramIsFoundAsExecvpDoes(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"first/app": "not executable", "second/app*": `echo "no shebang $1"`, "here*": Script + "echo here"})
	Run(t, Argv("initbox init app x"), "PATH="+lab.Bin+":"+dir+"/first:"+dir+"/second").Exits(0).Prints("no shebang x\n")
	lab.Run(t, lab.Spec{Args: Argv("initbox init here"), Dir: dir, Env: []string{"PATH=" + lab.Bin + ":"}}).Exits(0).Prints("here\n")
	Run(t, Argv("env -i "+lab.Bin+"/initbox init echo default")).Exits(0).Prints("default\n")
}

// With one processor the runtime starts with four threads at most, so with that many PIDs it is we
// who speak. Each command needs a few more.
func TestFewPIDsFree(t *testing.T) {
	BothLimits(t, func(t *testing.T, hidden bool) {
		for command, enough := range map[string]int{"init": 6, "init --watch 1h": 7, "wrap": 7} {
			for limit := 4; limit <= enough; limit++ {
				setup, _ := lab.Limited(t, limit, hidden)
				result := lab.Run(t, lab.Spec{Args: Argv("initbox " + command + " echo ran"), Setup: setup, Env: Argv("GOMAXPROCS=1")})
				if limit == enough || limit > 4 && result.Status == 0 {
					result.Exits(0).Prints("ran\n")
				} else {
					result.Exits(126).Prints("").Says("no PID is free")
				}
			}
		}
	})
}

func TestTooFewDescriptors(t *testing.T) {
	Cases(t, map[string]string{"init": "init", "hook": "entrypoint --hooks /bin/true", "wrap": "wrap"}, func(t *testing.T, command string) {
		for limit := 5; limit <= 12; limit++ {
			result := Run(t, Shell("", fmt.Sprintf("ulimit -n %d; exec initbox %s echo ran", limit, command))).Never("goroutine")
			if result.Status != 0 && limit < 12 {
				result.Says("initbox: cannot ", "too many open files")
			} else {
				result.Exits(0).Prints("ran\n")
			}
		}
	})
}
