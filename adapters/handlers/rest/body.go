package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// maxBodyBytes is far above the largest request that can be valid.
const maxBodyBytes = 64 << 10

func readBody(r io.Reader) ([]byte, error) {
	body, err := io.ReadAll(r)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, statusError{http.StatusRequestEntityTooLarge, fmt.Errorf("the body is larger than %d bytes", maxBodyBytes)}
	} else if err != nil {
		return nil, statusError{http.StatusBadRequest, fmt.Errorf("read the body: %w", err)}
	}
	return body, nil
}

// decodeStrictly refuses unknown fields, so that a mistyped dry_run cannot start a move.
func decodeStrictly(r io.Reader, into any) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return explain(err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return statusError{http.StatusBadRequest, errors.New("the body goes on after its JSON object")}
	}
	return nil
}

func explain(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field, want := wrong.Field, wrong.Type.Kind().String()
		if field == "" {
			field = "the body"
		}
		if word, ok := map[string]string{"struct": "an object", "string": "a string", "bool": "true or false", "int64": "a whole number", "float64": "a number", "slice": "a list"}[want]; ok {
			want = word
		}
		return statusError{http.StatusUnprocessableEntity, fmt.Errorf("%s must be %s, and is a JSON %.40s", field, want, wrong.Value)}
	}
	if field, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		return statusError{http.StatusUnprocessableEntity, fmt.Errorf("the body has an unknown field %.140s", field)}
	}
	return statusError{http.StatusBadRequest, fmt.Errorf("the body is not valid JSON: %w", err)}
}
