// Package localize puts the files that a container needs on the node's disks, once per user, in a bounded cache.
//
// The agent itself writes only blobs, which it checks against their hash. Whatever reads a user's URL or unpacks a
// user's archive runs as that user, in a process of its own (see Main), and so can do nothing that they couldn't.
package localize

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/nodeagent/keeper"
	pb "github.com/bobbin/bobbin/proto"
)

// Dir is the cache's folder on each work disk. An entry is Dir/USER/KEY-SIZE/NAME; any other name there is unfinished.
const Dir = "cache"

// Node is what the cache needs of the agent.
type Node interface {
	// MakeUserDir makes a folder that only the user and the agent can enter, and both can write.
	MakeUserDir(ctx context.Context, place keeper.Place, user string) error
	// Discard removes a place if it can. The next Scan finds what is left.
	Discard(place keeper.Place)
	// FetchBlob has save read the blob, from as many sources as it takes for that to succeed.
	FetchBlob(ctx context.Context, application string, file *pb.LocalResource, save Save) error
	// RunJob has Main do the job as the user.
	RunJob(ctx context.Context, request Request, job Job) error
}

// Save starts a blob afresh, with what read writes. It fails unless that has the right hash.
type Save func(read func(io.Writer) error) error

// Request asks for one file of a container.
type Request struct {
	Application, User string
	// Disk is where to put it if the cache doesn't have it.
	Disk string
	File *pb.LocalResource
	// Storage, Env and the file of Hadoop's Tokens are the job's settings and secrets for remote storage.
	Storage map[string]string
	Env     map[string]string
	Tokens  []byte
}

// Limits bound the cache, in bytes.
type Limits struct {
	// Total is passed only by files that containers are using.
	Total int64
	// Entry bounds one file, folder or unpacked archive from a URL or an archive.
	Entry int64
}

// Cache is safe for concurrent use.
type Cache struct {
	node   Node
	limits Limits
	// boot is part of every key. Files aren't synced, so none is trusted after the machine restarts.
	boot string

	mu      sync.Mutex
	entries map[string]*entry
	// blobs has exactly the entries whose blob is set. One blob has several if it was sent under several names.
	blobs map[blobID][]*entry
	total int64
}

type entry struct {
	key   string
	fetch chan struct{} // held by whoever is filling it
	users int
	used  time.Time
	place keeper.Place // zero until filled
	size  int64
	// checked is the blob as it was when it last had its hash. It belongs to whoever holds fetch.
	checked fs.FileInfo
	// blob is set if it is one as it was uploaded, which other nodes may fetch, under that name.
	blob blobID
	name string
	// application was the last to ask for it, and work is the folder that is being filled for it.
	application string
	work        keeper.Place
	// failure is why that application's last fetch failed, at failed. They belong to whoever holds fetch.
	failure error
	failed  time.Time
}

// Use says why a part of the cache can't be evicted.
type Use struct{ Key, Application string }

// New returns an empty cache.
func New(node Node, limits Limits) (*Cache, error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return &Cache{node: node, limits: limits, boot: string(boot), entries: map[string]*entry{}, blobs: map[blobID][]*entry{}}, err
}

// Scan takes in what an earlier agent left on a disk, and returns the unfinished entries, for removal.
func (c *Cache) Scan(disk string) (unfinished []keeper.Place) {
	c.mu.Lock()
	defer c.mu.Unlock()
	files := os.DirFS(disk)
	names, _ := fs.Glob(files, Dir+"/*/*") // the pattern is good
	for _, name := range names {
		place := keeper.Place{Root: disk, Path: name}
		hash, sizeText, _ := strings.Cut(path.Base(name), "-")
		key := path.Base(path.Dir(name)) + "/" + hash
		size, sizeErr := strconv.ParseUint(sizeText, 10, 48)
		info, err := fs.Lstat(files, name)
		if sizeErr != nil || err != nil || !info.IsDir() || c.entry(key).place.Path != "" {
			unfinished = append(unfinished, place)
			continue
		}
		e := c.entry(key)
		e.place, e.size, e.used = place, int64(size), info.ModTime()
		c.total += e.size
	}
	return unfinished
}

func (c *Cache) entry(key string) *entry {
	if c.entries[key] == nil {
		c.entries[key] = &entry{key: key, fetch: make(chan struct{}, 1)}
	}
	return c.entries[key]
}

// Hold keeps entries from being evicted until Release, for a container that an earlier agent started.
func (c *Cache) Hold(keys ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range keys {
		c.entry(key).users++
	}
}

// Release undoes Hold or Get.
func (c *Cache) Release(keys ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range keys {
		e := c.entries[key]
		if e.users, e.used = e.users-1, time.Now(); e.users == 0 && e.place.Path == "" {
			c.forget(e)
		}
	}
	c.trim(c.limits.Total, "")
}

// InUse returns the folders on a disk, by their path there, that containers are using or waiting for.
func (c *Cache) InUse(disk string) map[string]Use {
	c.mu.Lock()
	defer c.mu.Unlock()
	inUse := map[string]Use{}
	for _, e := range c.entries {
		if place := cmp.Or(e.place, e.work); e.users > 0 && place.Root == disk {
			inUse[place.Path] = Use{e.key, e.application}
		}
	}
	return inUse
}

