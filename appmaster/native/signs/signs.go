// Package signs reads a PySpark script before it runs, for signs that it needs Apache Spark.
//
// What a script asks of a server can be handed over when it comes. These are mostly the things that can't, since they
// need a JVM in the script's own process. A sign that misleads costs only speed.
package signs

import (
	"archive/zip"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/storage"
)

// Find returns the first sign, as in "job.py uses RDDs", or "". It reads the script, the modules beside it that it
// imports, and all of pyFiles, whose modules are often imported by a name that is computed.
func Find(script string, pyFiles []string) string {
	var all program
	for i, typed := range append([]string{script}, pyFiles...) {
		if _, err := os.Stat(typed); err != nil {
			typed, _, _ = strings.Cut(typed, "#")
		}
		path, err := storage.Resolve(typed)
		if err != nil || !storage.IsLocal(path) {
			return storage.Base(typed) + " can't be read beforehand"
		} else if strings.HasSuffix(path, ".jar") {
			return filepath.Base(path) + " is a jar"
		}
		r := reader{root: os.DirFS(filepath.Dir(path)), seen: map[string]bool{}, follows: i == 0}
		r.readAny(path)
		all = append(all, r.files...)
	}
	if file, what := all.sign(); what != "" {
		return file.name + " uses " + what
	}
	return ""
}

// reader passes over a file that is missing, for which either engine has a better message.
type reader struct {
	root    fs.FS
	seen    map[string]bool
	follows bool // imports, within root
	files   program
}

func (r *reader) readAny(path string) {
	if strings.EqualFold(filepath.Ext(path), ".py") {
		r.read(filepath.Base(path))
		return
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return
	}
	defer archive.Close()
	r.root = archive
	for _, file := range archive.File {
		// A project's tests often come along, and make RDDs of their own.
		if strings.HasSuffix(file.Name, ".py") && !testFile.MatchString(file.Name) {
			r.read(file.Name)
		}
	}
}

var testFile = regexp.MustCompile(`(^|/)(tests?/|test_|conftest\.py)`)

func (r *reader) read(name string) {
	if r.seen[name] {
		return
	}
	r.seen[name] = true
	text, err := fs.ReadFile(r.root, name)
	if err != nil {
		return
	}
	s := parse(name, string(text))
	if r.files = append(r.files, s); !r.follows {
		return
	}
	for _, module := range s.imports() {
		for _, file := range filesOf(module, name) {
			r.read(file)
		}
	}
}

// filesOf lists the files that importing a module may run.
func filesOf(module, importer string) (files []string) {
	dir, absolute := ".", strings.TrimLeft(module, ".")
	if dots := len(module) - len(absolute); dots > 0 {
		dir = filepath.Join(importer, strings.Repeat("../", dots))
	}
	for part := range strings.SplitSeq(absolute, ".") {
		dir = filepath.Join(dir, part)
		files = append(files, dir+".py", dir+"/__init__.py")
	}
	return files
}

var (
	// jvmModule matches the modules that drive Java through Py4J, or that the native engine leaves to Spark.
	jvmModule = regexp.MustCompile(`^(pyspark\.(ml|mllib|streaming|pandas|resource|sql\.(streaming|avro|protobuf))|py4j|delta|awsglue|pydeequ|` +
		`graphframes|sparknlp|sedona|synapse\.ml|xgboost\.spark|databricks\.koalas)\b`)

	patterns = []struct {
		what string
		*regexp.Regexp
	}{
		{"RDDs", regexp.MustCompile(`\.\s*(rdd|toJSON)\b`)},
		{"the JVM", regexp.MustCompile(`\._(jvm|jsc|jdf|jc|jconf|jsparkSession|gateway|sc)\b[^=]|\bregisterJava(Function|UDAF)\b`)},
		{"Hive", regexp.MustCompile(`\.\s*enableHiveSupport\b|\bHiveContext\s*[(.]`)},
		{"streaming", regexp.MustCompile(`\.\s*(readStream|writeStream)\b`)},
		{"JDBC", regexp.MustCompile(`\.\s*jdbc\s*\(`)},
		{"newSession", regexp.MustCompile(`\.\s*newSession\s*\(`)},
	}

	formatCall = regexp.MustCompile(`(?:(?:\pL\w*|\))\s*\.\s*(?:format|using)\s*\(|\bformat\s*=)\s*\$(\d+)\s*[,)]`)
	jvmFormat  = regexp.MustCompile(`(?i)^(delta|iceberg|hudi|hive|jdbc|kafka|avro|bigquery|mongodb|snowflake|(org|com|net|io)\.\w+\..*)$`)

	// setting matches a key and what follows it, in a call, a pair or a dict.
	setting = regexp.MustCompile(`(\bget\s*\(\s*)?\$(\d+)\s*[,:]\s*(?:\$(\d+)\s*[,)}]|(True|False)\b|[\w$])`)
)

// program is a script's files. They are judged together, since one may use the session or the context of another.
type program []*source

// sign returns the first file that needs Spark, and what it uses.
func (p program) sign() (*source, string) {
	var contexts []string
	for _, s := range p {
		contexts = append(contexts, s.contextNames()...)
	}
	// The shell's session keeps its tables in Hive.
	hive := slices.ContainsFunc(p, (*source).importsShell)
	for _, s := range p {
		if what := cmp.Or(s.sign(), s.contextSign(contexts), s.settingSign()); what != "" {
			return s, what
		} else if hive && tableUse.MatchString(s.code) {
			return s, "Hive, through pyspark.shell"
		}
	}
	return nil, ""
}

var tableUse = regexp.MustCompile(`\b(sql|table|tables|tableNames|saveAsTable|insertInto|writeTo|createExternalTable)\s*\(|\.\s*catalog\b`)

// sign returns what the file alone shows that it needs Spark for, or "".
func (s *source) sign() string {
	for _, module := range s.imports() {
		if name := jvmModule.FindString(module); name != "" {
			return name
		}
	}
	for _, p := range patterns {
		if p.MatchString(s.code) {
			return p.what
		}
	}
	for _, call := range formatCall.FindAllStringSubmatch(s.code, -1) {
		if name := s.text(call[1]); jvmFormat.MatchString(name) {
			return "the format " + name
		}
	}
	return ""
}

// settingSign takes a value that is computed to be harmless, unless no value of that key is.
func (s *source) settingSign() string {
	for _, match := range setting.FindAllStringSubmatch(s.code, -1) {
		key, value := s.text(match[2]), s.text(match[3])+match[4]
		if match[1] != "" || !settingKey.MatchString(key) {
			continue
		}
		unsupported, ok := errors.AsType[*ast.Unsupported](session.CheckSettings(settings.Values{key: cmp.Or(value, "?")}))
		if ok && (value != "" || !strings.HasSuffix(unsupported.What, "=?")) {
			return unsupported.What
		}
	}
	return ""
}

var settingKey = regexp.MustCompile(`^spark\.[\w.-]+$`)
