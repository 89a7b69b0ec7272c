package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Process is a process in a Box, with the PIDs that the test sees. It comes from the status file,
// so that the tests share no parser with the product.
type Process struct {
	PID, Parent, Threads int
	Name                 string
	State                byte
	// innerPID is its PID in the container.
	innerPID int
}

func (p Process) String() string { return fmt.Sprintf("%s(%c)", p.Name, p.State) }

// Status returns the fields of /proc/PID/status, or none if the process has gone.
func Status(pid int) map[string]string { return readStatus(fmt.Sprintf("/proc/%d/status", pid)) }

func readStatus(path string) map[string]string {
	content, _ := os.ReadFile(path)
	fields := map[string]string{}
	for line := range strings.Lines(string(content)) {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = strings.TrimSpace(value)
	}
	return fields
}

// Number returns the figure at the start of a field.
func Number(field string) int {
	figure, _, _ := strings.Cut(field, " ")
	n, _ := strconv.Atoi(figure)
	return n
}

// Wakeups counts the times that any thread of a process has gone to sleep.
func Wakeups(pid int) (total int) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	for _, thread := range threads {
		total += Number(readStatus(thread)["voluntary_ctxt_switches"])
	}
	return total
}

// Processes lists all in the container but its PID 1, each parent before its children, and siblings in the
// order of their starts. The machine's PIDs would not give that order, since they wrap around.
func (b *Box) Processes() []Process {
	children := map[int][]Process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid := Number(entry.Name()); pid != 0 {
			if status := Status(pid); status["State"] != "" {
				innerPID := Number(status["NSpid"][strings.LastIndex(status["NSpid"], "\t")+1:])
				p := Process{pid, Number(status["PPid"]), Number(status["Threads"]), status["Name"], status["State"][0], innerPID}
				children[p.Parent] = append(children[p.Parent], p)
			}
		}
	}
	for _, siblings := range children {
		slices.SortFunc(siblings, func(a, b Process) int { return a.innerPID - b.innerPID })
	}
	found := children[b.cmd.Process.Pid]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
	}
	return found
}

// Count returns how many of the container's processes match.
func (b *Box) Count(matches func(Process) bool) (count int) {
	for _, p := range b.Processes() {
		if matches(p) {
			count++
		}
	}
	return count
}

// Zombie is for Count.
func Zombie(p Process) bool { return p.State == 'Z' }

// Alive is for Count.
func Alive(name string) func(Process) bool {
	return func(p Process) bool { return p.Name == name && p.State != 'Z' }
}

// Stopped is for Count.
func Stopped(name string) func(Process) bool {
	return func(p Process) bool { return p.Name == name && p.State == 'T' }
}

// IsEmpty checks that nothing but PID 1 is in the container, dead or alive.
func (b *Box) IsEmpty() {
	b.t.Helper()
	if left := b.Processes(); len(left) > 0 {
		b.t.Errorf("left behind: %v", left)
	}
}
