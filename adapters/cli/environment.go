package cli

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Environment is all that the command line uses of its process.
type Environment struct {
	Args           []string
	Getenv         func(string) string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Interactive says that a person at a terminal can answer on Stdin.
	Interactive bool
	// Columns is the width of the terminal behind Stdout, or 0 if there is none.
	Columns func() int
}

// Process returns the environment of this process.
func Process() Environment {
	return Environment{
		Args: os.Args[1:], Getenv: os.Getenv, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		Interactive: term.IsTerminal(int(os.Stdin.Fd())),
		Columns: func() int {
			columns, _, err := term.GetSize(int(os.Stdout.Fd()))
			if err != nil || os.Getenv("TERM") == "dumb" {
				return 0
			}
			return columns
		},
	}
}
