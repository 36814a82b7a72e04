// Package settings knows the Spark settings that a Go job uses: their keys, units and defaults.
//
// Each is a [Key] declared at package level, which is all it takes to make it known and documented:
//
//	partitions := settings.ShufflePartitions.Get(values)
//
// Call [Values.Check] where settings come in; after that, reading one cannot fail.
package settings

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
)

// Values are settings as the user wrote them. Treat them as read-only.
type Values map[string]string

// With returns a copy of v with one setting changed.
func (v Values) With(key, value string) Values {
	changed := Values{}
	maps.Copy(changed, v)
	changed[key] = value
	return changed
}

// Key is one setting.
type Key[T any] struct {
	Name    string
	Default T
	parse   func(string) (T, error)
}

// declaration is what checks and docs/settings.md need of a key, whatever its type.
type declaration struct {
	order   int
	def     any
	meaning string
	check   func(string) error
}

var known = map[string]declaration{}

func declare[T any](name string, def T, meaning string, parse func(string) (T, error)) Key[T] {
	known[name] = declaration{len(known), def, meaning, func(text string) error {
		_, err := parse(strings.TrimSpace(text))
		return err
	}}
	return Key[T]{Name: name, Default: def, parse: parse}
}

// Lookup returns the setting, and whether the user set it.
func (k Key[T]) Lookup(v Values) (T, bool) {
	if text, ok := v[k.Name]; ok {
		if value, err := k.parse(strings.TrimSpace(text)); err == nil {
			return value, true
		}
	}
	return k.Default, false
}

// Get returns the setting, or its default.
func (k Key[T]) Get(v Values) T {
	value, _ := k.Lookup(v)
	return value
}

// Check refuses a malformed value of this setting.
func (k Key[T]) Check(v Values) error { return v.checkKey(k.Name) }

func (v Values) checkKey(key string) error {
	text, set := v[key]
	if declared, ok := known[key]; ok && set {
		if err := declared.check(text); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

// Check refuses values that are malformed or contradict each other.
func (v Values) Check() error {
	for _, key := range slices.Sorted(maps.Keys(v)) {
		if err := v.checkKey(key); err != nil {
			return err
		}
	}
	return errors.Join(v.checkSizes(), v.checkAllocation())
}

// Warnings has a line for each spark.* key that a Go job doesn't use, naming the nearest one that it does.
func (v Values) Warnings() []string {
	var warnings []string
	for _, key := range slices.Sorted(maps.Keys(v)) {
		if _, ok := known[key]; !ok && strings.HasPrefix(strings.ToLower(key), "spark.") && !isFreeForm(key) {
			warning := fmt.Sprintf("the setting %q has no effect on a Go job", key)
			if nearest := conf.Nearest(key, slices.Collect(maps.Keys(known))); nearest != "" {
				warning += "; the nearest that does is " + nearest
			}
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// Prefixed returns the settings whose keys start with prefix, without it.
func (v Values) Prefixed(prefix string) map[string]string {
	found := map[string]string{}
	for key, value := range v {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			found[name] = value
		}
	}
	return found
}

// Prefixes under which users choose the rest of the key.
const (
	ExecutorEnvPrefix = "spark.executorEnv."
	DriverEnvPrefix   = "spark.yarn.appMasterEnv."
	HadoopPrefix      = "spark.hadoop."
)

func isFreeForm(key string) bool {
	return slices.ContainsFunc([]string{ExecutorEnvPrefix, DriverEnvPrefix, HadoopPrefix}, func(prefix string) bool {
		return strings.HasPrefix(key, prefix)
	})
}

// Never is the value of a timeout that doesn't run out.
const Never = time.Duration(math.MaxInt64)

func textKey(name, def, meaning string) Key[string] {
	return declare(name, def, meaning, func(text string) (string, error) { return text, nil })
}

func boolKey(name string, def bool, meaning string) Key[bool] {
	return declare(name, def, meaning, func(text string) (bool, error) {
		if text = strings.ToLower(text); text != "true" && text != "false" {
			return false, fmt.Errorf("%q must be true or false", text)
		}
		return text == "true", nil
	})
}

func intKey(name string, def, least int, meaning string) Key[int] {
	return declare(name, def, meaning, func(text string) (int, error) {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil || int(n) < least {
			return 0, fmt.Errorf("%q must be a whole number from %d to %d", text, least, math.MaxInt32)
		}
		return int(n), nil
	})
}

func floatKey(name string, def, least, most float64, meaning string) Key[float64] {
	return declare(name, def, meaning, func(text string) (float64, error) {
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(n) || n < least || n > most {
			return 0, fmt.Errorf("%q must be a number from %v to %v", text, least, most)
		}
		return n, nil
	})
}

// sizeKey declares a size, in which a bare number counts in bare.
func sizeKey(name string, def, bare conf.Size, meaning string) Key[conf.Size] {
	return declare(name, def, meaning, func(text string) (conf.Size, error) { return conf.ParseSize(text, bare) })
}

// timeKey declares a length of time, in which a bare number counts in bare.
func timeKey(name string, def, bare time.Duration, meaning string) Key[time.Duration] {
	return declare(name, def, meaning, func(text string) (time.Duration, error) { return conf.ParseDuration(text, bare) })
}
