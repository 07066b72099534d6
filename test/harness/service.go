package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// ErrExited says that a program ended before it was ready. The error that wraps
// it quotes the end of the log.
var ErrExited = errors.New("exited while starting")

// service is what nodes and proxies share: a seat, a log, and the program that
// runs there now.
type service struct {
	*endpoint
	// Name is the node's name in its cluster, or proxy-<index>.
	Name string

	fleet   *Fleet
	seat    seat
	logFile string

	mu      sync.Mutex
	current instance
	paused  bool
}

func newService(ctx context.Context, f *Fleet, cluster, name string) (*service, error) {
	at, err := f.driver.seat(ctx, cluster)
	if err != nil {
		return nil, err
	}
	end, err := newEndpoint("http://"+at.address(restPort), at.address(grpcPort))
	if err != nil {
		return nil, err
	}
	s := &service{endpoint: end, Name: name, fleet: f, seat: at, logFile: filepath.Join(f.Dir, "logs", cluster, name+".log")}
	return s, os.MkdirAll(filepath.Dir(s.logFile), 0o750)
}

func (s *service) launch(ctx context.Context, binary Binary, env Env, args ...string) error {
	file, err := s.fleet.file(ctx, binary)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil && !hasExited(s.current) {
		return fmt.Errorf("starting %s: it is running already", s.Name)
	}
	log, err := os.OpenFile(s.logFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	launched, err := s.fleet.driver.launch(ctx, program{file: file, args: args, env: env, seat: s.seat, log: log})
	if err != nil {
		return fmt.Errorf("starting %s: %w", s.Name, err)
	}
	s.current, s.paused = launched, false
	return nil
}

func (s *service) awaitReady(ctx context.Context, ready func() error) error {
	err := Await(ctx, s.Name+" to be ready", func() error {
		if !s.Running() {
			return GiveUp(ErrExited)
		}
		return ready()
	})
	if err != nil {
		const quoted = 3000
		log := s.Logs()
		return fmt.Errorf("%w; its log ends:\n%s", err, log[max(0, len(log)-quoted):])
	}
	s.conn.ResetConnectBackoff()
	return nil
}

// Root returns a client with the root key.
func (s *service) Root() *Client { return s.Client(s.fleet.RootKey) }

// Running reports whether the program is alive, paused or not.
func (s *service) Running() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current != nil && !hasExited(s.current)
}

func (s *service) answering() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current != nil && !hasExited(s.current) && !s.paused
}

// PID is the program's process id on this machine, or 0 if it never ran.
func (s *service) PID() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		return 0
	}
	return s.current.pid()
}

// Logs returns all that the program has printed, across restarts.
func (s *service) Logs() string {
	log, _ := os.ReadFile(s.logFile) // There is none before the first start.
	return string(log)
}

// Kill ends the program as kill -9 does, and waits until it is gone.
func (s *service) Kill(ctx context.Context) error { return s.end(ctx, syscall.SIGKILL) }

// Stop asks the program to shut down, and waits until it has.
func (s *service) Stop(ctx context.Context) error { return s.end(ctx, syscall.SIGTERM) }

func (s *service) end(ctx context.Context, sig syscall.Signal) error {
	s.mu.Lock()
	current, paused := s.current, s.paused
	s.mu.Unlock()
	if current == nil || hasExited(current) {
		return nil
	}
	// The signal fails if the program has just ended, which the wait finds out.
	signalErr := current.signal(ctx, sig)
	if paused && sig != syscall.SIGKILL {
		signalErr = errors.Join(signalErr, s.Resume(ctx))
	}
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	select {
	case <-current.exited():
		s.http.CloseIdleConnections()
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for %s to end: %w", s.Name, errors.Join(ctx.Err(), signalErr))
	}
}

// Pause freezes the program: its connections stay open and nothing answers.
func (s *service) Pause(ctx context.Context) error { return s.freeze(ctx, syscall.SIGSTOP) }

// Resume lets a paused program go on.
func (s *service) Resume(ctx context.Context) error { return s.freeze(ctx, syscall.SIGCONT) }

func (s *service) freeze(ctx context.Context, sig syscall.Signal) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil || hasExited(s.current) {
		return fmt.Errorf("%s is not running", s.Name)
	}
	pause := sig == syscall.SIGSTOP
	if s.paused == pause {
		return nil
	}
	if err := s.current.signal(ctx, sig); err != nil {
		return fmt.Errorf("signalling %s: %w", s.Name, err)
	}
	s.paused = pause
	return nil
}
