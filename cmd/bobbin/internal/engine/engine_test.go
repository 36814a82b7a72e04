package engine

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"testing/fstest"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/internal/spark/sparksubmit"
	"github.com/bobbin/bobbin/test/must"
)

func TestChoose(t *testing.T) {
	dir := t.TempDir()
	must.Do(os.CopyFS(dir, fstest.MapFS{
		"frames.py": {Data: []byte("spark.range(3).show()\n")}, "rdds.py": {Data: []byte("spark.sparkContext.parallelize([1])\n")},
		"whole": {Data: []byte("#!/bin/sh\n"), Mode: 0o700}, "lacking": {Data: []byte("#!/bin/sh\nprintf grpcio\n"), Mode: 0o700},
		"spark/jars/core.jar": {},
	}))
	t.Chdir(dir)
	t.Setenv("PYSPARK_DRIVER_PYTHON", "")
	for _, c := range []struct{ asked, program, flag, python, home, want string }{
		{asked: "spark", program: "frames.py", want: "^spark$"},
		{asked: "native", program: "rdds.py", want: "^native$"},
		{asked: "native", program: "job.jar", want: "refused: a jar needs a JVM; use --engine spark"},
		{asked: "other", program: "frames.py", want: "refused: .*other"},
		{asked: "auto", program: "frames.py", flag: "files", want: "^native, because nothing"},
		{asked: "auto", program: "frames.py", flag: "jars", want: "^spark, because --jars needs a JVM"},
		{asked: "auto", program: "rdds.py", want: "^spark, because .*rdds.py"},
		{asked: "auto", program: "frames.py", python: "lacking", want: "^spark, because .* lacks grpcio"},
		{asked: "auto", program: "frames.py", python: "lacking", home: "none", want: "refused: neither engine .* pip install grpcio"},
	} {
		t.Setenv("PYSPARK_PYTHON", filepath.Join(dir, cmp.Or(c.python, "whole")))
		t.Setenv("SPARK_HOME", cmp.Or(c.home, "spark"))
		choice, err := Choose(t.Context(), c.program, sparksubmit.Flags{c.flag: "x"}, settings.Values{settings.Engine.Name: c.asked})
		got := choice.String()
		if cmdline.ExitStatus(err) == cmdline.Refused {
			got = "refused: " + err.Error()
		}
		if !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
