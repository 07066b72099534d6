package harness

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Files lists the files and folders in the node's data folder, relative to it.
// It is safe while the node runs: what vanishes meanwhile is left out.
func (n *Node) Files() ([]string, error) {
	var paths []string
	err := n.walk(func(path string, _ fs.DirEntry) error {
		paths = append(paths, path)
		return nil
	})
	return paths, err
}

// FindText lists what in the node's data folder has text in its path or content.
// Raft's log keeps the names of what was deleted, so look for text from an
// object, or use FindPaths.
func (n *Node) FindText(text string) ([]string, error) {
	var found []string
	err := n.walk(func(path string, entry fs.DirEntry) error {
		var content []byte
		if entry.Type().IsRegular() {
			var err error
			if content, err = os.ReadFile(filepath.Join(n.DataDir, path)); err != nil {
				return err
			}
		}
		if strings.Contains(path, text) || bytes.Contains(content, []byte(text)) {
			found = append(found, path)
		}
		return nil
	})
	return found, err
}

// FindPaths lists what in the node's data folder has text in its path.
func (n *Node) FindPaths(text string) ([]string, error) {
	var found []string
	err := n.walk(func(path string, _ fs.DirEntry) error {
		if strings.Contains(path, text) {
			found = append(found, path)
		}
		return nil
	})
	return found, err
}

func (n *Node) walk(visit func(path string, entry fs.DirEntry) error) error {
	return fs.WalkDir(os.DirFS(n.DataDir), ".", func(path string, entry fs.DirEntry, err error) error {
		if path == "." {
			return err
		}
		if err == nil {
			err = visit(path, entry)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// FindText is Node.FindText on every member. Each path starts with its node's name.
func (c *Cluster) FindText(text string) ([]string, error) { return c.find((*Node).FindText, text) }

// FindPaths is Node.FindPaths on every member. Each path starts with its node's name.
func (c *Cluster) FindPaths(text string) ([]string, error) { return c.find((*Node).FindPaths, text) }

func (c *Cluster) find(search func(*Node, string) ([]string, error), text string) ([]string, error) {
	var all []string
	for _, node := range c.Nodes {
		found, err := search(node, text)
		if err != nil {
			return nil, err
		}
		for _, path := range found {
			all = append(all, node.Name+"/"+path)
		}
	}
	return all, nil
}
