package main

import (
	"fmt"

	"github.com/urfave/cli/v2"
)

// bashCompletion lists the words itself. cli's way, which runs the binary with a last argument
// --generate-bash-completion, would take that argument from a workload that has it too.
const bashCompletion = `_initbox() {
  local word=${COMP_WORDS[$COMP_CWORD]} words=
  if [ "$COMP_CWORD" = 1 ]; then
    words='{{range .VisibleCommands}}{{.Name}} {{end}}--help --version'
  elif [[ $word != -* && ${COMP_WORDS[1]} == completion ]]; then
    words='bash zsh fish'
  elif [[ $word == -* && ${COMP_LINE:0:$COMP_POINT} != *' -- '* ]]; then
    case ${COMP_WORDS[1]} in
{{- range .VisibleCommands}}
      {{.Name}}) words='{{range .Flags}}--{{.Name}} {{end}}--help' ;;
{{- end}}
    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _initbox initbox
`

// zshCompletion has zsh use bash's.
const zshCompletion = `(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
autoload -Uz bashcompinit && bashcompinit
` + bashCompletion

// fishCompletion stands in for cli's, which would offer no file as the value of a flag such as --root.
// Only the word after initbox is the command, since a workload's arguments may hold the same names.
const fishCompletion = `complete -c initbox -l help
complete -c initbox -n __fish_use_subcommand -l version
complete -c initbox -n 'contains -- completion (commandline -opc)[2]' -f -a 'bash zsh fish'
{{range .VisibleCommands}}{{$command := .Name -}}
complete -c initbox -n __fish_use_subcommand -f -a {{.Name}} -d {{printf "%q" .Usage}}
{{range .Flags -}}
complete -c initbox -n 'contains -- {{$command}} (commandline -opc)[2]' -l {{.Name}}{{if .TakesValue}} -r{{end}}
{{end}}{{end}}`

const completionExample = "source <(initbox completion bash)"

func completionCommand() *command {
	return &command{
		name:        "completion",
		usage:       "print a script with which a shell completes commands and flags",
		description: "Print a script with which bash, zsh or fish completes initbox's commands and flags.",
		example:     completionExample,
		operands:    "bash|zsh|fish",
		ownOptions:  func() []*option { return nil },
		run:         func(operands []string) (int, error) { return 0, printCompletion(operands) },
	}
}

func printCompletion(operands []string) error {
	scripts := map[string]string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}
	if len(operands) != 1 || scripts[operands[0]] == "" {
		return fmt.Errorf("completion takes one shell, which is bash, zsh or fish, as in %q", completionExample)
	}
	out := standardOutput()
	cli.HelpPrinter(out, scripts[operands[0]], newApp(newCommands()...))
	return out.lost
}
