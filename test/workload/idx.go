package workload

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

const (
	idxUnsignedBytes = 0x08
	maxDimensions    = 1 << 16
	// maxValues keeps a dataset within 4 GiB of memory.
	maxValues = 1 << 30
)

// LoadIDX reads images in the IDX format of MNIST and Fashion-MNIST, gzipped or
// not. Each image becomes a vector with values from 0 to 1.
func LoadIDX(path string) (Dataset, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the dataset: %w", err)
	}
	defer file.Close()
	dataset, err := readIDX(file)
	if err != nil {
		return nil, fmt.Errorf("reading the dataset %s: %w; give an IDX file of images, such as train-images-idx3-ubyte.gz", path, err)
	}
	return dataset, nil
}

func readIDX(source io.Reader) (Dataset, error) {
	r := bufio.NewReader(source)
	if magic, _ := r.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(r)
		if err != nil {
			return nil, err
		}
		r = bufio.NewReader(unzipped)
	}
	count, dimensions, err := readIDXHeader(r)
	if err != nil {
		return nil, err
	}
	// The list grows with what is really there, whatever the header claims.
	var dataset Dataset
	pixels := make([]byte, dimensions)
	for range count {
		if _, err := io.ReadFull(r, pixels); err != nil {
			return nil, fmt.Errorf("it ends after %d of %d images: %w", len(dataset), count, err)
		}
		vector := make([]float32, dimensions)
		for i, pixel := range pixels {
			vector[i] = float32(pixel) / 255
		}
		dataset = append(dataset, vector)
	}
	// Reading to the end is also what checks gzip's checksum.
	switch _, err := r.ReadByte(); {
	case err == nil:
		return nil, fmt.Errorf("it goes on after its %d images", count)
	case !errors.Is(err, io.EOF):
		return nil, err
	}
	return dataset, nil
}

func readIDXHeader(r io.Reader) (count, dimensions uint64, err error) {
	var magic struct {
		Zero       uint16
		Kind, Axes uint8
	}
	if err := binary.Read(r, binary.BigEndian, &magic); err != nil {
		return 0, 0, fmt.Errorf("it has no header: %w", err)
	}
	switch {
	case magic.Zero != 0 || magic.Axes == 0:
		return 0, 0, errors.New("it is not in the IDX format")
	case magic.Kind != idxUnsignedBytes:
		return 0, 0, fmt.Errorf("its values are of type %#02x, not unsigned bytes", magic.Kind)
	case magic.Axes == 1:
		return 0, 0, errors.New("it holds labels, not images")
	}
	sizes := make([]uint32, magic.Axes)
	if err := binary.Read(r, binary.BigEndian, sizes); err != nil {
		return 0, 0, fmt.Errorf("its header is cut short: %w", err)
	}
	count, dimensions = uint64(sizes[0]), 1
	for _, size := range sizes[1:] {
		if dimensions *= uint64(size); dimensions > maxDimensions {
			return 0, 0, fmt.Errorf("its images have more than %d values each", maxDimensions)
		}
	}
	switch values := count * dimensions; {
	case values == 0:
		return 0, 0, errors.New("it holds no images")
	case values > maxValues:
		return 0, 0, fmt.Errorf("it has %d values, and the limit is %d", values, maxValues)
	}
	return count, dimensions, nil
}
