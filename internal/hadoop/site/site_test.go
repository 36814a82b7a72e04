package site

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin/bobbin/test/must"
)

func TestSiteFilesReadAsInHadoop(t *testing.T) {
	t.Setenv("HADOOP_CONF_DIR", "testdata/conf")
	t.Setenv("SITE_SET", "set")
	t.Setenv("SITE_EMPTY", "")
	want := map[string]string{
		"t.before": "included", "t.after": "outer", "t.inner": "from the top folder", "t.fallback": "yes", "t.short": "set",
		"t.spaced": " kept ", "t.cdata": "a<b&c", "t.nested": "deep", "t.final": "core", "t.not.final": "hdfs", "t.emptied": "core",
		"fs.defaultFS": "hdfs://old", "t.through.old.name": "hdfs://old/x", "dfs.nameservices": "old",
		"t.zone": "eu", "t.part": "zone", "t.later": "eu.eu", "t.unset": "eu ${nothing} ${t.zone}", "t.self": "${t.zone}${t.self}",
		"t.no.variable": "${} ${a b} $t.zone ${t.zone", "t.env": "set a [] c-d set",
	}
	conf := must.Get(Load())
	conf.Set("t.short", "set")
	if diff := cmp.Diff(want, conf.Values()); diff != "" {
		t.Error(diff)
	}
	t.Run("hadoop", func(t *testing.T) {
		jars := os.Getenv("BOBBIN_TEST_HDFS_JARS")
		if jars == "" {
			t.Skip("BOBBIN_TEST_HDFS_JARS is not set (see docs/files.md)")
		}
		theirs := map[string]string{}
		for line := range strings.Lines(string(must.Get(exec.CommandContext(t.Context(), "java", "-cp", "testdata/conf:"+jars+"/*", "testdata/Print.java").Output()))) {
			key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
			theirs[key] = value
		}
		if diff := cmp.Diff(want, theirs); diff != "" {
			t.Error(diff)
		}
	})
}

func TestEncodings(t *testing.T) {
	const body = `<configuration><property name="k" value="café"/></configuration>`
	for _, text := range []string{
		"\ufeff" + body,
		`<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.Replace(body, "é", "\xe9", 1),
		must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + body)),
	} {
		var conf Configuration
		if err := conf.Add([]byte(text)); err != nil || conf.Values()["k"] != "café" {
			t.Errorf("%q: %q, %v", text, conf.Values(), err)
		}
	}
}

func TestBadIncludesAreNamed(t *testing.T) {
	dir := t.TempDir()
	including := func(href string) []byte {
		return []byte(`<configuration><xi:include href="` + href + `"/></configuration>`)
	}
	must.Do(os.WriteFile(dir+"/loop.xml", including("loop.xml"), 0o600))
	must.Do(os.WriteFile(dir+"/cut.xml", []byte("<configuration>\n<property>"), 0o600))
	for href, want := range map[string]string{
		"absent.xml":                 "includes absent.xml, which doesn't exist",
		"loop.xml":                   "does loop.xml include itself?",
		"file://" + dir + "/cut.xml": "cut.xml: XML syntax error on line 2",
		".":                          "it is not a file",
		"http://127.0.0.1/x.xml":     "only files can be included",
	} {
		if err := new(Configuration).Add(including(href), dir); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 300 {
			t.Errorf("%s: got %v, want %q", href, err, want)
		}
	}
}

func TestABucketsOwnSettingWins(t *testing.T) {
	ranked := []string{
		"fs.s3a.bucket.b.fs.s3a.encryption.key", "fs.s3a.bucket.b.encryption.key", "fs.s3a.bucket.b.server-side-encryption.key",
		"fs.s3a.encryption.key", "fs.s3a.server-side-encryption.key",
	}
	for i, want := range ranked {
		values := map[string]string{"fs.s3a.bucket.other.encryption.key": "other"}
		for _, key := range ranked[i:] {
			values[key] = key
		}
		if got := BucketSetting(values, "b", "encryption.key"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
