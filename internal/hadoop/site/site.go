// Package site reads Hadoop's site files, such as core-site.xml, as its Configuration class does: with includes, final
// properties, deprecated keys and ${variables}.
//
//	conf, err := site.Load()
//	conf.Set("fs.s3a.endpoint", "${env.ENDPOINT}")
//	endpoint := site.BucketSetting(conf.Values(), "lake", "endpoint")
package site

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// deprecated maps the old names of the keys that bobbin reads to their present ones.
var deprecated = map[string]string{
	"fs.default.name":                         "fs.defaultFS",
	"dfs.federation.nameservices":             "dfs.nameservices",
	"fs.s3a.server-side-encryption-algorithm": "fs.s3a.encryption.algorithm",
	"fs.s3a.server-side-encryption.key":       "fs.s3a.encryption.key",
}

func presentName(key string) string {
	key = strings.TrimSpace(key)
	return cmp.Or(deprecated[key], key)
}

// Configuration is the properties of some site files. The zero Configuration has none.
type Configuration struct {
	raw   map[string]string
	final map[string]bool
}

var loaded = []string{"core-site.xml", "hdfs-site.xml", "mapred-site.xml"}

// Folder returns the first that has a site file, or "": $HADOOP_CONF_DIR, $HADOOP_HOME's, /etc/hadoop/conf, or that of the
// hadoop on PATH.
func Folder() string {
	dirs := []string{os.Getenv("HADOOP_CONF_DIR")}
	if home := os.Getenv("HADOOP_HOME"); home != "" {
		dirs = append(dirs, filepath.Join(home, "etc", "hadoop"), filepath.Join(home, "conf"))
	}
	dirs = append(dirs, "/etc/hadoop/conf")
	if program, err := exec.LookPath("hadoop"); err == nil {
		program, _ = filepath.EvalSymlinks(program) // It has just been found.
		dirs = append(dirs, filepath.Join(program, "..", "..", "etc", "hadoop"))
	}
	for _, dir := range dirs {
		for _, name := range loaded {
			if _, err := os.Stat(filepath.Join(dir, name)); dir != "" && !errors.Is(err, fs.ErrNotExist) {
				return dir
			}
		}
	}
	return ""
}

// Load reads the files of Folder.
func Load() (*Configuration, error) { return LoadFrom(Folder()) }

// LoadFrom reads those of another folder.
func LoadFrom(dir string) (*Configuration, error) {
	c := new(Configuration)
	for _, name := range loaded {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if dir == "" || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = c.Add(text, dir)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Join(dir, name), err)
		}
	}
	return c, nil
}

// Settings is Load with other properties set, as Trimmed returns them.
func Settings(given map[string]string) (map[string]string, error) {
	c, err := Load()
	if err != nil {
		return nil, fmt.Errorf("read Hadoop's configuration: %w", err)
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		c.Set(key, given[key])
	}
	return c.Trimmed(), nil
}

// Add reads a file's text, whose properties replace earlier ones unless those are final. What it includes by a relative
// path is looked for in dirs, which stand for Hadoop's class path.
func (c *Configuration) Add(text []byte, dirs ...string) error {
	if c.final == nil {
		c.final = map[string]bool{}
	}
	return (&parser{dirs: dirs, emit: func(p property) {
		key := presentName(p.name)
		if p.hasValue && !c.final[key] {
			c.Set(key, p.value)
		}
		c.final[key] = c.final[key] || p.final
	}}).parse(text)
}

// Set replaces a property even if it is final, as Spark's spark.hadoop.* settings do.
func (c *Configuration) Set(key, value string) {
	if c.raw == nil {
		c.raw = map[string]string{}
	}
	c.raw[presentName(key)] = value
}

// Values returns every property, with its variables expanded. As in Hadoop, the space around a value is kept.
func (c *Configuration) Values() map[string]string {
	values := make(map[string]string, len(c.raw))
	for key, value := range c.raw {
		values[key] = c.expand(value)
	}
	return values
}

// Trimmed is Values without the space around each, which is how Hadoop reads addresses, keys and numbers.
func (c *Configuration) Trimmed() map[string]string {
	values := c.Values()
	for key, value := range values {
		values[key] = strings.TrimSpace(value)
	}
	return values
}

// Kerberos reports whether Hadoop's security is on.
func Kerberos(values map[string]string) bool {
	return strings.EqualFold(values["hadoop.security.authentication"], "kerberos")
}

// BucketSetting returns fs.s3a.KEY as it applies to a bucket. The bucket's own wins, under any of its names.
func BucketSetting(values map[string]string, bucket, key string) string {
	const global = "fs.s3a."
	own, names := global+"bucket."+bucket+".", []string{key}
	for old, present := range deprecated {
		if present == global+key {
			names = append(names, strings.TrimPrefix(old, global))
		}
	}
	for _, prefixes := range [][]string{{own + global, own}, {global}} {
		for _, name := range names {
			for _, prefix := range prefixes {
				if value, ok := values[prefix+name]; ok {
					return strings.TrimSpace(value)
				}
			}
		}
	}
	return ""
}
