// Package redact hides the secrets among an application's settings.
package redact

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/rm/internal/abridge"
)

const (
	hiddenValue   = "(hidden)"
	maxShownValue = 1 << 10
	maxShown      = 32 << 10
	// redactionKey is Spark's, for a job's own pattern.
	redactionKey = "spark.redaction.regex"
)

var (
	// Spark hides a setting whose key or value has one of the first four. Credentials come before an @ in URLs and in
	// databases' addresses of every kind, and after -u in commands.
	secretText = regexp.MustCompile(`(?i)secret|passw(or)?d|token|access[._-]?key|api[._-]?key|private[._ -]?key|credential|passphrase|` +
		`\S@|(^|\s)(-u|--user)[ =]?\S+:|-----BEGIN|\b(bearer|basic) \S|/(web)?hooks?[./]`)
	// These are too short to look for within other words.
	secretWord  = regexp.MustCompile(`(?i)(^|[^a-z])(pass|pin|sas|sig|signature|auth|authorization|jaas|jwt|salt|cookie|dsn|webhook)([^a-z]|$)|(key|keys|pwd?|[^y]pass)([^a-z]|$)`)
	wordInCamel = regexp.MustCompile(`([a-z])([A-Z])`)
	// assignedName finds the names within a value: options of Java's, a URL's parameters, headers, JSON's fields.
	assignedName = regexp.MustCompile(`([\w.-]+)("?\s*[=:])`)

	// A variable can have any name, so only those that are known to be harmless are shown.
	variableKey     = regexp.MustCompile(`(?i)^spark\.\S*env\.`)
	harmlessVarKey  = regexp.MustCompile(`[._](\w*PATH|HOME|DIR|PYTHON|THREADS|TZ|LANG|REGION|GOGC|GOMEMLIMIT)$`)
	harmlessSetting = regexp.MustCompile(`(?i)^(true|false|)$`)
)

func secretName(name string) bool {
	return secretWord.MatchString(wordInCamel.ReplaceAllString(name, "$1.$2"))
}

func secretSetting(key, value string) bool {
	if harmlessSetting.MatchString(value) {
		return false
	}
	return secretText.MatchString(key) || secretName(key) || variableKey.MatchString(key) && !harmlessVarKey.MatchString(key) ||
		secretText.MatchString(value) ||
		slices.ContainsFunc(assignedName.FindAllStringSubmatch(value, -1), func(match []string) bool { return secretName(match[1]) })
}

// Conf returns settings without their secrets, and no more of them than is worth storing.
func Conf(conf map[string]string) map[string]string {
	own := func(string) bool { return false }
	if pattern := strings.TrimSpace(conf[redactionKey]); pattern != "" && pattern != hiddenValue {
		// Nobody can tell what a pattern that only Java reads was meant to hide.
		own = func(string) bool { return true }
		if compiled, err := regexp.Compile(pattern); err == nil && len(pattern) <= maxShownValue {
			own = compiled.MatchString
		}
	}
	shown, room := make(map[string]string, len(conf)), maxShown
	for _, key := range slices.Sorted(maps.Keys(conf)) {
		value := abridge.Text(conf[key], maxShownValue)
		if secretSetting(key, conf[key]) || own(key) || own(conf[key]) {
			value = hiddenValue
		}
		if room -= len(key) + len(value); room < 0 {
			break
		}
		shown[key] = value
	}
	return shown
}
