package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

const volumeBytes = 4 << 30

// unmountScript also runs when this process is killed, which closes its input.
const unmountScript = `read -r _; umount --lazy "$1"`

// Volume is a node's data folder on a tmpfs of its own, which can be filled.
type Volume struct {
	dir       string
	unmounter *exec.Cmd
	lifeline  io.Closer
}

// MountVolume puts the data folder on a Volume. It needs Linux and root, and
// belongs in Spec.Prepare. Unmount it before the fleet is closed.
func (n *Node) MountVolume(ctx context.Context) (*Volume, error) {
	v := &Volume{dir: n.DataDir}
	if err := v.mount(ctx, fmt.Sprint("size=", volumeBytes)); err != nil {
		return nil, err
	}
	v.unmounter = exec.CommandContext(context.WithoutCancel(ctx), "sh", "-c", unmountScript, "unmounter", v.dir)
	v.unmounter.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var err error
	if v.lifeline, err = v.unmounter.StdinPipe(); err == nil {
		err = v.unmounter.Start()
	}
	if err != nil {
		return nil, errors.Join(err, exec.CommandContext(ctx, "umount", v.dir).Run())
	}
	return v, nil
}

func (v *Volume) mount(ctx context.Context, options string) error {
	_, err := output(exec.CommandContext(ctx, "mount", "-t", "tmpfs", "-o", options, "tmpfs", v.dir))
	return err
}

// Fill shrinks the volume until only so many bytes are free.
func (v *Volume) Fill(ctx context.Context, free uint64) error {
	// The kernel refuses a size that the node has just outgrown.
	return Await(ctx, "the volume to be full", func() error {
		var stat syscall.Statfs_t
		if err := syscall.Statfs(v.dir, &stat); err != nil {
			return GiveUp(err)
		}
		return v.mount(ctx, fmt.Sprint("remount,size=", (stat.Blocks-stat.Bfree)*uint64(stat.Bsize)+free))
	})
}

// Free ends Fill.
func (v *Volume) Free(ctx context.Context) error {
	return v.mount(ctx, fmt.Sprint("remount,size=", volumeBytes))
}

// Unmount drops the volume and all that is on it.
func (v *Volume) Unmount() error { return errors.Join(v.lifeline.Close(), v.unmounter.Wait()) }
