package workload

import (
	"bytes"
	"compress/gzip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

const twoImages = "\x00\x00\x08\x03" + "\x00\x00\x00\x02" + "\x00\x00\x00\x01" + "\x00\x00\x00\x02" + "\x00\xff" + "\x33\x00"

func gzipped(t *testing.T, content string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(content))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func TestImagesAreReadGzippedOrNot(t *testing.T) {
	for _, content := range []string{twoImages, gzipped(t, twoImages)} {
		dataset, err := readIDX(bytes.NewBufferString(content))
		require.NoError(t, err)
		assert.Equal(t, Dataset{{0, 1}, {0.2, 0}}, dataset)
	}
}

func TestAWrongFileIsRefusedWithItsFault(t *testing.T) {
	packed := gzipped(t, twoImages)
	for complaint, content := range map[string]string{
		"no header":              "",
		"not in the IDX format":  "id,vector\n1,0.5\n",
		"labels, not images":     "\x00\x00\x08\x01\x00\x00\x00\x01\x07",
		"not unsigned bytes":     "\x00\x00\x0d\x02",
		"header is cut short":    twoImages[:9],
		"after 1 of 2 images":    twoImages[:len(twoImages)-1],
		"goes on after":          twoImages + "x",
		"holds no images":        "\x00\x00\x08\x02\x00\x00\x00\x00\x00\x00\x00\x01",
		"more than 65536 values": "\x00\x00\x08\x03\x00\x00\x00\x01\xff\xff\xff\xff\xff\xff\xff\xff",
		"the limit is":           "\x00\x00\x08\x02\xff\xff\xff\xff\x00\x00\x01\x00",
		"invalid checksum":       packed[:len(packed)-8] + "12345678",
	} {
		_, err := readIDX(bytes.NewBufferString(content))
		assert.ErrorContains(t, err, complaint)
	}
}

func TestModelNoticesEveryKindOfDifference(t *testing.T) {
	objects := func() []harness.Object { return Seeded(1, 3, 4).Objects("Doc", "", "marker") }
	model := NewModel(objects())
	require.NoError(t, model.Check(objects()))

	assert.ErrorContains(t, model.Check(objects()[1:]), harness.ID(0)+" is missing")
	assert.ErrorContains(t, model.Check(slices.Concat(objects(), objects()[:1])), "should not be there")
	for complaint, change := range map[string]func(*harness.Object){
		"has properties":     func(o *harness.Object) { o.Properties["number"] = 7 },
		"has another vector": func(o *harness.Object) { o.Vector[3] += 1e-6 },
		"has times 1 and 0":  func(o *harness.Object) { o.Created++ },
		"has times 0 and 1":  func(o *harness.Object) { o.Updated++ },
	} {
		changed := objects()
		change(&changed[1])
		assert.ErrorContains(t, model.Check(changed), complaint)
	}
}
