package auth

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	pb "github.com/bobbin/bobbin/proto"
)

// Node is a worker's credentials, ready for use.
type Node struct {
	*pb.NodeCredentials
	Keyring *Keyring
	Trust   Trust
	pair    *tls.Certificate
}

// NodeFile follows a worker's credentials file, which the agent renews and the shuffle service only reads.
type NodeFile struct {
	path    string
	mu      sync.Mutex
	current *Node
	read    os.FileInfo
}

// OpenNodeFile reads the file at path.
func OpenNodeFile(path string) (*NodeFile, error) {
	f := &NodeFile{path: path}
	switch err := f.refresh(); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("this machine has not joined a cluster, or has lost its credentials (see `bobbin join`): %w", err)
	case err != nil:
		return nil, fmt.Errorf("%w; if the file is damaged, get new credentials with `bobbin join --anew TOKEN`", err)
	}
	return f, nil
}

// Current returns what the file holds now or, if it has become unreadable, what it last held. It costs one stat.
func (f *NodeFile) Current() *Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = f.refresh()
	return f.current
}

// Verify checks a token that is meant for this node.
func (f *NodeFile) Verify(token string) (*pb.Identity, error) {
	return f.Current().Keyring.Verify(token)
}

// ServerTLS serves the node's current certificate.
func (f *NodeFile) ServerTLS() *tls.Config {
	return ServerTLS(func() *tls.Certificate { return f.Current().pair })
}

func (f *NodeFile) refresh() error {
	info, err := os.Stat(f.path)
	if err != nil {
		return err
	}
	if f.read != nil && os.SameFile(info, f.read) && info.ModTime().Equal(f.read.ModTime()) {
		return nil
	}
	node := &Node{NodeCredentials: new(pb.NodeCredentials)}
	if err := Load(f.path, node.NodeCredentials); err != nil {
		return err
	}
	if node.pair, err = KeyPair(node.Certificate); err != nil {
		return fmt.Errorf("read %s: %w", f.path, err)
	}
	if node.Trust, err = NewTrust(node.GetCluster().GetCa()); err != nil {
		return fmt.Errorf("read %s: %w", f.path, err)
	}
	node.Keyring = NewKeyring(node.Keys...)
	f.current, f.read = node, info
	return nil
}
