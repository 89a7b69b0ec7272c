package main

import "github.com/urfave/cli/v2"

const appHelp = `{{.Name}} {{.Usage}}.

Usage: {{.Name}} COMMAND [FLAGS] [-- PROGRAM [ARGUMENT...]]

Commands:
{{- range .VisibleCommands}}
  {{printf "%-11s" .Name}} {{.Usage}}
                {{.UsageText}}
{{- end}}

"initbox COMMAND --help" lists a command's flags, and "initbox --version" the version.
Under the names tini, tini-static, docker-init, podman-init, dumb-init, entrypoint.sh,
docker-entrypoint.sh and uid_entrypoint.sh, it stands in for those programs.
`

// commandHelp keeps the flags in their order, which is that of the entrypoint's steps. cli's own
// template would sort them.
const commandHelp = `{{.Description}}

Usage: initbox {{.Name}} [FLAGS]{{with .ArgsUsage}} {{.}}{{end}}

Example:
  {{.UsageText}}

Each flag also has the variable shown; a flag wins.
{{- $category := ""}}
{{- range .VisibleFlags}}{{if not .Elsewhere}}
{{- if ne .Category $category}}{{$category = .Category}}

{{.Category}}:
{{- end}}
  {{printf "--%s %s" .Name .Placeholder | printf "%-36s"}} {{index .EnvVars 0}}
      {{.Usage}}{{if .Repeatable}}; repeatable{{end}}{{with .DefaultText}} (default: {{.}}){{end}}
{{- end}}{{end}}
`

// helpFlags returns the flags with which any command prints a text in place of its work.
func helpFlags() []cli.Flag {
	return []cli.Flag{hiddenSwitch("help"), hiddenSwitch("h"), hiddenSwitch("version")}
}

// showHelp is "initbox help [COMMAND]".
func showHelp(ctx *cli.Context) error {
	if command := ctx.App.Command(ctx.Args().First()); command != nil && !command.Hidden {
		return showCommandHelp(command)
	}
	return printTemplate(ctx.App.CustomAppHelpTemplate, ctx.App)
}

func showCommandHelp(command *cli.Command) error {
	return printTemplate(command.CustomHelpTemplate, command)
}

// printTemplate has cli print a template, and returns an error if the text was lost.
func printTemplate(template string, data any) error {
	out := standardOutput()
	cli.HelpPrinter(out, template, data)
	return out.lost
}

func showVersion(*cli.Context) error { return standardOutput().print(versionLine()) }
