// Demo runs a real leak in a PID namespace, without initbox and then with it. "make demo" runs it.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const runs = 150

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 1:
		err = compare(args[0])
	case len(args) > 1 && args[0] == "container":
		err = container(args[1:])
	case len(args) == 2 && args[0] == "server":
		err = server(args[1])
	default:
		err = errors.New("usage: demo PATH-OF-INITBOX")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// leak is a line as plugin scripts have them. It leaves one process for PID 1 to reap.
func leak() []string {
	if _, err := exec.LookPath("bash"); err == nil {
		return []string{"bash", "-c", "cat <(echo x) | cat"}
	}
	return []string{"sh", "-c", "true &"}
}

func compare(initbox string) error {
	demo, err := os.Executable()
	if err != nil {
		return err
	}
	fmt.Printf("A server runs %s -c '%s' %d times, in a PID namespace of its own.\n", leak()[0], leak()[2], runs)
	for _, setting := range []struct {
		title  string
		prefix []string
	}{
		{"Without initbox, the server is PID 1:", nil},
		{`Under "initbox init --":`, []string{initbox, "init", "--"}},
	} {
		fmt.Printf("\n%s\n", setting.title)
		cmd := exec.Command(demo, slices.Concat([]string{"container"}, setting.prefix, []string{demo, "server", initbox})...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
		if os.Getuid() != 0 {
			cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
			cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
			cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
		}
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("cannot run in a PID namespace: %w; run as root, or allow user namespaces", err)
		}
	}
	return nil
}

// container gives the new namespace its /proc, and makes args its PID 1.
func container(args []string) error {
	if err := syscall.Mount("proc", "/proc", "proc", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("cannot mount /proc: %w", err)
	}
	return syscall.Exec(args[0], args, os.Environ())
}

// server waits for its own children, as any Go program does, and for no others.
func server(initbox string) error {
	for range runs {
		if err := exec.Command(leak()[0], leak()[1:]...).Run(); err != nil {
			return err
		}
	}
	time.Sleep(100 * time.Millisecond) // For the last orphan to die.
	zombies := 0
	processes, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, process := range processes {
		if status, _ := os.ReadFile(process); strings.Contains(string(status), "\nState:\tZ") {
			zombies++
		}
	}
	health := exec.Command(initbox, "health")
	verdict, err := health.CombinedOutput()
	if health.ProcessState == nil {
		return err
	}
	fmt.Printf("  zombies: %d\n  initbox health (status %d): %s", zombies, health.ProcessState.ExitCode(), verdict)
	if os.Getpid() == 1 {
		return inspect(initbox)
	}
	return nil
}

// inspect looks at the namespace as a debug container that has joined it would.
func inspect(initbox string) error {
	table, err := exec.Command(initbox, "inspect").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initbox inspect: %w: %s", err, table)
	}
	fmt.Println("  initbox inspect, as from a debug container:")
	for line := range strings.Lines(string(table)) {
		fmt.Println(strings.TrimRight("    "+line, " \n"))
	}
	return nil
}
