package harness

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

const (
	contentLabel = "drover.test.content"
	dockerfile   = "FROM scratch\nCOPY program /program\nENTRYPOINT [\"/program\"]\n"
)

// imageOf returns an image that holds only this static binary. There is one
// image per path, kept for the next run and replaced when the file changes.
func imageOf(ctx context.Context, file string) (string, error) {
	content, err := digestOf(file)
	if err != nil {
		return "", err
	}
	tag := fmt.Sprintf("drover-test/%s:%.6x", strings.ToLower(filepath.Base(file)), sha256.Sum256([]byte(file)))
	// An error here means that there is no such image yet.
	found, _ := docker(ctx, "image", "inspect", "--format", `{{.Id}} {{index .Config.Labels "`+contentLabel+`"}}`, tag)
	previous, previousContent, _ := strings.Cut(found, " ")
	if previousContent == content {
		return previous, nil
	}

	reader, writer := io.Pipe()
	var sending errgroup.Group
	sending.Go(func() error { return writer.CloseWithError(writeBuildContext(writer, file)) })
	build := exec.CommandContext(ctx, "docker", "build", "--quiet", "--force-rm", "--label", contentLabel+"="+content, "--tag", tag, "-")
	build.Stdin = reader
	image, err := output(build)
	_ = reader.Close()
	_ = sending.Wait() // Its error has reached the build through the pipe.
	if err != nil {
		return "", fmt.Errorf("building an image of %s: %w", file, err)
	}
	if previous != "" {
		_, _ = docker(ctx, "image", "rm", previous) // Refused while another run uses it.
	}
	return image, nil
}

func digestOf(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, f); err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", digest.Sum(nil)), nil
}

func writeBuildContext(w io.Writer, file string) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	add := func(name string, size int64, content io.Reader) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: size}); err != nil {
			return err
		}
		_, err := io.Copy(archive, content)
		return err
	}
	if err := add("Dockerfile", int64(len(dockerfile)), strings.NewReader(dockerfile)); err != nil {
		return err
	}
	if err := add("program", info.Size(), f); err != nil {
		return err
	}
	return archive.Close()
}
