package namelist_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/droverdb/drover/internal/namelist"
)

func TestALongListIsCut(t *testing.T) {
	twenty := strings.Repeat("a, ", 19) + "a"
	for count, want := range map[int]string{0: "", 2: "a, a", 20: twenty, 23: twenty + " and 3 more"} {
		assert.Equal(t, want, namelist.Join(slices.Repeat([]string{"a"}, count)))
	}
}
