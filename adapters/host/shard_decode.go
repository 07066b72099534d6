package host

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"

	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/entities/schema"
	"github.com/weaviate/weaviate/entities/storobj"
)

// objectHeaderBytes is a stored object's version, doc id, kind, id and two times.
const objectHeaderBytes = 1 + 8 + 1 + 16 + 8 + 8

// decoder reads a collection's stored objects by its schema. The host goes by
// shape, and so takes some object properties for places, phone numbers or references.
type decoder struct {
	collection string
	nested     []string
}

func decoderOf(collection string, class *models.Class) decoder {
	return decoder{collection: collection, nested: nestedProperties(class)}
}

// nestedProperties names those of type object and object[].
func nestedProperties(class *models.Class) (names []string) {
	if class == nil {
		return nil
	}
	for _, property := range class.Properties {
		if _, nested := schema.AsNested(property.DataType); nested {
			names = append(names, property.Name)
		}
	}
	return names
}

func (d decoder) decode(stored []byte) (*storobj.Object, error) {
	object, err := storobj.FromBinaryDisk(stored, d.collection)
	if len(d.nested) == 0 || err == nil && !slices.ContainsFunc(d.nested, func(name string) bool { return mistaken(valueOf(object, name)) }) {
		return object, err
	}
	// The host guesses only at the top level, so it is given each value one level down.
	if stored, err = d.wrapNested(stored); err != nil {
		return nil, err
	}
	if object, err = storobj.FromBinaryDisk(stored, d.collection); err != nil {
		return nil, err
	}
	properties, _ := object.Properties().(map[string]any)
	for _, name := range d.nested {
		if wrapper, ok := properties[name].(map[string]any); ok {
			properties[name] = wrapper["value"]
		}
	}
	return object, nil
}

func mistaken(nested any) bool {
	switch nested.(type) {
	case *models.GeoCoordinates, *models.PhoneNumber, models.MultipleRef:
		return true
	}
	return false
}

// wrapNested returns a stored object with {"value": v} for each nested value v.
func (d decoder) wrapNested(stored []byte) ([]byte, error) {
	short := errors.New("the stored object is cut short")
	// The vector and the collection's name come first, each after its count of elements.
	at := objectHeaderBytes
	for _, elementBytes := range []int{4, 1} {
		if len(stored) < at+2 {
			return nil, short
		}
		at += 2 + elementBytes*int(binary.LittleEndian.Uint16(stored[at:]))
	}
	if len(stored) < at+4 {
		return nil, short
	}
	end := at + 4 + int(binary.LittleEndian.Uint32(stored[at:]))
	if len(stored) < end {
		return nil, short
	}
	var properties map[string]json.RawMessage
	if err := json.Unmarshal(stored[at+4:end], &properties); err != nil {
		return nil, err
	}
	for _, name := range d.nested {
		if value, ok := properties[name]; ok {
			properties[name] = slices.Concat([]byte(`{"value":`), value, []byte(`}`))
		}
	}
	wrapped, err := json.Marshal(properties)
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(wrapped))) //nolint:gosec // The host takes no object of that size.
	return slices.Concat(stored[:at], length, wrapped, stored[end:]), err
}
