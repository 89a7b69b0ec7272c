package main

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/cmd/initbox/internal/preset"
	"initbox/internal/environ"
	"initbox/internal/log"
	"initbox/reaper"
)

func (s *initSettings) presetOption() *option {
	return &option{
		name: "preset", byDefault: preset.Auto, category: "Presets", set: into(&s.preset, preset.Parse),
		help: "take the defaults for the program `NAME`, or none",
	}
}

// applyPreset changes the defaults of the options that the user has not given. args are those that the workload
// will have. It returns a line that says what it has set, or "" if no preset applies.
func (s *initSettings) applyPreset(args []string, workload *reaper.Command) (line string) {
	p, found := preset.Choose(s.preset, args, workload.Env)
	keepPresetFromInnerInit(s.preset, p, args, workload)
	if !found {
		if s.preset == preset.Auto && !s.option("on-stuck").isGiven() {
			s.RestartIfStuck = preset.RestartsByName
		}
		return ""
	}
	s.Program = p.Name
	var applied []string
	note := func(o *option, value string) {
		o.byDefault = value
		applied = append(applied, "--"+o.name+" "+value)
	}
	for _, d := range p.Defaults {
		if o := s.option(d.Flag); !o.isGiven() {
			note(o, d.Value)
			_ = o.set(d.Value) // A test gives each preset's values to their flags.
		}
	}
	if o := s.option("on-stuck"); p.RestartsIf != nil && !o.isGiven() {
		note(o, "("+p.RestartsWhen+")")
		s.RestartIfStuck = func(_ string, env []string) bool { return p.RestartsIf(env) }
	}
	if p.DropsSIGTERM && !s.plansTheStop() {
		note(s.option("rewrite"), "TERM:0")
		s.rewrite(unix.SIGTERM, 0)
	}
	line = strings.TrimSpace("preset " + p.Name + ": " + strings.Join(applied, " "))
	log.Infof("%s", line)
	return line
}

// plansTheStop reports whether the user has a setting that needs SIGTERM to be a request to stop.
func (s *initSettings) plansTheStop() bool {
	_, isRewritten := s.Rewrites[unix.SIGTERM]
	return isRewritten || s.StopDelay > 0 || s.StopTimeout > 0
}

// keepPresetFromInnerInit lets only this initbox choose, where another may stand between us and the program.
// chosen is the zero Preset if none applies.
func keepPresetFromInnerInit(setting string, chosen preset.Preset, args []string, workload *reaper.Command) {
	const variable = variablePrefix + "PRESET"
	if setting == preset.Auto && chosen.Name == "" {
		return
	}
	env := environ.Env(workload.Env)
	env.Unset(variable)
	if len(args) > 0 && path.Base(args[0]) != chosen.Name {
		env = append(env, variable+"="+preset.None)
	}
	workload.Env = env
}

func (s *initSettings) namesPreset() bool {
	return !slices.Contains([]string{"", preset.Auto, preset.None}, s.preset)
}
