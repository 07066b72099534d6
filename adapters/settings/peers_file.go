package settings

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/event"
)

const (
	// peersFileEvery is the time between two reads. A change counts once two have seen it.
	peersFileEvery = 500 * time.Millisecond
	// remindEvery spaces the log's complaints about one bad file.
	remindEvery = time.Minute
)

var (
	comment = regexp.MustCompile(`(^|[\s,])#.*`)
	// assignment is what stands before a list that was copied from an env file.
	assignment = regexp.MustCompile(`^(export\s+)?` + namePeers + `\s*=`)
)

// PeersFile is the list of peers in a file that an operator may change at any time.
// The nil PeersFile is that of a process which has none.
type PeersFile struct {
	path string
	// cluster must be in every list. A proxy has none.
	cluster string
	// first is the list that the process started with.
	first   []peer.Address
	problem atomic.Pointer[string]
}

// Problem says why the file is not in use as it stands, or is empty.
func (f *PeersFile) Problem() string {
	if f == nil {
		return ""
	}
	if problem := f.problem.Load(); problem != nil {
		return *problem
	}
	return ""
}

// Follow gives each new good list to use, until ctx ends. It opens the path anew
// each time, so it follows a rename and a changed symbolic link alike. It believes
// only what two reads in a row agree on, because an editor may empty the file and
// then fill it piece by piece, and the first half of a list is a list too.
func (f *PeersFile) Follow(ctx context.Context, logger logrus.FieldLogger, use func([]peer.Address)) error {
	if f == nil {
		return nil
	}
	inUse, previous := f.first, f.first
	var previousProblem string
	var complained time.Time
	for event.Wait(ctx, nil, peersFileEvery) == nil {
		list, err := f.read()
		problem := ""
		if err != nil {
			problem = err.Error()
		}
		if !slices.Equal(list, previous) || problem != previousProblem {
			previous, previousProblem = list, problem
			continue
		}
		news := problem != f.Problem()
		switch {
		case err != nil && (news || time.Since(complained) >= remindEvery):
			complained = time.Now()
			logger.WithError(err).Error("the list of peers has changed and cannot be used; keeping the last good one")
		case err == nil && (news || !slices.Equal(list, inUse)):
			use(list)
			logger.WithFields(logrus.Fields{"added": lacking(list, inUse), "removed": lacking(inUse, list)}).Info("a new list of peers is in use")
			inUse = list
		}
		f.problem.Store(&problem)
	}
	return nil
}

// lacking writes out the entries of all that are not in some.
func lacking(all, some []peer.Address) string {
	var entries []string
	for _, address := range all {
		if !slices.Contains(some, address) {
			entries = append(entries, address.Cluster+"="+address.String())
		}
	}
	return strings.Join(entries, ",")
}

func (f *PeersFile) read() ([]peer.Address, error) {
	content, err := readFile(namePeersFile, f.path)
	if err != nil {
		return nil, err
	}
	list, err := parsePeersFile(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", namePeersFile, err)
	}
	if f.cluster != "" {
		if err := checkOwnCluster(namePeersFile, list, f.cluster); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func parsePeersFile(content []byte) (list []peer.Address, err error) {
	content, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	if err != nil || bytes.IndexByte(content, 0) >= 0 {
		return nil, errors.New("the file is not text: save it in UTF-8")
	}
	// DOS tools end a file with Ctrl-Z, and web pages leave spaces of no width in what is copied.
	// No name and no URL has a quote in it.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x1a", "", "\u200B", "", `"`, "", "'", "").Replace(string(content))
	for i, line := range strings.Split(text, "\n") {
		line = assignment.ReplaceAllString(comment.ReplaceAllString(tidy(line), ""), "")
		if err := addresses(&list)(line); err != nil {
			return nil, fmt.Errorf("line %d, %w", i+1, err)
		}
		if len(list) > maxAddresses {
			return nil, fmt.Errorf("the file has more than %d entries: use a DNS name for each cluster", maxAddresses)
		}
	}
	if len(list) == 0 {
		return nil, fmt.Errorf("the file lists no peer: write one on each line, as in %s", examplePeers)
	}
	return list, nil
}

// loadPeersFile takes the cluster that every list must have.
func (d *draft) loadPeersFile(cluster string) (err error) {
	switch {
	case d.peersFile == "":
		return nil
	case len(d.Peer.Addresses) > 0:
		return fmt.Errorf("%s and %s are both set: keep one", namePeers, namePeersFile)
	}
	file := &PeersFile{path: d.peersFile, cluster: cluster}
	if file.first, err = file.read(); err == nil {
		d.Peer.Addresses, d.Peer.File = file.first, file
	}
	return err
}

func checkOwnCluster(setting string, list []peer.Address, cluster string) error {
	if slices.ContainsFunc(list, func(a peer.Address) bool { return a.Cluster == cluster }) {
		return nil
	}
	return fmt.Errorf("%s has no entry for this cluster, which %s names %q: list the peer listeners of all nodes, this cluster's too", setting, nameCluster, cluster)
}
