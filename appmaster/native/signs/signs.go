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

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/storage"
)

// Find returns the first sign, as in "job.py uses RDDs", or "". It reads the script, the modules beside it that it
// imports, and all of pyFiles, whose modules are often imported by a name that is computed.
func Find(script string, pyFiles []string) string {
	for i, typed := range append([]string{script}, pyFiles...) {
		if _, err := os.Stat(typed); err != nil {
			typed, _, _ = strings.Cut(typed, "#")
		}
		path, err := storage.Resolve(typed)
		if err != nil || !storage.IsLocal(path) {
			return storage.Base(typed) + " can't be read beforehand"
		}
		r := reader{root: os.DirFS(filepath.Dir(path)), seen: map[string]bool{}, follows: i == 0}
		if sign := r.readAny(path); sign != "" {
			return sign
		}
	}
	return ""
}

// reader passes over a file that is missing, for which either engine has a better message.
type reader struct {
	root    fs.FS
	seen    map[string]bool
	follows bool // imports, within root
}

func (r reader) readAny(path string) string {
	if strings.EqualFold(filepath.Ext(path), ".py") {
		return r.read(filepath.Base(path))
	} else if strings.HasSuffix(path, ".jar") {
		return filepath.Base(path) + " is a jar"
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return ""
	}
	defer archive.Close()
	r.root = archive
	for _, file := range archive.File {
		// A project's tests often come along, and make a SparkContext of their own.
		if strings.HasSuffix(file.Name, ".py") && !testFile.MatchString(file.Name) {
			if sign := r.read(file.Name); sign != "" {
				return sign
			}
		}
	}
	return ""
}

var testFile = regexp.MustCompile(`(^|/)(tests?/|test_|conftest\.py)`)

func (r reader) read(name string) string {
	if r.seen[name] {
		return ""
	}
	r.seen[name] = true
	text, err := fs.ReadFile(r.root, name)
	if err != nil {
		return ""
	}
	s := parse(string(text))
	if what := s.sign(); what != "" {
		return name + " uses " + what
	}
	for _, module := range s.imports() {
		for _, file := range filesOf(module, name) {
			if !r.follows {
				return ""
			} else if sign := r.read(file); sign != "" {
				return sign
			}
		}
	}
	return ""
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
		{"a SparkContext", regexp.MustCompile(`\b(SparkContext|SQLContext|HiveContext)\s*[(.]`)},
		{"Hive", regexp.MustCompile(`\.\s*enableHiveSupport\b`)},
		{"streaming", regexp.MustCompile(`\.\s*(readStream|writeStream)\b`)},
		{"JDBC", regexp.MustCompile(`\.\s*jdbc\s*\(`)},
		{"newSession", regexp.MustCompile(`\.\s*newSession\s*\(`)},
	}

	formatCall = regexp.MustCompile(`(?:(?:\pL\w*|\))\s*\.\s*(?:format|using)\s*\(|\bformat\s*=)\s*\$(\d+)\s*[,)]`)
	jvmFormat  = regexp.MustCompile(`(?i)^(delta|iceberg|hudi|hive|jdbc|kafka|avro|bigquery|mongodb|snowflake|(org|com|net|io)\.\w+\..*)$`)

	// setting matches a key and what follows it, in a call, a pair or a dict.
	setting = regexp.MustCompile(`(\bget\s*\(\s*)?\$(\d+)\s*[,:]\s*(?:\$(\d+)\s*[,)}]|(True|False)\b|[\w$])`)

	// contextUse matches the SparkContext, with any name that it is given and any attribute that is taken.
	contextUse = regexp.MustCompile(`(?m)(?:^[ \t]*(\w+)(?:\s*:\s*\w+)?\s*=\s*[\w.]+)?\.\s*sparkContext\b(?:\s*\.\s*(\w+))?`)
	// harmless is what the launcher's stand-in for a SparkContext has.
	harmless = strings.Fields(`appName applicationId broadcast defaultParallelism getConf master setCheckpointDir setJobDescription
		setJobGroup setLocalProperty setLogLevel stop uiWebUrl version`)
)

// sign returns what the file uses that needs Spark, or "".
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
	return cmp.Or(s.contextSign(), s.settingSign())
}

func (s *source) contextSign() string {
	for _, use := range contextUse.FindAllStringSubmatch(s.code, -1) {
		attributes := []string{use[2]}
		if alias := use[1]; use[2] == "" && alias != "" {
			attributes = nil
			for _, use := range regexp.MustCompile(`(?:^|[^.\w])`+alias+`\b(\s*[:=]\s*[^=\s]|\s*\.\s*(\w+))?`).FindAllStringSubmatch(s.code, -1) {
				if isAssignment := use[1] != "" && use[2] == ""; !isAssignment {
					attributes = append(attributes, use[2])
				}
			}
		}
		for _, attribute := range attributes {
			if !slices.Contains(harmless, attribute) {
				return strings.TrimSuffix("sparkContext."+attribute, ".")
			}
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
