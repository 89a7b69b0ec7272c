package entrypoint

func planCommand(s *startup, value string) ([]action, error) {
	return []action{{
		describe: fixedLine("run " + value),
		check:    withParsed(s, parseCommand, value, func(words []term) error { return s.checkProgram(words[0]) }),
		do: withParsed(s, parseCommand, value, func(words []term) error {
			return s.withExports(words[0].written, func(env []string) error {
				return s.execute("command "+words[0].written, texts(words), env)
			})
		}),
		letsOthersAct: true,
	}}, nil
}
