package site

import (
	"os"
	"os/user"
	"regexp"
	"strings"
)

const maxSubstitutions = 20 // Hadoop's

var variable = regexp.MustCompile(`\$\{([^}$ ]+)\}`)

// expand replaces variables from the left, and stops at one that is unset. A value that loops is left as written.
func (c *Configuration) expand(written string) string {
	value := written
	for range maxSubstitutions {
		at := variable.FindStringSubmatchIndex(value)
		if at == nil {
			return value
		}
		name := value[at[2]:at[3]]
		replacement, ok := fromProcess(name)
		if !ok {
			replacement, ok = c.raw[presentName(name)]
		}
		if !ok {
			return value
		}
		if strings.Contains(replacement, value[at[0]:at[1]]) {
			break
		}
		value = value[:at[0]] + replacement + value[at[1]:]
	}
	return written
}

// IsVariable reports whether some value refers to a key.
func (c *Configuration) IsVariable(key string) bool {
	for _, value := range c.raw {
		if strings.Contains(value, "${"+key+"}") {
			return true
		}
	}
	return false
}

// fromProcess looks up env.NAME, env.NAME-IF_UNSET and env.NAME:-IF_EMPTY, and the system properties that every JVM has.
func fromProcess(name string) (string, bool) {
	if reference, ok := strings.CutPrefix(name, "env."); ok {
		name, otherwise, hasDefault := strings.Cut(reference, "-")
		if !hasDefault {
			return os.LookupEnv(name)
		}
		name, alsoIfEmpty := strings.CutSuffix(name, ":")
		if value, set := os.LookupEnv(name); value != "" || set && !alsoIfEmpty {
			return value, true
		}
		return otherwise, true
	}
	switch name {
	case "user.name", "user.home":
		account, err := user.Current()
		if err != nil {
			return "", false
		} else if name == "user.name" {
			return account.Username, true
		}
		return account.HomeDir, true
	case "user.dir":
		dir, err := os.Getwd()
		return dir, err == nil
	case "java.io.tmpdir":
		return "/tmp", true
	}
	return "", false
}
