package main

import (
	"errors"
	"fmt"
	"os"

	"initbox/internal/text"
)

// output is a stream that carries a command's product. It remembers the first write that failed,
// so that the command does not report success for what nobody got.
type output struct {
	file *os.File
	name string
	lost error
}

func standardOutput() *output { return &output{file: os.Stdout, name: "standard output"} }

func standardError() *output { return &output{file: os.Stderr, name: "standard error"} }

func (o *output) Write(data []byte) (int, error) {
	if o.lost != nil {
		return 0, o.lost
	}
	n, err := o.file.Write(data)
	if err != nil {
		o.lost = fmt.Errorf("cannot write to %s: %w", o.name, text.Cause(err))
	}
	return n, o.lost
}

// print writes s, and returns an error if s or anything before it was lost.
func (o *output) print(s string) error {
	_, err := o.Write([]byte(s))
	return err
}

// errAnswered ends a command that was only asked for a text, such as its help or its version.
// errors.Is also finds it in a lostAnswer, so only == tells that the text was written.
var errAnswered = errors.New("answered")

// lostAnswer ends a command as errAnswered does, but is a failure.
type lostAnswer struct{ error }

func (lostAnswer) Is(target error) bool { return target == errAnswered }

// answer prints what was asked for, and returns the error that ends the command.
func (o *output) answer(reply string) error {
	if err := o.print(reply); err != nil {
		return lostAnswer{err}
	}
	return errAnswered
}

func answer(reply string) error { return standardOutput().answer(reply) }
