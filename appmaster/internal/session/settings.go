package session

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/settings"
)

const (
	sqlPrefix    = "spark.sql."
	warehouseKey = sqlPrefix + "warehouse.dir"
	databaseKey  = "bobbin.database" // the current one; a setting, so that functions and views see it
)

// SparkDefaults are the settings in which Spark's defaults differ from a Go job's: its time zone is the machine's.
func SparkDefaults() settings.Values {
	zone := strings.TrimPrefix(os.Getenv("TZ"), ":")
	if zone == "" || strings.HasPrefix(zone, "/") {
		link, _ := os.Readlink("/etc/localtime") // Without it, the machine is in UTC.
		_, zone, _ = strings.Cut(link, "zoneinfo/")
	}
	if _, err := vector.LoadZone(zone); err != nil {
		zone = "UTC"
	}
	return settings.Values{settings.TimeZone.Name: zone, strictKey: "true"}
}

// strictKey has a session refuse queries under settings that it doesn't know, as one must that stands in for Spark.
// A Go job is only warned of them.
const strictKey = "bobbin.refuseUnknownSettings"

func overlaid[M ~map[string]string](below, above M) M {
	all := M{}
	maps.Copy(all, below)
	maps.Copy(all, above)
	return all
}

// Settings are the session's now. They must only be read.
func (s *Session) Settings() settings.Values {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values
}

// Set changes a setting. One that is unsupported is kept, and refuses each query until it is unset, because PySpark
// ignores the errors of a builder's settings.
func (s *Session) Set(key, value string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	values := s.values.With(key, value)
	if strings.HasPrefix(key, "fs.") || strings.HasPrefix(key, "dfs.") { // Spark hands a session's settings to Hadoop.
		values[settings.HadoopPrefix+key] = value
	}
	// Other settings may contradict each other until all are made, and are checked by the first query.
	if err := (settings.Values{key: value}).Check(); err != nil && strings.HasPrefix(key, sqlPrefix) {
		return errorf("INVALID_CONF_VALUE.TYPE_MISMATCH", "%v", err)
	}
	s.values = values
	return nil
}

// Unset gives a setting the value that the session began with, or all of them if key is empty.
func (s *Session) Unset(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	values := overlaid(s.values, nil)
	maps.DeleteFunc(values, func(own, _ string) bool {
		return key == "" && own != databaseKey || own == key || own == settings.HadoopPrefix+key
	})
	s.values = overlaid(s.initial, values)
}

// Get returns a setting, or Spark's default for it if that is known.
func (s *Session) Get(key string) (value string, ok bool) {
	if value, ok = s.Settings()[key]; ok {
		return value, true
	} else if name, isSQL := strings.CutPrefix(key, sqlPrefix); isSQL {
		if value, ok = anyValue[name]; !ok {
			value, ok = onlyDefault[name]
		}
	}
	return value, ok
}

// secret is Spark's spark.redaction.regex.
var secret = regexp.MustCompile(`(?i)secret|password|token|access[.]?key`)

func redacted(key, value string) string {
	if secret.MatchString(key) || secret.MatchString(value) {
		return "*********(redacted)"
	}
	return value
}

// Shown returns the settings that have been given, with secrets left out.
func (s *Session) Shown() settings.Values {
	shown := settings.Values{}
	for key, value := range s.Settings() {
		if !strings.HasPrefix(key, "bobbin.") {
			shown[key] = redacted(key, value)
		}
	}
	return shown
}

func (s *Session) checkSettings(values settings.Values) error {
	if values[strictKey] == "" {
		return nil
	}
	return cmp.Or(values.Check(), CheckSettings(values))
}

// CheckSettings returns an *ast.Unsupported for the first setting that needs Apache Spark, or could change an answer and
// isn't followed here.
func CheckSettings(values settings.Values) error {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := strings.TrimSpace(values[key])
		name, isSQL := strings.CutPrefix(key, sqlPrefix)
		if def, known := onlyDefault[name]; isSQL && known {
			if !strings.EqualFold(value, def) {
				return ast.Unsupportedf("the setting %s=%s", key, value).Instead("only its default, " + def + ", is")
			}
		} else if _, free := anyValue[name]; value != "" && (needsJVM.MatchString(key) || isSQL && !free && !tuning.MatchString(name) && sparkMayRead(name)) {
			return ast.Unsupportedf("the setting %s", key)
		}
	}
	return nil
}
