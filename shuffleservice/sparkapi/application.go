package sparkapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bobbin/bobbin/internal/beneath"
	"github.com/bobbin/bobbin/shuffleservice/internal/appfiles"
)

const (
	registrationFormat = 1
	maxRecord          = 64 << 10
)

var executorName = regexp.MustCompile(`^[\w-]{1,64}$`)

// application is one application's files on this node. It is for one connection.
type application struct {
	appfiles.Application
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

func (c *connection) application(id string) *application {
	return &application{Application: appfiles.Application{ID: id, Disks: c.disks}}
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
	for _, disk := range a.Disks {
		if failure := beneath.WriteFile(disk, a.RecordDir(), file, text); disk == e.places[0].disk {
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
		for _, disk := range a.Disks {
			// Spark resolves links, and the disk's own path may have some.
			resolved, _ := filepath.EvalSymlinks(disk)
			for _, root := range []string{disk, resolved} {
				rest, ok := strings.CutPrefix(filepath.Clean(dir), filepath.Join(root, a.Dir())+"/")
				if ok && root != "" && len(e.places) == i {
					e.places = append(e.places, place{disk, filepath.Join(a.Dir(), rest)})
				}
			}
		}
		if len(e.places) == i {
			return nil, fmt.Errorf("%.300q is not among the folders of %s on this node", dir, a.ID)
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
	text, err := a.ReadRecord(file, maxRecord)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("executor %s of %s is not registered on this node", name, a.ID)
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
