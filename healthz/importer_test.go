package healthz

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// The program is made by a plain "go build", which uses cgo where there is a C compiler.
func TestAnotherModuleCanUseThePackageUnharmed(t *testing.T) {
	project, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	module := files{
		"go.mod": strings.Replace(read(t, "../go.mod"), "module initbox", "module importer", 1) +
			fmt.Sprintf("require initbox v0.0.0\nreplace initbox => %q\n", project),
		"go.sum":  read(t, "../go.sum"),
		"main.go": read(t, "testdata/importer/main.go"),
	}.write(t)
	build := exec.Command("go", "build")
	build.Dir = module
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}

	const want = `descriptors that Probe has left: 0
forced collections: 0
GOGC: 150
GOMAXPROCS: 3
child: exit status 7
signal: user defined signal 1
`
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute) // This only catches a hang.
	defer cancel()
	var log strings.Builder
	importer := exec.CommandContext(ctx, module+"/importer")
	importer.Stderr = &log
	got, err := importer.Output()
	if err != nil || string(got) != want || strings.Contains(log.String(), "cannot listen") {
		t.Errorf("%v:\n%s%s", err, got, &log)
	}
}

func TestImporterIsNotTakenForAnInit(t *testing.T) {
	f := layouts["Docker, v2"].files()
	f.add(live(40, 1, "helm", 1), v2("/"))
	f.add(live(41, 1, "helm", 1), v2("/"))
	options := Defaults()
	options.MaxZombies, options.MinFreePIDs = 1, Off
	m := f.monitor(t, options)
	m.service = Service{}
	if err := m.Check(); !strings.Contains(fmt.Sprint(err), "under PID 1 server, which does not reap") {
		t.Error(err)
	}
	if got := series(m.server.metrics); !strings.Contains(got, "initbox_leftover_tasks 0\n") || !strings.Contains(got, "initbox_orphans 0\n") {
		t.Errorf("its own children count as orphans:\n%s", got)
	}
	if in := inspect(t, f); strings.Contains(in.Table(1000, true), "an init that has fallen behind") {
		t.Error(in.Table(1000, true))
	}
}

func TestZeroAndImpossibleValuesGetAClearAnswer(t *testing.T) {
	watch := func(change func(*Options)) error {
		options := Defaults()
		change(&options)
		_, err := Watch(options)
		return err
	}
	var noMonitor *Monitor
	var noContext context.Context
	noMonitor.Begin()
	new(Monitor).Begin()
	for name, c := range map[string]struct {
		got  any
		want string
	}{
		"no options":            {watch(func(o *Options) { *o = Options{} }), "Options.MaxPIDs of 0; use a count above 0 or Off, and start from Defaults()"},
		"automatic zombies":     {watch(func(o *Options) { o.MaxZombies = Auto }), "Options.MaxZombies of -2"},
		"automatic percentage":  {watch(func(o *Options) { o.MaxPIDPercent = Auto }), "Options.MaxPIDPercent of -2"},
		"too large a trial":     {watch(func(o *Options) { o.MinFreePIDs = MostFreePIDs + 1 }), "Options.MinFreePIDs of 4097"},
		"zero Monitor, Check":   {new(Monitor).Check(), "NewMonitor"},
		"zero Monitor, Prepare": {new(Monitor).Prepare(), "NewMonitor"},
		"nil Monitor":           {noMonitor.Check(), "NewMonitor"},
		"no context":            {Export(noContext, "", Service{}), "nil context"},
		"no address":            {Export(t.Context(), "", Service{}), `cannot listen on "": it must end in a port`},
		"zero Report":           {Report{}, "unhealthy: no check has been made"},
		"decoded zombies":       {User{Name: "server", Tasks: 3, Processes: 3, Zombies: true}, "3 zombies under server"},
		"decoded threads":       {User{Name: "java", Tasks: 40, Processes: 1}, "40 threads of java"},
		"decoded processes":     {User{Name: "git", Tasks: 6, Processes: 3}, "6 tasks in 3 live git processes"},
		"a limit with no usage": {Inspection{Containers: []Container{{Limit: new(5)}}}.Table(80, false), "(no cgroup)"},
		"no width":              {Inspection{Notes: []string{"on one line"}}.Table(0, false), "note: on one line\n"},
	} {
		if got := fmt.Sprint(c.got); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q in it", name, got, c.want)
		}
	}
}

func TestTimesThatAreNotPositiveMeanTheDefaults(t *testing.T) {
	for _, unset := range []time.Duration{0, Off, -time.Hour} {
		options := Defaults()
		options.HTTPTimeout, options.MinAge = unset, unset
		if c := (files{}).monitor(t, options).checker; c.HTTPTimeout != Defaults().HTTPTimeout || c.MinAge != 0 {
			t.Errorf("%v has become %+v", unset, c.Options)
		}
	}
}
