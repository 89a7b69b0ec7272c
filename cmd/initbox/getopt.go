package main

import (
	"fmt"
	"strings"
)

// getopt reads options as the C library does, for the names that stand in for C programs.
type getopt struct {
	// short lists the options' letters. A letter that takes a value has a colon after it.
	short string
	// long gives the letter of each long option. Any prefix that is not ambiguous will do.
	long map[string]byte
}

// letterOption is an option that was given.
type letterOption struct {
	letter byte
	value  string
}

func (g getopt) parse(args []string) (options []letterOption, operands []string, err error) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		var found []letterOption
		var needsValue bool
		switch {
		case arg == "--":
			return options, args, nil
		case strings.HasPrefix(arg, "--"):
			found, needsValue, err = g.parseLong(arg)
		case strings.HasPrefix(arg, "-") && arg != "-":
			found, needsValue, err = g.parseCluster(arg)
		default:
			return options, append([]string{arg}, args...), nil
		}
		if needsValue && len(args) == 0 {
			err = fmt.Errorf("option %s needs a value", arg)
		} else if needsValue {
			found[len(found)-1].value = args[0]
			args = args[1:]
		}
		if err != nil {
			return nil, nil, err
		}
		options = append(options, found...)
	}
	return options, nil, nil
}

// parseCluster reads letters behind one dash, as in -sg or -e143. needsValue says that the next argument is a value.
func (g getopt) parseCluster(arg string) (found []letterOption, needsValue bool, err error) {
	for i := 1; i < len(arg); i++ {
		if arg[i] == ':' || strings.IndexByte(g.short, arg[i]) < 0 {
			return nil, false, fmt.Errorf("unknown option -%c", arg[i])
		}
		if g.takesValue(arg[i]) {
			return append(found, letterOption{arg[i], arg[i+1:]}), i+1 == len(arg), nil
		}
		found = append(found, letterOption{letter: arg[i]})
	}
	return found, false, nil
}

func (g getopt) parseLong(arg string) (found []letterOption, needsValue bool, err error) {
	name, value, attached := strings.Cut(arg[len("--"):], "=")
	for long, letter := range g.long {
		if strings.HasPrefix(long, name) {
			found = append(found, letterOption{letter, value})
		}
	}
	if len(found) != 1 || attached && !g.takesValue(found[0].letter) {
		return nil, false, fmt.Errorf("unknown option --%s", name)
	}
	return found, g.takesValue(found[0].letter) && !attached, nil
}

func (g getopt) takesValue(letter byte) bool { return strings.Contains(g.short, string(letter)+":") }
