// Package translate turns the plans of Spark Connect into trees of package ast, and carries out its commands.
//
// A client sends a frame's whole plan with every request. A Session remembers what it made of each part, so that the
// same frame is the same *ast.Relation: by that its cache is found, and its files are listed once.
//
//	request, err := s.Begin(ctx, plan)
//	query, tree, err := request.Analyze("collect", plan.Root)
package translate

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/proto/spark"
)

// Session is a session with what only Spark Connect gives it. Its methods may be called concurrently.
type Session struct {
	*session.Session
	// BindNames has a frame keep the views, tables, functions and files that it found when it was first sent, as it does
	// without Spark Connect. Otherwise it sees what the names mean at each use. Set it before the first request.
	BindNames bool

	memo memo

	mu          sync.Mutex
	epochs      []epoch
	artifacts   []Artifact        // for Python's workers
	blocks      map[string][]byte // the parts of large local relations, by their hashes
	blockBytes  int
	checkpoints map[string]*ast.Relation
	levels      map[weak.Pointer[ast.Relation]]*spark.StorageLevel // that caches were asked for with
	versions    map[string]int                                     // how often each function has been registered
}

// Artifact is a file that a client has sent.
type Artifact struct {
	Name string // as in pyfiles/helpers.zip
	Data []byte
}

// NewSession wraps s.
func NewSession(s *session.Session) *Session {
	return &Session{
		Session: s, memo: memo{entries: map[digest]*entry{}}, blocks: map[string][]byte{}, checkpoints: map[string]*ast.Relation{},
		levels: map[weak.Pointer[ast.Relation]]*spark.StorageLevel{}, versions: map[string]int{},
	}
}

// Clone returns a session that begins as a copy of s.
func (s *Session) Clone() *Session {
	clone := NewSession(s.Session.Clone())
	clone.BindNames = s.BindNames
	s.mu.Lock()
	defer s.mu.Unlock()
	clone.artifacts, clone.blocks, clone.blockBytes = slices.Clone(s.artifacts), maps.Clone(s.blocks), s.blockBytes
	return clone
}

// MaxArtifactBytes bounds one artifact, and all of a session's local relations that came as artifacts.
const MaxArtifactBytes = 3 << 30

const blockFolder = "cache/"

// CheckArtifact refuses an artifact by its name and size, before it has come.
func CheckArtifact(name string, bytes int64) error {
	folder, _, _ := strings.Cut(name, "/")
	switch {
	case !slices.Contains([]string{"cache", "pyfiles", "archives", "files"}, folder):
		return ast.Unsupportedf("the artifact %s", name)
	case path.Clean(name) != name || name == folder:
		return fmt.Errorf("%q is no name for an artifact (INVALID_ARTIFACT_PATH)", name)
	case bytes > MaxArtifactBytes:
		return ast.Unsupportedf("an artifact of more than %d GiB", MaxArtifactBytes>>30)
	}
	return nil
}

// AddArtifact keeps one that has passed CheckArtifact.
func (s *Session) AddArtifact(a Artifact) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if hash, isBlock := strings.CutPrefix(a.Name, blockFolder); isBlock {
		total := s.blockBytes + len(a.Data) - len(s.blocks[hash])
		if total > MaxArtifactBytes {
			return ast.Unsupportedf("more than %d GiB of createDataFrame's rows in one session", MaxArtifactBytes>>30).Instead("read them from files")
		}
		s.blocks[hash], s.blockBytes = a.Data, total
	} else if i := slices.IndexFunc(s.artifacts, func(old Artifact) bool { return old.Name == a.Name }); i < 0 {
		s.artifacts = append(s.artifacts, a)
	} else if !bytes.Equal(s.artifacts[i].Data, a.Data) {
		return fmt.Errorf("the session has another artifact named %s; give this one a new name (ARTIFACT_ALREADY_EXISTS)", a.Name)
	}
	return nil
}

// HasArtifact reports whether a part of a local relation has come already.
func (s *Session) HasArtifact(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	hash, isBlock := strings.CutPrefix(name, blockFolder)
	return isBlock && s.blocks[hash] != nil
}

// Artifacts lists the files for Python's workers, in the order that they came. It must only be read.
func (s *Session) Artifacts() []Artifact {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.artifacts)
}

// get reads one of a session's maps.
func get[K comparable, V any](s *Session, from map[K]V, key K) V {
	s.mu.Lock()
	defer s.mu.Unlock()
	return from[key]
}

// Register gives SQL a function. Plans that call one of that name are then translated again.
func (s *Session) Register(name string, f session.Function) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Session.Register(name, f)
	s.versions[strings.ToLower(name)]++
}
