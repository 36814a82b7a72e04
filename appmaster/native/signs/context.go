package signs

import (
	"regexp"
	"slices"
	"strings"
)

// harmless is what the stand-in for a SparkContext has, in contexts.py.
var harmless = strings.Fields(`_conf appName applicationId broadcast defaultParallelism getConf master setCheckpointDir setJobDescription
	setJobGroup setLocalProperty setLogLevel stop uiWebUrl version`)

var (
	// newContext matches the making of a SparkContext, with arguments that nest up to three deep.
	newContext = regexp.MustCompile(`[\w.]*\bSparkContext(?:\s*\.\s*getOrCreate)?\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)`)
	// shipsFiles matches arguments that the stand-in refuses, or that may hold such.
	shipsFiles = regexp.MustCompile(`\b(pyFiles|environment)\b|[[*]`)
	// toSession matches a context that is only handed on, to get a session.
	toSession = regexp.MustCompile(`\b(SQLContext|SparkSession)(\s*\.\s*getOrCreate)?\s*\(\s*(sparkContext\s*=\s*)?[\w.]+\s*[,)]`)
	ownClass  = regexp.MustCompile(`\bSparkContext\s*[(.]`)

	// contextUse matches the SparkContext, with any name that it is given and any attribute that is taken.
	contextUse = regexp.MustCompile(`(?m)(?:^[ \t]*(\w+)(?:\s*:\s*[\w.]+)?\s*=\s*[\w.]+)?\.\s*sparkContext\b(?:\s*\.\s*(\w+)|\s+as\s+(\w+))?`)
)

// contextCode is the file's code with each SparkContext that it makes written as a session's, and without the imports
// and calls that only pass one on.
func (s *source) contextCode() string {
	code := newContext.ReplaceAllStringFunc(importFrom.ReplaceAllString(s.code, ""), func(call string) string {
		if shipsFiles.MatchString(call) {
			return call
		}
		return "spark.sparkContext"
	})
	return toSession.ReplaceAllString(code, "")
}

func (s *source) importsShell() bool {
	return slices.ContainsFunc(s.imports(), func(module string) bool { return strings.HasSuffix(module, "pyspark.shell") })
}

// contextNames lists the variables that the file keeps a SparkContext in.
func (s *source) contextNames() (names []string) {
	if s.importsShell() {
		names = append(names, "sc")
	}
	for _, use := range contextUse.FindAllStringSubmatch(s.contextCode(), -1) {
		if name := use[1] + use[3]; name != "" && use[2] == "" {
			names = append(names, name)
		}
	}
	for _, renamed := range importedAs.FindAllStringSubmatch(s.code, -1) {
		names = append(names, renamed[1])
	}
	return names
}

var importedAs = regexp.MustCompile(`\b(?:sc|SparkContext) +as +(\w+)`)

// contextSign returns a use of a SparkContext that the stand-in can't serve, or that can't be followed.
func (s *source) contextSign(names []string) string {
	code := s.contextCode()
	if ownClass.MatchString(code) {
		return "a SparkContext"
	}
	var attributes []string
	for _, use := range contextUse.FindAllStringSubmatch(code, -1) {
		if use[2] != "" || use[1]+use[3] == "" {
			attributes = append(attributes, use[2])
		}
	}
	for _, name := range names {
		for _, use := range regexp.MustCompile(`\b`+name+`\b\s*(?:(:|=+)|\.\s*(\w+))?`).FindAllStringSubmatch(code, -1) {
			if isAssignment := len(use[1]) == 1; !isAssignment {
				attributes = append(attributes, use[2])
			}
		}
	}
	for _, attribute := range attributes {
		if !slices.Contains(harmless, attribute) {
			return strings.TrimSuffix("sparkContext."+attribute, ".")
		}
	}
	return ""
}
