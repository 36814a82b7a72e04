package golden

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
)

// lacks keeps what Spark's session has and ours doesn't, because statements were refused. Names are in lower case, and
// without their databases.
type lacks struct {
	tables map[string]bool // and views: missing, or with other rows
	words  map[string]bool // variables, functions and databases
	reads  map[string][]string
	read   []string // the tables that the running statement names
	inUse  bool     // the current database is one of words

	// Spark runs the folder postgreSQL with spark.sql.legacy.interval.enabled. Here it runs without, which only changes intervals.
	legacyIntervals bool
}

func newLacks(script string) *lacks {
	l := &lacks{tables: map[string]bool{}, words: map[string]bool{}, reads: map[string][]string{}, legacyIntervals: strings.Contains(script, "postgreSQL/")}
	if strings.HasPrefix(script, "ud") { // The suite's own Python and Scala functions.
		l.words["udf"], l.words["udaf"] = true, true
	}
	return l
}

var (
	errLacking = ast.Unsupportedf("(it needs what a refused statement would have made)")
	quotedWord = regexp.MustCompile(`'(\w+)'`)
	word       = regexp.MustCompile(`\w+`)
)

func mentions(text string, words ...string) bool {
	return slices.ContainsFunc(word.FindAllString(strings.ToLower(text), -1), func(w string) bool { return slices.Contains(words, w) })
}

func last(name sql.Name) string { return strings.ToLower(name[len(name)-1]) }

func (l *lacks) table(name string, depth int) bool {
	return l.inUse || l.tables[name] || depth < 10 && slices.ContainsFunc(l.reads[name], func(read string) bool { return l.table(read, depth+1) })
}

type guarded struct {
	sql.Catalog
	*lacks
}

func (l *lacks) guard(c sql.Catalog) sql.Catalog {
	l.read = nil
	return guarded{c, l}
}

func (g guarded) Table(name sql.Name) (*ast.Relation, error) {
	if g.read = append(g.read, last(name)); g.table(last(name), 0) {
		return nil, errLacking
	}
	return g.Catalog.Table(name)
}

// check refuses a command that looks at a lacking table.
func (l *lacks) check(statement sql.Statement) error {
	var name sql.Name
	switch op := statement.(type) {
	case sql.Insert:
		name = op.Table
	case sql.Describe:
		name = op.Table
	case sql.Show:
		if name = op.In; op.Kind != "columns" && len(l.tables)+len(l.words) > 0 {
			return errLacking
		}
	}
	if name != nil && l.table(last(name), 0) {
		return errLacking
	}
	return nil
}

// change matches a statement that makes, changes or drops something: its verb, the kind of thing, and its names.
var change = regexp.MustCompile(`(?is)\b(create|replace|declare|drop|alter|insert|use|cache|truncate)\s+` +
	`((?:(?:or|replace|global|temp|temporary|external|lazy|into|overwrite)\s+)*` +
	`(?:(?:table|view|function|variable|var|database|schema|namespace)\s+)?(?:if\s+(?:not\s+)?exists\s+)?)` +
	"(identifier\\s*\\(.*?\\)|[\\w.`]+(?:\\s*,\\s*\\w+)*)(?:\\s+rename\\s+to\\s+(.+))?")

// note learns from a statement's result. A difference becomes a refusal if it comes of something that is lacking.
func (l *lacks) note(r result) result {
	var (
		verb, kind string
		names      []string
	)
	for i, match := range change.FindAllStringSubmatch(strings.ToLower(r.text), -1) {
		if r.want.schema != "struct<>" || i > 0 && (verb != "insert" || match[1] != verb) { // One FROM may have several INSERTs.
			break
		}
		verb, kind = match[1], match[2]
		for name := range strings.SplitSeq(strings.Trim(match[3]+","+match[4], ","), ",") {
			name = strings.NewReplacer("identifier", "", "'", "", "||", "", " ", "").Replace(name)
			parts := append([]string{""}, word.FindAllString(name, -1)...)
			names = append(names, parts[len(parts)-1])
		}
	}
	if mentions(r.text, "execute") && r.verdict == refused && mentions(r.text, "create") { // of a name that may be a parameter
		for _, quoted := range quotedWord.FindAllStringSubmatch(strings.ToLower(r.text), -1) {
			l.tables[quoted[1]] = true
		}
	}
	if r.verdict == different && !strings.HasPrefix(r.got, "panic") {
		if l.legacyIntervals && mentions(r.text+" "+r.want.schema, "interval") {
			r.verdict, r.got = refused, "the setting spark.sql.legacy.interval.enabled"
		} else if l.inUse || mentions(r.text, slices.Collect(maps.Keys(l.words))...) ||
			slices.ContainsFunc(names, func(name string) bool { return l.table(name, 0) }) {
			r.verdict, r.got = refused, errLacking.What
		}
	}
	if r.want.failed() {
		return r
	}
	set := l.tables
	if verb == "declare" || mentions(kind, "function", "variable", "var", "database", "schema", "namespace") {
		set = l.words
	}
	for _, name := range names {
		switch {
		case verb == "use":
			l.inUse = r.verdict != passed
		case verb == "drop" && (r.verdict == passed || r.got == errLacking.What || set[name]):
			delete(set, name)
			delete(l.reads, name)
		case r.verdict != passed:
			set[name] = true
		case verb == "create" && !mentions(kind, "exists"):
			if delete(set, name); mentions(kind, "view") {
				l.reads[name] = l.read
			}
		}
	}
	return r
}
