package localize

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/internal/storage"
)

// JobFile holds a Job, as JSON, in the folder where Main starts.
const JobFile = "job.json"

// ExitBadJob is Main's exit code when the job is to blame. Any other failure is the node's.
const ExitBadJob = 3

// Job is one copy or one unpacking.
type Job struct {
	// Source is a URL or a path. If ModifiedMs is set, it must still have that time and Size.
	Source           string
	Size, ModifiedMs int64
	// Archive, if set, is a name whose suffix tells how to unpack Source.
	Archive string
	// UnpackOnly is that of a LocalResource.
	UnpackOnly string
	// Target is made, and its parent too.
	Target string
	// Limit bounds the bytes written.
	Limit        int64
	User         string
	Storage, Env map[string]string
	Tokens       []byte
}

// Main does the job in JobFile and exits. The keeper runs it, as `bobbin localize`, under the account of the job's owner.
func Main() {
	var job Job
	text, err := os.ReadFile(JobFile)
	if err == nil {
		err = json.Unmarshal(text, &job)
	}
	code := 1
	if err == nil {
		if err = job.Run(context.Background()); !isDiskFault(err) {
			code = ExitBadJob
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(code)
	}
	os.Exit(0)
}

func isDiskFault(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EIO)
}

// Run does the job with the access of the calling process.
func (j Job) Run(ctx context.Context) (err error) {
	access, err := j.access()
	if err != nil {
		return err
	}
	store := storage.New(access)
	defer func() { err = errors.Join(err, store.Close()) }()
	source, err := j.find(ctx, store)
	if err != nil {
		return err
	}
	dir := filepath.Dir(j.Target)
	if j.Archive != "" {
		dir = j.Target
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	to := &tree{root: root, limit: j.Limit}
	if j.Archive == "" {
		return copyTree(ctx, store, source, to, filepath.Base(j.Target))
	}
	file, err := store.Open(ctx, source.Location)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if j.UnpackOnly != "" {
		err = unpackPart(file, path.Base(j.Archive), j.UnpackOnly, to)
	} else {
		err = unpack(file, j.Archive, to)
	}
	if err != nil {
		return fmt.Errorf("unpack %s: %w", path.Base(j.Archive), err)
	}
	return nil
}

// access has the job's credentials, and none of the node's. As with YARN, a job may leave it to the node's
// site files to say where its HDFS is and how that is protected.
func (j Job) access() (storage.Config, error) {
	access, err := storage.Config{Hadoop: j.Storage, Env: j.Env, User: j.User}.WithTokens(j.Tokens)
	if err != nil || !strings.HasPrefix(j.Source, "hdfs:") {
		return access, err
	}
	nodes, err := site.Settings(nil)
	access.Hadoop = map[string]string{}
	maps.Copy(access.Hadoop, storage.HDFSSettings(nodes))
	if len(access.Tokens) == 0 { // It may name another HDFS, which has no Kerberos.
		for _, key := range []string{"hadoop.security.authentication", "dfs.data.transfer.protection", "dfs.encrypt.data.transfer"} {
			delete(access.Hadoop, key)
		}
	}
	maps.Copy(access.Hadoop, j.Storage)
	return access, err
}

func (j Job) find(ctx context.Context, store *storage.Store) (storage.Entry, error) {
	location, err := storage.Resolve(j.Source)
	if err != nil {
		return storage.Entry{}, err
	}
	source, err := store.Stat(ctx, location)
	if err != nil || j.ModifiedMs == 0 || source.Dir {
		return source, err
	}
	// Some stores, and some clients, keep only whole seconds.
	if source.Size != j.Size || source.Modified.Sub(time.UnixMilli(j.ModifiedMs)).Abs() >= time.Second {
		err = fmt.Errorf("%s has changed since the application was submitted; submit it again", j.Source)
	}
	return source, err
}

func copyTree(ctx context.Context, store *storage.Store, source storage.Entry, to *tree, name string) error {
	if !source.Dir {
		return to.fileFrom(name, 0o750, source.Modified, func() (io.ReadCloser, error) { return store.Read(ctx, source.Location) })
	}
	entries, err := store.List(ctx, source.Location)
	if err = errors.Join(err, to.dir(name)); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := copyTree(ctx, store, entry, to, name+"/"+entry.Name()); err != nil {
			return err
		}
	}
	return nil
}
