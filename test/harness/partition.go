package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// partitionTable is in a container's own network namespace, and ends with it.
const partitionTable = "inet drover_test"

// CanDropPackets says why Isolate and Mute do not work here, or returns nil.
func (f *Fleet) CanDropPackets() error {
	if f.Driver != Docker || os.Geteuid() != 0 {
		return errors.New("dropping packets needs the Docker driver and root")
	}
	_, nsenterErr := exec.LookPath("nsenter")
	_, nftErr := exec.LookPath("nft")
	return errors.Join(nsenterErr, nftErr)
}

// Isolate drops every packet between the node and the rest of its cluster.
// Clients, proxies and other clusters still reach it.
func (n *Node) Isolate(ctx context.Context) error {
	var others []string
	for _, member := range n.Cluster.seated {
		if member != n {
			others = append(others, member.seat.ip, member.seat.peerIP)
		}
	}
	set := "{ " + strings.Join(others, ", ") + " }"
	return n.drop(ctx, "ip saddr "+set+" drop", "ip daddr "+set+" drop")
}

// Mute drops what the peer listener sends to the links from other clusters, so
// their requests arrive and the answers are lost.
func (n *Node) Mute(ctx context.Context) error {
	return n.drop(ctx, "", "ip daddr "+n.fleet.driver.hostIP()+" tcp sport "+n.seat.port(peerPort)+" drop")
}

// Reconnect ends Isolate and Mute.
func (n *Node) Reconnect(ctx context.Context) error { return n.drop(ctx, "", "") }

func (n *Node) drop(ctx context.Context, incoming, outgoing string) error {
	if err := n.fleet.CanDropPackets(); err != nil {
		return err
	}
	// The open file pins the namespace, so the rules cannot land in another.
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", n.PID()))
	if err != nil {
		return err
	}
	defer namespace.Close()
	theirs, theirsErr := namespace.Stat()
	ours, oursErr := os.Stat("/proc/self/ns/net")
	if err := errors.Join(theirsErr, oursErr); err != nil || os.SameFile(theirs, ours) || !n.Running() {
		return errors.Join(fmt.Errorf("%s does not run in a network namespace of its own", n.Name), err)
	}
	cmd := exec.CommandContext(ctx, "nsenter", "--net=/proc/self/fd/3", "nft", "--file", "-")
	cmd.ExtraFiles = []*os.File{namespace}
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`add table %[1]s
delete table %[1]s
table %[1]s {
	chain incoming { type filter hook input priority 0; %[2]s
	}
	chain outgoing { type filter hook output priority 0; %[3]s
	}
}
`, partitionTable, incoming, outgoing))
	_, err = output(cmd)
	return err
}

// SignalNow signals the program's process directly, if this user may. Kill and
// Pause go through the Docker daemon, which takes longer than a cutover does,
// so a test that aims at one calls this first.
func (s *service) SignalNow(sig syscall.Signal) {
	if pid := s.PID(); pid > 1 && s.Running() {
		_ = syscall.Kill(pid, sig) // Kill and Pause report whether it worked.
	}
}
