package golden

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/test/must"
)

const (
	resultsFolder = "sql-tests/results/"
	inputsFolder  = "sql-tests/inputs/"
)

// script is one of Spark's files.
type script struct {
	name       string
	settings   settings.Values
	statements []statement
}

type statement struct {
	place string // the file, and the statement's number in it from 1
	text  string
	want  answer
}

// answer is a result as Spark's suite writes it. That of an error has an exception in place of rows.
type answer struct{ schema, rows string }

var exception = regexp.MustCompile(`^(org\.apache|java|scala|pyspark)\.[\w.$]+(Exception|Error)\w*(\n|$)`)

func (a answer) failed() bool   { return a.schema == "struct<>" && exception.MatchString(a.rows) }
func (a answer) String() string { return a.schema + "\n" + a.rows }

func scriptNames(jar fs.FS, wanted *regexp.Regexp) (names []string) {
	_ = fs.WalkDir(jar, strings.TrimSuffix(resultsFolder, "/"), func(path string, _ fs.DirEntry, _ error) error {
		if name, ok := strings.CutSuffix(strings.TrimPrefix(path, resultsFolder), ".out"); ok && wanted.MatchString(name) {
			names = append(names, name)
		}
		return nil
	})
	return names
}

var (
	heading = regexp.MustCompile(`(?m)^-- !query.*\n`)
	setLine = regexp.MustCompile(`(?m)^--SET (.*)`)
)

func readScript(jar fs.FS, name string) script {
	s := script{name: name, settings: settings.Values{
		settings.TimeZone.Name:          "America/Los_Angeles",
		settings.ShufflePartitions.Name: "4",
		settings.ANSI.Name:              fmt.Sprint(!strings.HasPrefix(name, "nonansi/")),
	}}
	if strings.HasPrefix(name, "timestampNTZ/") {
		s.settings["spark.sql.timestampType"] = "TIMESTAMP_NTZ"
	}
	input, _ := fs.ReadFile(jar, inputsFolder+name) // A few results have outlived their inputs.
	for _, line := range setLine.FindAllSubmatch(input, -1) {
		for pair := range strings.SplitSeq(string(line[1]), ",") {
			key, value, _ := strings.Cut(pair, "=")
			s.settings[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	parts := heading.Split(string(must.Get(fs.ReadFile(jar, resultsFolder+name+".out"))), -1)
	for i := 1; i+2 < len(parts); i += 3 {
		place := fmt.Sprint(name, "#", i/3+1)
		s.statements = append(s.statements, statement{place, strings.TrimSpace(parts[i]), answer{strings.TrimSpace(parts[i+1]), normalized(parts[i+2])}})
	}
	return s
}

var (
	number  = regexp.MustCompile(`#\d+`)
	notUTF8 = regexp.MustCompile(`\x{FFFD}+`)
)

// normalized hides what the suite does, and how many marks stand for bytes that aren't UTF-8.
func normalized(rows string) string {
	return strings.TrimRight(notUTF8.ReplaceAllString(number.ReplaceAllString(rows, "#x"), "\uFFFD"), " \t\n\r")
}
