package entrypoint_test

import (
	"fmt"
	"os"
	"time"

	"initbox/entrypoint"
	"initbox/reaper"
)

// This is the whole main of an image's entrypoint. It gives up the process: the signals and the
// children go to the reaper, the umask and the user change, and unless the process is PID 1, the
// workload replaces it. As PID 1 it stays under its own name, and hides from /proc/1/environ the
// variables that the workload does not get.
func ExampleRun() {
	r, err := reaper.New() // This comes first, so that no signal is lost.
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(125)
	}
	status, err := entrypoint.Run(r, reaper.Command{Args: os.Args[1:], Env: os.Environ()}, entrypoint.Options{
		Program:     "app serve",
		Secrets:     []string{"DB_PASSWORD"},
		Umask:       "027",
		Dirs:        []string{"/data"},
		UserIfRoot:  "app",
		HookTimeout: 5 * time.Minute,
		Init:        reaper.Options{Grace: 5 * time.Second},
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(status)
}

func ExampleDryRun() {
	workload := reaper.Command{Args: []string{"-c", "echo ${GREETING}"}, Env: []string{"GREETING=hello"}}
	err := entrypoint.DryRun(os.Stdout, workload, entrypoint.Options{
		Program: "/bin/sh",
		Umask:   "027",
		Waits:   []string{"${DB_HOST:-db}:5432"},
		Expand:  true,
		Stay:    true,
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// 1. set the umask to 027
	// 2. wait for ${DB_HOST:-db}:5432
	// 3. stay as the init, and start /bin/sh -c echo ${GREETING}
}

func ExampleOptions_Validate() {
	fmt.Println(entrypoint.Options{Dirs: []string{"/data:rwx"}, User: ":app"}.Validate())
	// Output:
	// bad value "/data:rwx" for --dir: use PATH or PATH:MODE with an octal mode, such as /data:750
	// bad value ":app" for --user: use USER or USER:GROUP, each a name or a number
}
