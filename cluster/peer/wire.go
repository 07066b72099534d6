package peer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

// protocolVersion rises when old and new peers could misread each other.
const protocolVersion = "1"

const (
	alpnHTTP1 = "http/1.1"
	alpnHTTP2 = "h2"

	pathGreeting = "/drover/greeting"
	pathCall     = "/drover/call/"
	pathUpload   = "/drover/upload/"
	pathForward  = "/drover/forward"
	pathTunnel   = "/drover/tunnel"

	headerProtocol = "Drover-Protocol"
	headerToken    = "Drover-Token"
	headerFrom     = "Drover-From"
	headerTo       = "Drover-To"
	// headerLeaderOnly marks a request that only the leader may run.
	headerLeaderOnly = "Drover-Leader-Only"
	// headerFailure marks an answer whose body is a failure.
	headerFailure = "Drover-Failure"
)

// ErrNotSent matches an error after which the request is known not to have
// run, and its body not to have been read.
var ErrNotSent = errors.New("the request was not sent")

type notSentError struct{ error }

func (notSentError) Is(target error) bool { return target == ErrNotSent }
func (e notSentError) Unwrap() error      { return e.error }

// A refusal is why a listener did not run a request.
type refusal string

const (
	refusedSecret     refusal = "secret"
	refusedProtocol   refusal = "protocol"
	refusedWrongNode  refusal = "wrong_node"
	refusedNotLeader  refusal = "not_leader"
	refusedUnknown    refusal = "unknown_method"
	refusedMalformed  refusal = "malformed"
	refusedOversized  refusal = "oversized"
	refusedConnection refusal = "connection_limit"
)

// failure is an error on the wire. Refusal is empty if a handler ran.
type failure struct {
	Message string     `json:"message"`
	Kind    fault.Kind `json:"kind,omitempty"`
	Refusal refusal    `json:"refusal,omitempty"`
	// Leader is who leads, as far as the node that answers knows.
	Leader string `json:"leader,omitempty"`
}

func (f *failure) Error() string { return f.Message }

// Is makes a listener's "unknown method" match errors.ErrUnsupported.
func (f *failure) Is(target error) bool {
	return target == errors.ErrUnsupported && f.Refusal == refusedUnknown
}

// asError is the failure as its caller gets it.
func (f *failure) asError() error {
	if f.Kind == "" {
		return f
	}
	return &fault.Error{Kind: f.Kind, Err: f}
}

func (f *failure) status() int {
	switch f.Refusal {
	case refusedSecret:
		return http.StatusUnauthorized
	case refusedProtocol, refusedMalformed:
		return http.StatusBadRequest
	case refusedWrongNode, refusedNotLeader:
		return http.StatusMisdirectedRequest
	case refusedUnknown:
		return http.StatusNotFound
	case refusedOversized:
		return http.StatusRequestEntityTooLarge
	default:
		return http.StatusInternalServerError
	}
}

func refuse(why refusal, format string, args ...any) *failure {
	kind := fault.Unavailable
	switch why {
	case refusedMalformed, refusedOversized:
		kind = fault.Invalid
	case refusedNotLeader:
		kind = fault.NotLeader
	default:
	}
	return &failure{Message: fmt.Sprintf(format, args...), Kind: kind, Refusal: why}
}

// failed keeps only a handler's text and kind. A refusal that the handler met
// further on must not read as a refusal of the request that it was running.
func failed(err error) *failure {
	return &failure{Message: err.Error(), Kind: fault.KindOf(err)}
}

func shorten(message string) string {
	if len(message) > maxErrorBytes {
		return message[:maxErrorBytes] + "…"
	}
	return message
}

func writeFailure(w http.ResponseWriter, f *failure) {
	f.Message = shorten(f.Message)
	body, _ := json.Marshal(f) // Strings always marshal.
	w.Header().Set(headerFailure, "true")
	writeJSON(w, f.status(), body)
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // A caller that has gone needs no answer.
}

// checkAnswer returns the error that a response stands for, if any.
func checkAnswer(response *http.Response) error {
	switch version := response.Header.Get(headerProtocol); {
	case version == "":
		return fault.Unavailable.Errorf("the answer, HTTP %d, is not from a Drover peer listener: check the port and the scheme in DROVER_PEERS", response.StatusCode)
	case version != protocolVersion:
		return fault.Unavailable.Errorf("it speaks peer protocol %.20q and this process speaks %q: run the same release of Drover on both", version, protocolVersion)
	case response.Header.Get(headerFailure) == "":
		return nil
	}
	// JSON can spend six bytes on one.
	f, err := decode[failure](response.Body, 8*maxErrorBytes)
	if err != nil {
		return fault.Unavailable.Errorf("reading why the request failed: %w", err)
	}
	return f.asError()
}

func readAnswer[T any](response *http.Response, limit int64) (answer T, err error) {
	if err := checkAnswer(response); err != nil {
		return answer, err
	}
	return decodeAnswer[T](response.Body, limit)
}

func decodeAnswer[T any](body io.Reader, limit int64) (answer T, err error) {
	if answer, err = decode[T](body, limit); err != nil {
		return answer, fault.Unavailable.Errorf("reading the answer: %w", err)
	}
	return answer, nil
}

var errOversized = errors.New("the message is too large")

func decode[T any](r io.Reader, limit int64) (T, error) {
	var value, zero T
	body, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return zero, err
	}
	if int64(len(body)) > limit {
		return zero, fmt.Errorf("%w: the limit is %d bytes", errOversized, limit)
	}
	if err := json.Unmarshal(body, &value); err != nil {
		return zero, err
	}
	return value, nil
}

func encode[T any](value T, limit int64) ([]byte, error) {
	body, err := json.Marshal(value)
	if err == nil && int64(len(body)) > limit {
		return nil, fmt.Errorf("%w: it has %d bytes and the limit is %d", errOversized, len(body), limit)
	}
	return body, err
}

// parsePlace reads "", "cluster" or "cluster/node".
func parsePlace(text string) (fleet.Place, error) {
	if text == "" {
		return fleet.Place{}, nil
	}
	cluster, node, hasNode := strings.Cut(text, "/")
	err := fleet.CheckName("cluster", cluster)
	if err == nil && hasNode {
		err = fleet.CheckName("node", node)
	}
	if err != nil {
		return fleet.Place{}, err
	}
	return fleet.Place{Cluster: cluster, Node: node}, nil
}

// greeting is what a listener says of itself.
type greeting struct {
	Place  fleet.Place `json:"place"`
	Leader string      `json:"leader,omitempty"`
}

func readGreeting(response *http.Response) (greeting, error) {
	g, err := readAnswer[greeting](response, 4<<10)
	if err != nil {
		return greeting{}, err
	}
	if err := errors.Join(fleet.CheckName("cluster", g.Place.Cluster), fleet.CheckName("node", g.Place.Node)); err != nil {
		return greeting{}, fault.Unavailable.Errorf("reading the greeting: %w", err)
	}
	return g, nil
}
