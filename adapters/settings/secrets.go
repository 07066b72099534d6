package settings

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	minSecretLength = 16
	maxSecrets      = 8
)

// Secrets are the shared secrets that authenticate peers. Printing them shows
// nothing.
type Secrets struct {
	current func() ([]string, error)
}

// Current returns the secret to send, then the others to accept. A secret file
// is read again at most once a second. If it has become unusable, Current
// returns the last good secrets together with the reason.
func (s *Secrets) Current() ([]string, error) { return s.current() }

func secret(into *string) func(string) error {
	return func(text string) error {
		*into = text
		return checkSecret(text)
	}
}

func checkSecret(text string) error {
	switch {
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return errors.New("a secret must be one line of UTF-8 text; `openssl rand -hex 32` makes one")
	case utf8.RuneCountInString(text) < minSecretLength:
		return fmt.Errorf("a secret needs %d characters or more; `openssl rand -hex 32` makes one", minSecretLength)
	}
	return nil
}

func (d *draft) loadSecrets() error {
	if d.secret != "" && d.secretFile != "" {
		return fmt.Errorf("%s and %s are both set: keep one", nameSecret, nameSecretFile)
	}
	if d.secret == "" && d.secretFile == "" {
		return fmt.Errorf("%s is not set, nor is %s: peers need a shared secret of %d characters or more", nameSecret, nameSecretFile, minSecretLength)
	}
	source, err := newReloading(func() (secrets []string, err error) {
		if d.secretFile == "" {
			secrets = []string{d.secret}
		} else if secrets, err = readSecretFile(d.secretFile); err != nil {
			return nil, err
		}
		if d.alternateSecret != "" {
			secrets = append(secrets, d.alternateSecret)
		}
		return secrets, nil
	})
	if err != nil {
		return err
	}
	d.Peer.Secrets = &Secrets{current: source.get}
	return nil
}

func readSecretFile(path string) ([]string, error) {
	content, err := readFile(nameSecretFile, path)
	if err != nil {
		return nil, err
	}
	secrets, err := parseSecrets(string(content))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", nameSecretFile, err)
	}
	return secrets, nil
}

func parseSecrets(content string) ([]string, error) {
	var secrets []string
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), "\n") {
		if line = tidy(line); line == "" {
			continue
		}
		// A comment would be accepted as a secret, and one that is easy to guess.
		if strings.HasPrefix(line, "#") {
			return nil, fmt.Errorf("line %d starts with #: every line is a secret, so remove comments, or choose a secret that starts otherwise", i+1)
		}
		if strings.HasPrefix(line, nameSecret+"=") {
			return nil, fmt.Errorf("line %d sets a variable: write the secret alone", i+1)
		}
		if err := checkSecret(line); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		secrets = append(secrets, line)
	}
	if len(secrets) == 0 || len(secrets) > maxSecrets {
		return nil, fmt.Errorf("the file holds %d secrets: it needs 1 to %d, one a line", len(secrets), maxSecrets)
	}
	return secrets, nil
}
