// Package blobs keeps bulk on the managers' disks: users' programs by hash, and applications' logs and histories.
//
// A file is written once, on one manager, and copied to the others. One that a manager lacks is fetched from
// the others when it is needed, and so is one that it finds damaged.
//
// Each manager bounds its own disk, by a ledger in memory of whose each file is and whether it may go. Every byte is
// admitted before it is written. A user over their quota is refused, or their logs are trimmed. When the disk is down
// to etcd's reserve, the heaviest user's files that no live application needs are dropped.
package blobs

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/bobbin/bobbin/internal/ids"
)

const (
	// The layout's version is the name of its top folder.
	layout       = "v1"
	usersDir     = "users"
	appsDir      = "applications"
	incomingDir  = "incoming"
	logsStart    = "logs-"
	savedStart   = "saved-"
	copiedStart  = "copied-"
	historyStart = "history-"
)

// Name is a file's place in the store.
type Name string

var hashPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// ByHash names a user's file. Users share nothing, so knowing a hash gives no access to another's program.
func ByHash(user, hash string) (Name, error) {
	if !hashPattern.MatchString(hash) {
		return "", fmt.Errorf("%.80q is not a SHA-256 in hex", hash)
	}
	return Name(path.Join(usersDir, user, hash)), ids.CheckUser(user)
}

// Logs names what an application printed on one node.
func Logs(application, node string) Name {
	return Name(path.Join(appsDir, application, logsStart+node))
}

// SavedLogs names what it had printed there when the node was drained. Logs, if that comes, has all of it.
func SavedLogs(application, node string) Name {
	return Name(path.Join(appsDir, application, savedStart+node))
}

// CopiedLogs names what the node has copied to a manager while the application ran. It is a growing file.
func CopiedLogs(application, node string) Name {
	return Name(path.Join(appsDir, application, copiedStart+node))
}

// History names an attempt's event log.
func History(application string, attempt int32) Name {
	return Name(path.Join(appsDir, application, fmt.Sprint(historyStart, attempt)))
}

// ParseName checks a name that came from elsewhere.
func ParseName(text string) (Name, error) {
	parts := strings.Split(text, "/")
	if !fs.ValidPath(text) || len(parts) != 3 || parts[0] != usersDir && parts[0] != appsDir {
		return "", fmt.Errorf("%.80q doesn't name a blob", text)
	}
	return Name(text), nil
}

// application returns the id of the application that the file belongs to, or "" for a user's file.
func (n Name) application() string {
	if top, rest, _ := strings.Cut(string(n), "/"); top == appsDir {
		return path.Dir(rest)
	}
	return ""
}

// folder is the user of an upload, and the application of any other file.
func (n Name) folder() string { return path.Base(path.Dir(string(n))) }

// is reports whether an application's file is of the kind whose names start so.
func (n Name) is(start string) bool {
	return n.application() != "" && strings.HasPrefix(path.Base(string(n)), start)
}

// Store is one manager's files. Its exported fields are optional, and are set before it is used.
type Store struct {
	Archive *Archive
	Limits  Limits
	// Damaged hears of each file that fails a check.
	Damaged func(Name)

	dir           string
	peers         Peers
	pulls, checks singleflight.Group

	mu     sync.Mutex
	ledger ledger
	// owners has the users of applications, by id.
	owners map[string]string
	// unwritten is what has been admitted, and may not yet show in the disk's free space.
	unwritten int64

	reviewing  sync.Mutex
	nextReview time.Time
}

// Open takes up the files in dir, and drops uploads that were cut short.
func Open(dir string, peers Peers) (*Store, error) {
	s := &Store{dir: filepath.Join(dir, layout), peers: peers, ledger: newLedger(), owners: map[string]string{}}
	incoming := filepath.Join(s.dir, incomingDir)
	// The folder itself stays, since a full disk might not give it back.
	cutShort, _ := os.ReadDir(incoming)
	for _, file := range cutShort {
		if err := os.RemoveAll(filepath.Join(incoming, file.Name())); err != nil {
			return nil, err
		}
	}
	s.recount()
	for _, e := range s.ledger.files {
		e.inherited = true
	}
	return s, os.MkdirAll(incoming, 0o700)
}

func (s *Store) path(name Name) string { return filepath.Join(s.dir, string(name)) }

// Read opens the file, fetching it from another manager if it is missing or damaged. The error for one that none has
// is fs.ErrNotExist. An upload that has not changed since it was checked is trusted, so that a submission doesn't wait.
func (s *Store) Read(ctx context.Context, name Name) (*os.File, error) {
	return s.open(ctx, name, name.application() != "")
}

// ReadChecked is Read for an upload whose content is about to be used.
func (s *Store) ReadChecked(ctx context.Context, name Name) (*os.File, error) {
	return s.open(ctx, name, true)
}

func (s *Store) open(ctx context.Context, name Name, scrub bool) (*os.File, error) {
	failure := s.pull(ctx, name, 0, scrub)
	// Damaged logs that nobody has better are read as far as they can be.
	file, err := os.Open(s.path(name))
	if err != nil && failure != nil {
		return nil, failure
	}
	return file, err
}

// LoggedNodes returns the nodes of whose logs of the application this manager or the archive has any. It may repeat one.
func (s *Store) LoggedNodes(ctx context.Context, application string) (nodes []string) {
	add := func(file string) {
		if !strings.HasPrefix(file, historyStart) {
			_, node, _ := strings.Cut(strings.TrimSuffix(file, growingSuffix), "-")
			nodes = append(nodes, node)
		}
	}
	// There is no folder until there is a file, and an archive that is down shows when a file is read.
	entries, _ := os.ReadDir(filepath.Join(s.dir, appsDir, application))
	for _, entry := range entries {
		add(entry.Name())
	}
	if s.Archive != nil {
		archived, _ := s.Archive.Storage.List(ctx, s.Archive.location(Name(path.Join(appsDir, application))))
		for _, entry := range archived {
			if !strings.HasPrefix(entry.Name(), ".") {
				add(entry.Name())
			}
		}
	}
	return nodes
}
