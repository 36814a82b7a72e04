package sparkapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/beneath"
	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/spark"
)

const (
	registrationFormat = 1
	maxRecord          = 64 << 10
	maxSecret          = 1 << 10
)

var executorName = regexp.MustCompile(`^[\w-]{1,64}$`)

// application is one application's files on this node. It is for one connection.
type application struct {
	id        string
	disks     []string
	executors map[string]*executor
}

// registration is what an executor says of itself. The job can change the file, so it is checked at each reading.
type registration struct {
	Format  int      `json:"format"`
	Dirs    []string `json:"dirs"`
	SubDirs int32    `json:"subDirs"`
}

type executor struct {
	registration
	places []place
	// key tells its files from all others in the cache.
	key string
}

// place is a path beneath a work disk.
type place struct{ disk, path string }

func (a *application) dir() string { return filepath.Join("apps", a.id) }

// recordDir is the one folder of the application's that this service can write to.
func (a *application) recordDir() string { return filepath.Join(a.dir(), "shuffle") }

// readRecord reads the newest copy. A disk that was out of use when a later attempt came has the earlier one's.
func (a *application) readRecord(name string, limit int64) ([]byte, error) {
	var newest *os.File
	var written time.Time
	var failure error
	for _, disk := range a.disks {
		file, _, err := beneath.Open(disk, filepath.Join(a.recordDir(), name))
		if err != nil {
			failure = err
			continue
		}
		defer func() { _ = file.Close() }()
		if info, err := file.Stat(); err != nil {
			failure = err
		} else if newest == nil || info.ModTime().After(written) {
			newest, written = file, info.ModTime()
		}
	}
	if newest == nil {
		return nil, failure
	}
	return io.ReadAll(io.LimitReader(newest, limit))
}

func (a *application) secret() ([]byte, error) {
	if _, err := ids.ParseApplication(a.id); err != nil {
		return nil, err
	}
	secret, err := a.readRecord(spark.ShuffleSecretFile, maxSecret)
	if err != nil || len(secret) == 0 {
		return nil, fmt.Errorf("no executor of %s has brought its secret to this node", a.id)
	}
	return secret, nil
}

// user is the application's, or its id if an older agent started it.
func (a *application) user() string {
	for _, disk := range a.disks {
		if name, _ := os.ReadFile(filepath.Join(disk, "logs", a.id, spark.ShuffleUserFile)); len(name) > 0 {
			return string(name)
		}
	}
	return a.id
}

func registrationFile(name string) (string, error) {
	if !executorName.MatchString(name) {
		return "", fmt.Errorf("%.100q can't name an executor", name)
	}
	return "spark-executor-" + name, nil
}

func (a *application) register(name string, r registration) error {
	file, err := registrationFile(name)
	if err != nil {
		return err
	}
	e, err := a.locate(r)
	if err != nil {
		return err
	}
	text, err := json.Marshal(r)
	if err != nil || len(text) > maxRecord {
		return errors.Join(err, fmt.Errorf("an executor's folders may take %d bytes to name", maxRecord))
	}
	delete(a.executors, name)
	// A later attempt uses the same names, and may have other disks.
	for _, disk := range a.disks {
		if failure := beneath.WriteFile(disk, a.recordDir(), file, text); disk == e.places[0].disk {
			err = failure
		}
	}
	return err
}

// locate confines an executor's folders to the application's.
func (a *application) locate(r registration) (*executor, error) {
	if r.Format != registrationFormat {
		return nil, fmt.Errorf("the executor's registration has format %d, and this bobbin reads %d; upgrade it", r.Format, registrationFormat)
	}
	e := &executor{registration: r, key: fmt.Sprintf("%d %q", r.SubDirs, r.Dirs)}
	for i, dir := range r.Dirs {
		for _, disk := range a.disks {
			// Spark resolves links, and the disk's own path may have some.
			resolved, _ := filepath.EvalSymlinks(disk)
			for _, root := range []string{disk, resolved} {
				rest, ok := strings.CutPrefix(filepath.Clean(dir), filepath.Join(root, a.dir())+"/")
				if ok && root != "" && len(e.places) == i {
					e.places = append(e.places, place{disk, filepath.Join(a.dir(), rest)})
				}
			}
		}
		if len(e.places) == i {
			return nil, fmt.Errorf("%.300q is not among the folders of %s on this node", dir, a.id)
		}
	}
	if len(e.places) == 0 || r.SubDirs < 1 {
		return nil, errors.New("an executor needs a folder, and one subfolder at least")
	}
	return e, nil
}

func (a *application) executor(name string) (*executor, error) {
	if e := a.executors[name]; e != nil {
		return e, nil
	}
	file, err := registrationFile(name)
	if err != nil {
		return nil, err
	}
	text, err := a.readRecord(file, maxRecord)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("executor %s of %s is not registered on this node", name, a.id)
	}
	var r registration
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if err != nil {
		return nil, err
	}
	e, err := a.locate(r)
	if err != nil {
		return nil, err
	}
	const remembered = 1024
	if a.executors == nil || len(a.executors) >= remembered {
		a.executors = map[string]*executor{}
	}
	a.executors[name] = e
	return e, nil
}

// folderOf returns the folder where Spark keeps a file, which it picks by Java's hash of the name.
func (e *executor) folderOf(name string) place {
	var hash int32
	for _, c := range name {
		hash = 31*hash + c
	}
	if hash = max(hash, -hash); hash == math.MinInt32 {
		hash = 0
	}
	dirs := int32(len(e.places))
	p := e.places[hash%dirs]
	return place{p.disk, fmt.Sprintf("%s/%02x", p.path, hash/dirs%e.SubDirs)}
}
