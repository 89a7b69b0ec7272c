package bench

import (
	"fmt"
	"testing"

	"initbox/e2e/internal/lab"
)

func BenchmarkInspect(b *testing.B) { table(b, []string{"What", "Figure"}, figure{"inspect", inspect}) }

// inspect puts 50 processes, one in five a zombie, into each of more and more containers.
func inspect(b *testing.B) {
	lab.Need(b, "ps")
	const each = 50
	kubepods := lab.NewCgroup(b, "pids")
	kubepods.Set("pids.max", 20_000)
	var containers []lab.Cgroup
	for i := range 200 {
		pod := kubepods.Named(fmt.Sprintf("pod%032x", i))
		pod.Set("pids.max", 4096)
		containers = append(containers, pod.Named(fmt.Sprintf("%064x", i)))
	}
	node, filled := lab.Serve(b, lab.Spec{}), 0
	for _, count := range []int{50, 100, 200} {
		for ; filled < count; filled++ {
			node.Run("sh", "-c", fmt.Sprintf(`echo 0 >%s/cgroup.procs; { actor "sleepers %d" "zombies %d" "say set" sleep 2>/dev/null & } | read _`,
				containers[filled].Dir, each*4/5-1, each/5)).Exits(0)
		}
		node.Run("initbox", "inspect").Exits(0).Shows(fmt.Sprintf("and %d more", count+1-10))
		ms := timeInside(node, 11, []int{0, 0}, []string{"initbox", "inspect"}, []string{"ps", "-eo", "stat,ppid,comm,cgroup"})
		row(fmt.Sprintf("`inspect` on %d processes in %d cgroups; `ps -eo stat,ppid,comm,cgroup`", count*each, count),
			fmt.Sprintf("%.0f ms (%.2f× `ps`); %.0f ms", ms[0], ms[0]/ms[1], ms[1]))
	}
}
