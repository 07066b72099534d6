package workload

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/droverdb/drover/test/harness"
)

// Model is what a collection or tenant must hold.
type Model struct {
	objects map[string]harness.Object
	// unsure holds the ids whose last write failed, and so may have happened or not.
	unsure map[string]bool
}

// NewModel starts from objects as they were read from the server.
func NewModel(objects []harness.Object) *Model {
	m := &Model{objects: map[string]harness.Object{}, unsure: map[string]bool{}}
	for _, object := range objects {
		m.objects[object.ID] = object
	}
	return m
}

// Len counts the objects.
func (m *Model) Len() int { return len(m.objects) }

// Check compares every property, vector bit and timestamp, and names the first
// few objects that are missing, different, or there though they should not be.
func (m *Model) Check(actual []harness.Object) error {
	var faults []string
	missing := maps.Clone(m.objects)
	for _, got := range actual {
		want, expected := missing[got.ID]
		delete(missing, got.ID)
		switch {
		case m.unsure[got.ID]:
		case !expected:
			faults = append(faults, got.ID+" should not be there")
		case difference(want, got) != "":
			faults = append(faults, got.ID+" "+difference(want, got))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(missing)) {
		if !m.unsure[id] {
			faults = append(faults, id+" is missing")
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("%d objects are wrong, of %d: %s", len(faults), len(m.objects), strings.Join(faults[:min(5, len(faults))], "; "))
}

func difference(want, got harness.Object) string {
	sameBits := func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }
	switch {
	case !reflect.DeepEqual(want.Properties, got.Properties):
		return fmt.Sprintf("has properties %.200v, not %.200v", got.Properties, want.Properties)
	case !slices.EqualFunc(want.Vector, got.Vector, sameBits) || !reflect.DeepEqual(want.Vectors, got.Vectors):
		return "has another vector"
	case want.Created != got.Created || want.Updated != got.Updated:
		return fmt.Sprintf("has times %d and %d, not %d and %d", got.Created, got.Updated, want.Created, want.Updated)
	}
	return ""
}
