package reaper_test

import (
	"fmt"
	"os"
	"time"

	"initbox/reaper"
)

// This is an init in a few lines. A real one would end with os.Exit(status).
func Example() {
	// From here on, the Reaper has all of the process's signals and children, and GOMAXPROCS is 1.
	// Do not use os/signal or os/exec beside it.
	r, err := reaper.New()
	if err != nil {
		fmt.Println(err)
		return
	}

	// Run makes the process a subreaper, and hands the workload the terminal and the inherited
	// descriptors. When the shell has exited, Run ends the sleep that it left.
	workload := reaper.Command{Args: []string{"sh", "-c", "sleep 1000 & exit 3"}, Env: os.Environ()}
	status, err := r.Run(workload, reaper.Options{Grace: 5 * time.Second})
	fmt.Println(status, err)

	// The status is the one to exit with, beside an error too.
	status, err = r.Run(reaper.Command{Args: []string{"/no/such/program"}}, reaper.Options{})
	fmt.Println(status, err)

	// Output:
	// 3 <nil>
	// 127 cannot run /no/such/program: not found; check the name, or add it to the image
}

func ExampleReaper_Wrap() {
	r, err := reaper.New()
	if err != nil {
		fmt.Println(err)
		return
	}

	// The script leaves a daemon. The daemon is gone when Wrap returns, and is ended even if this
	// process is killed meanwhile.
	script := reaper.Command{Args: []string{"sh", "-c", "exec >/dev/null 2>&1; sleep 1000 &"}, Env: os.Environ()}
	status, err := r.Wrap(script, reaper.WrapOptions{Timeout: time.Minute, Grace: 2 * time.Second, Linger: 5 * time.Second})
	fmt.Println(status, err)

	// Output:
	// 0 <nil>
}