// Free removes all on a disk that no container is using, with whatever users have put in their folders themselves.
func (c *Cache) Free(disk string) {
	names, _ := fs.Glob(os.DirFS(disk), Dir+"/*/*") // the pattern is good
	c.mu.Lock()
	c.trim(0, disk)
	c.mu.Unlock()
	inUse := c.InUse(disk)
	for _, name := range names {
		if _, used := inUse[name]; !used {
			c.node.Discard(keeper.Place{Root: disk, Path: name})
		}
	}
}

func (c *Cache) trim(limit int64, onlyDisk string) {
	if c.total <= limit {
		return
	}
	var idle []*entry
	for _, e := range c.entries {
		if e.users == 0 && (onlyDisk == "" || e.place.Root == onlyDisk) {
			idle = append(idle, e)
		}
	}
	slices.SortFunc(idle, func(a, b *entry) int { return a.used.Compare(b.used) })
	for ; c.total > limit && len(idle) > 0; idle = idle[1:] {
		c.evict(idle[0])
		c.forget(idle[0])
	}
}

// evict renames the entry first, so that a removal that is slow or cut short touches nothing that looks whole.
func (c *Cache) evict(e *entry) {
	doomed := temporary(e.place.Root, path.Dir(e.place.Path))
	if os.Rename(e.place.String(), doomed.String()) == nil {
		go c.node.Discard(doomed)
	}
	c.total -= e.size
	e.place, e.size = keeper.Place{}, 0
}

func temporary(disk, dir string) keeper.Place {
	return keeper.Place{Root: disk, Path: dir + "/tmp." + rand.Text()}
}

// Get returns the path of a file, or of an archive's folder, and a key to Release. An error is a *keeper.Failure
// if the request is to blame.
func (c *Cache) Get(ctx context.Context, request Request) (file, key string, err error) {
	if err := check(request.File); err != nil {
		return "", "", err
	}
	key = c.key(request)
	c.mu.Lock()
	e := c.entry(key)
	if e.users++; isPlainBlob(request.File) {
		c.share(e, request)
	}
	c.mu.Unlock()
	asked := time.Now()
	select {
	case e.fetch <- struct{}{}:
		// Those who waited for a fetch share its failure, or a hundred tasks would each wait out a dead server in turn.
		if err = e.failure; !e.failed.After(asked) || e.application != request.Application {
			file, err = c.fill(ctx, e, request)
			if e.failed = (time.Time{}); err != nil && ctx.Err() == nil {
				e.failure, e.failed = err, time.Now()
			}
		}
		<-e.fetch
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		c.Release(key)
	}
	return file, key, err
}

func (c *Cache) key(request Request) string {
	f := request.File
	scope := ""
	if f.GetBlob() == "" && f.GetModifiedMs() == 0 {
		scope = request.Application // nothing says that the URL will hold the same file for the next one
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []any{c.boot, scope + f.GetUnpackOnly(), f.GetKind(), fileName(f), sourceName(f), f.GetBlob(), f.GetUrl(),
		strconv.FormatInt(f.GetSize(), 10), strconv.FormatInt(f.GetModifiedMs(), 10)}))
	return fmt.Sprintf("%s/%.16x", request.User, sum)
}

// fileName is the name in the entry's folder, which a program that resolves its own link will see.
func fileName(f *pb.LocalResource) string { return path.Base(f.GetName()) }

func sourceName(f *pb.LocalResource) string {
	return cmp.Or(f.GetSourceName(), f.GetUrl(), f.GetName())
}

func (c *Cache) fill(ctx context.Context, e *entry, request Request) (string, error) {
	c.mu.Lock()
	place := e.place
	e.application = request.Application
	c.mu.Unlock()
	if place.Path != "" {
		file := filepath.Join(place.String(), fileName(request.File))
		if e.intact(file, request.File) {
			return file, nil
		}
		c.mu.Lock()
		c.evict(e) // its disk has failed, or someone has tidied up or written to it
		c.mu.Unlock()
	}
	userDir := keeper.Place{Root: request.Disk, Path: Dir + "/" + request.User}
	if err := c.node.MakeUserDir(ctx, userDir, request.User); err != nil {
		return "", err
	}
	work := temporary(request.Disk, userDir.Path)
	c.mu.Lock()
	e.work = work
	c.mu.Unlock()
	size, err := c.fetch(ctx, request, userDir, work)
	c.mu.Lock()
	defer c.mu.Unlock()
	e.work = keeper.Place{}
	place = keeper.Place{Root: request.Disk, Path: fmt.Sprintf("%s/%s-%d", Dir, e.key, size)}
	if err == nil {
		err = os.Rename(work.String(), place.String())
	}
	if err != nil {
		go c.node.Discard(work)
		return "", err
	}
	e.checked, _ = os.Lstat(filepath.Join(place.String(), fileName(request.File)))
	e.place, e.size = place, size
	c.total += size
	c.trim(c.limits.Total, "")
	return filepath.Join(place.String(), fileName(request.File)), nil
}

// fetch fills the folder work, and returns its size.
func (c *Cache) fetch(ctx context.Context, request Request, userDir, work keeper.Place) (size int64, err error) {
	// The user can write here too, so the agent follows no link out of it.
	root, err := os.OpenRoot(userDir.String())
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	if isPlainBlob(request.File) {
		err = c.download(ctx, request, root, path.Base(work.Path))
	} else {
		err = c.delegate(ctx, request, work)
	}
	if err != nil {
		return 0, err
	}
	return diskUse(root.FS(), path.Base(work.Path))
}
