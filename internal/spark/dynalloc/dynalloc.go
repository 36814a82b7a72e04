// Package dynalloc decides whether a Spark program gets dynamic allocation by default.
//
// Dynamic allocation is fixed before a program starts. It fails barrier stages, and overrides a number of executors that
// the code sets. So it is the default only for a program all of whose code can be read, and shows no sign of minding.
package dynalloc

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/spark"
)

// PythonFlags and JarFlags are those of spark-submit that give a script its libraries, and a jar.
var PythonFlags, JarFlags = []string{"py-files"}, []string{"jars", "packages", "driver-class-path"}

// ErrChoosesExecutors means that a program's code says for itself how it is to get executors.
var ErrChoosesExecutors = errors.New("the program chooses its executors")

var (
	choices = []string{"executor.instances", "dynamicAllocation.enabled"}
	// signs are in a class's constants, or in a script.
	signs = []string{"RDDBarrier", "StreamingContext", "requestExecutors", "requestTotalExecutors", "getExecutorMemoryStatus", "getExecutorInfos"}
	// pythonSign also has the ways to reach code without importing it. Hadoop's and Java's own classes don't count.
	pythonSign   = regexp.MustCompile(`[Bb]arrier|\b(torch|deepspeed|__import__|_jvm)\b|(^|[^.\w])(exec|eval)\(`)
	harmlessJava = regexp.MustCompile(`_jvm\.(java|org\.apache\.(hadoop|log))`)
	pythonImport = regexp.MustCompile(`(?m)(?:^|:)[ \t]*(?:from +(\w[\w.]*) +import\b|import +((?:[\w.]+(?: +as +\w+)?(?: *, *)?)+)[ \t\r]*(?:#.*)?$)`)

	// harmlessModules are the usual ones of Python's own, and libraries that start no barrier stage unless asked by name.
	harmlessModules = strings.Fields(`__future__ abc argparse array ast asyncio atexit base64 binascii bisect builtins bz2 calendar
		codecs collections concurrent configparser contextlib copy csv dataclasses datetime decimal difflib email enum errno faulthandler
		fnmatch fractions functools gc getopt getpass glob gzip hashlib heapq hmac html http inspect io ipaddress itertools json locale
		logging lzma math multiprocessing numbers operator optparse os pathlib pickle platform posixpath pprint queue random re resource
		secrets shlex shutil signal smtplib socket sqlite3 ssl stat statistics string struct subprocess sys tarfile tempfile textwrap
		threading time timeit tomllib traceback types typing unicodedata urllib uuid warnings xml zipfile zlib zoneinfo
		boto3 botocore click dateutil delta dotenv matplotlib numpy pandas psycopg2 py4j pyarrow pydantic pyspark pytz requests
		scipy sklearn sqlalchemy tqdm typing_extensions yaml`)
)

// Check returns why a program may need fixed executors, or nil. libraries are what it is given of its own
// language, by --py-files or by --jars and the like.
func Check(program string, libraries []string) error {
	r := &programReader{imported: map[string]bool{}}
	defer r.close()
	switch {
	case spark.IsPython(program):
		for _, path := range append([]string{program}, libraries...) {
			r.addModules(localPath(path))
		}
		dir, name := filepath.Split(localPath(program))
		return r.readScript(os.DirFS(cmp.Or(dir, ".")), name)
	case strings.HasSuffix(program, ".jar"):
		for _, path := range append([]string{program}, libraries...) {
			if err := r.readJar(localPath(path)); err != nil {
				return err
			}
		}
		return nil
	default:
		return errors.New("its code can't be read beforehand")
	}
}

func localPath(location string) string {
	location, _, _ = strings.Cut(location, "#")
	return strings.TrimPrefix(strings.TrimPrefix(location, "file:"), "local:")
}

type programReader struct {
	// modules is Python's path, as far as it is the program's own.
	modules  []fs.FS
	imported map[string]bool
	archives []*zip.ReadCloser
}

func (r *programReader) close() {
	for _, archive := range r.archives {
		_ = archive.Close() // It was only read.
	}
}

func (r *programReader) openArchive(path string) (*zip.ReadCloser, error) {
	archive, err := zip.OpenReader(path)
	if err == nil {
		r.archives = append(r.archives, archive)
	}
	return archive, err
}

// addModules passes over what it can't open. A module that was there is then not found.
func (r *programReader) addModules(path string) {
	if spark.IsPython(path) {
		r.modules = append(r.modules, os.DirFS(filepath.Dir(path)))
	} else if archive, err := r.openArchive(path); err == nil {
		r.modules = append(r.modules, archive)
	}
}

func findSign(name string, code []byte) error {
	has := func(text string) bool { return bytes.Contains(code, []byte(text)) }
	if slices.ContainsFunc(choices, has) {
		return ErrChoosesExecutors
	}
	if at := slices.IndexFunc(signs, has); at >= 0 {
		return fmt.Errorf("%s uses %s", name, signs[at])
	}
	return nil
}

func (r *programReader) readJar(path string) error {
	jar, err := r.openArchive(path)
	if err != nil {
		return fmt.Errorf("%s can't be read beforehand", path)
	}
	for _, entry := range jar.File {
		// Settings are often in a resource.
		if slices.Contains([]string{".class", ".conf", ".properties"}, filepath.Ext(entry.Name)) {
			code, err := fs.ReadFile(jar, entry.Name)
			if err = cmp.Or(err, findSign(entry.Name, code)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *programReader) readScript(root fs.FS, name string) error {
	code, err := fs.ReadFile(root, name)
	if err != nil {
		return fmt.Errorf("%s can't be read beforehand", name)
	}
	if err := findSign(name, code); err != nil {
		return err
	}
	text := harmlessJava.ReplaceAllString(strings.NewReplacer("\\\n", " ", "\\\r\n", " ", "\ufeff", "", ";", "\n").Replace(string(code)), "")
	if sign := pythonSign.FindString(text); sign != "" {
		return fmt.Errorf("%s mentions %q", name, strings.Trim(sign, "( =\n"))
	}
	for _, statement := range pythonImport.FindAllStringSubmatch(text, -1) {
		for module := range strings.SplitSeq(statement[1]+statement[2], ",") {
			module = strings.TrimSpace(module)
			if err := r.readModule(name, module[:strings.IndexAny(module+".", ". ")]); err != nil {
				return err
			}
		}
	}
	return nil
}

// readModule reads a package whole, which covers its relative imports.
func (r *programReader) readModule(importer, module string) error {
	if module == "" || r.imported[module] || slices.Contains(harmlessModules, module) {
		return nil
	}
	r.imported[module] = true
	for _, root := range r.modules {
		var scripts []string
		for _, top := range []string{module + ".py", module} {
			_ = fs.WalkDir(root, top, func(path string, _ fs.DirEntry, err error) error {
				if err == nil && spark.IsPython(path) {
					scripts = append(scripts, path)
				}
				return nil
			})
		}
		for _, script := range scripts {
			if err := r.readScript(root, script); err != nil {
				return err
			}
		}
		if len(scripts) > 0 {
			return nil
		}
	}
	return fmt.Errorf("%s imports %s, which may run barrier stages", importer, module)
}
