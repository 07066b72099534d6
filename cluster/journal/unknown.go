package journal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// A later version may have written fields that a record's type lacks here. An
// update carries them over, at any depth, to the value that they belong to.
//
// A struct tag says which value that is. `journal:"id"` marks the field that tells
// a struct from another in its place, such as a neighbour in a list or one that
// replaces it. `journal:"uid"` does so throughout the record, for a struct that
// moves from one field to another. Without a tag, a struct is known by its place.

type object = map[string]json.RawMessage

// identity is a struct's type and the JSON of its tagged field.
type identity struct {
	of reflect.Type
	id string
}

// keepUnknown returns changed, with those fields of stored that t lacks. Both are JSON of t.
func keepUnknown(t reflect.Type, stored, changed json.RawMessage) json.RawMessage {
	m := merger{moving: map[identity]object{}}
	m.index(t, stored)
	return m.merge(t, stored, changed)
}

// hasUnknown reports whether stored has a field at its top that t lacks.
func hasUnknown(t reflect.Type, stored json.RawMessage) bool {
	return isStruct(t) && len(layoutOf(t).unknown(decodeAs[object](stored))) > 0
}

type merger struct {
	// moving holds the stored structs that have a uid.
	moving map[identity]object
}

func (m merger) index(t reflect.Type, stored json.RawMessage) {
	switch {
	case t.Kind() == reflect.Pointer:
		m.index(t.Elem(), stored)
	case t.Kind() == reflect.Slice:
		for _, item := range decodeAs[[]json.RawMessage](stored) {
			m.index(t.Elem(), item)
		}
	case t.Kind() == reflect.Map:
		for _, item := range decodeAs[object](stored) {
			m.index(t.Elem(), item)
		}
	case isStruct(t):
		l, fields := layoutOf(t), decodeAs[object](stored)
		if l.moves && fields != nil {
			m.moving[identity{t, string(fields[l.id])}] = fields
		}
		for name, value := range fields {
			if field, ok := l.fields[name]; ok {
				m.index(field, value)
			}
		}
	}
}

func (m merger) merge(t reflect.Type, stored, changed json.RawMessage) json.RawMessage {
	switch {
	case t.Kind() == reflect.Pointer:
		return m.merge(t.Elem(), stored, changed)
	case t.Kind() == reflect.Slice:
		return m.mergeList(t.Elem(), decodeAs[[]json.RawMessage](stored), changed)
	case t.Kind() == reflect.Map:
		before, after := decodeAs[object](stored), decodeAs[object](changed)
		for key, item := range after {
			after[key] = m.merge(t.Elem(), before[key], item)
		}
		return encodeOr(after, changed)
	case isStruct(t):
		return m.mergeStruct(t, decodeAs[object](stored), changed)
	}
	return changed
}

func (m merger) mergeList(item reflect.Type, before []json.RawMessage, changed json.RawMessage) json.RawMessage {
	after := decodeAs[[]json.RawMessage](changed)
	var id string
	if isStruct(item) {
		id = layoutOf(item).id
	}
	ids := make([]string, len(before))
	for i, stored := range before {
		ids[i] = string(decodeAs[object](stored)[id])
	}
	for i := range after {
		at := i
		if id != "" {
			at = slices.Index(ids, string(decodeAs[object](after[i])[id]))
		}
		var stored json.RawMessage
		if at >= 0 && at < len(before) {
			stored = before[at]
		}
		after[i] = m.merge(item, stored, after[i])
	}
	return encodeOr(after, changed)
}

func (m merger) mergeStruct(t reflect.Type, before object, changed json.RawMessage) json.RawMessage {
	l, after := layoutOf(t), decodeAs[object](changed)
	if after == nil {
		return changed
	}
	if l.id != "" && !bytes.Equal(before[l.id], after[l.id]) {
		before = m.moving[identity{t, string(after[l.id])}]
	}
	for name, field := range l.fields {
		if value, ok := after[name]; ok {
			after[name] = m.merge(field, before[name], value)
		} else if readsAsZero(field, before[name]) {
			after[name] = before[name]
		}
	}
	for _, name := range l.unknown(before) {
		after[name] = before[name]
	}
	return encodeOr(after, changed)
}

// readsAsZero finds a struct that is left out only because all its fields are unknown.
func readsAsZero(t reflect.Type, stored json.RawMessage) bool {
	value := reflect.New(t)
	return isStruct(t) && json.Unmarshal(stored, value.Interface()) == nil && value.Elem().IsZero()
}

// layout is a struct's fields by their names in JSON, and the name of the tagged one.
type layout struct {
	fields map[string]reflect.Type
	id     string
	moves  bool
}

func layoutOf(t reflect.Type) layout {
	l := layout{fields: map[string]reflect.Type{}}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || name == "-" || field.Anonymous && name == "" {
			continue
		}
		name = cmp.Or(name, field.Name)
		l.fields[name] = field.Type
		if tag := field.Tag.Get("journal"); tag != "" {
			l.id, l.moves = name, tag == "uid"
		}
	}
	return l
}

func (l layout) unknown(stored object) (names []string) {
	for name := range stored {
		if _, ok := l.fields[name]; !ok {
			names = append(names, name)
		}
	}
	return names
}

// isStruct is false for one that writes its own JSON, such as a time.
func isStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]())
}

// decodeAs returns nil for JSON that is absent, null or of another shape.
func decodeAs[T object | []json.RawMessage](raw json.RawMessage) (value T) {
	if json.Unmarshal(raw, &value) != nil {
		return nil
	}
	return value
}

// encodeOr returns the JSON of what decodeAs gave, or else what that could not decode.
func encodeOr[T object | []json.RawMessage](value T, undecoded json.RawMessage) json.RawMessage {
	encoded, err := json.Marshal(value)
	if value == nil || err != nil {
		return undecoded
	}
	return encoded
}
