package localize_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/nodeagent/localize"
	"github.com/bobbin/bobbin/test/must"
)

// member is a file, or with fs.ModeSymlink a link to its text.
type member struct {
	name, text string
	mode       fs.FileMode
}

func pack(t *testing.T, format string, members []member) []byte {
	t.Helper()
	var packed bytes.Buffer
	var errs []error
	write := func(_ int, err error) { errs = append(errs, err) }
	switch format {
	case "zip":
		archive := zip.NewWriter(&packed)
		for _, m := range members {
			header := &zip.FileHeader{Name: m.name, Method: zip.Deflate}
			header.SetMode(m.mode | 0o644)
			file, _ := archive.CreateHeader(header)
			write(file.Write([]byte(m.text)))
		}
		errs = append(errs, archive.Close())
	case "tar":
		archive := tar.NewWriter(&packed)
		for _, m := range members {
			header := &tar.Header{Name: m.name, Mode: int64(m.mode.Perm() | 0o4644), Size: int64(len(m.text))}
			if m.mode&fs.ModeSymlink != 0 {
				header.Typeflag, header.Linkname, header.Size = tar.TypeSymlink, m.text, 0
			}
			errs = append(errs, archive.WriteHeader(header))
			write(archive.Write([]byte(m.text[:header.Size])))
		}
		errs = append(errs, archive.Close())
	default:
		compressor := gzip.NewWriter(&packed)
		write(compressor.Write(pack(t, "tar", members)))
		errs = append(errs, compressor.Close())
	}
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func unpack(t *testing.T, dir, name string, archive []byte) error {
	t.Helper()
	source := filepath.Join(t.TempDir(), "source")
	if err := os.WriteFile(source, archive, 0o600); err != nil {
		t.Fatal(err)
	}
	return localize.Job{Source: source, Archive: name, Target: dir + "/out", Limit: 1 << 20}.Run(t.Context())
}

var formats = []string{"zip", "tar", "tar.gz"}

func TestArchivesKeepProgramsAndLinks(t *testing.T) {
	for _, format := range formats {
		dir := t.TempDir()
		if err := unpack(t, dir, "Env."+strings.ToUpper(format), pack(t, format, []member{
			{"./bin/run", "old", 0}, {"bin/run", "#!/bin/sh", 0o111 | fs.ModeSetuid}, {"lib/données", "é", 0},
			{"lib64", "lib", fs.ModeSymlink}, {"bin/python", "/usr/bin/python3", fs.ModeSymlink},
		})); err != nil {
			t.Fatal(format, err)
		}
		run, _ := os.ReadFile(dir + "/out/bin/run")
		data, _ := os.ReadFile(dir + "/out/lib64/données")
		python, _ := os.Readlink(dir + "/out/bin/python")
		info, _ := os.Stat(dir + "/out/bin/run")
		if string(run) != "#!/bin/sh" || string(data) != "é" || python != "/usr/bin/python3" || info.Mode()&^0o050 != 0o500 {
			t.Errorf("%s: got %q (%v), %q, %q", format, run, info.Mode(), data, python)
		}
	}
}

func TestAJarIsUnpackedInPart(t *testing.T) {
	dir, jar := t.TempDir(), pack(t, "zip", []member{{"lib/a.jar", "a", 0}, {"x/lib/b.jar", "b", 0}, {"map.py", "c", 0}, {"map.pyc", "d", 0}})
	job := localize.Job{Source: dir + "/source", Archive: "job.jar", UnpackOnly: `(?:classes/|lib/).*|\Qmap.py\E`, Target: dir + "/out", Limit: 1 << 20}
	must.Succeed(t, os.WriteFile(job.Source, jar, 0o600))
	must.Succeed(t, job.Run(t.Context()))
	for name, want := range map[string]string{"job.jar": string(jar), "lib/a.jar": "a", "map.py": "c", "x/lib/b.jar": "", "map.pyc": ""} {
		if got, _ := os.ReadFile(dir + "/out/" + name); string(got) != want {
			t.Errorf("%s has %q", name, got)
		}
	}
	for pattern, want := range map[string]string{"(?!lib).*": "lookaround", strings.Repeat("a", 1<<17): "the limit is 65536"} {
		job.UnpackOnly = pattern
		if err := job.Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, and got %v", want, err)
		}
	}
}

func TestArchivesStayInTheirFolder(t *testing.T) {
	for _, format := range formats {
		dir := t.TempDir()
		for _, members := range [][]member{
			{{"../escaped", "x", 0}},
			{{dir + "/escaped", "x", 0}},
			{{"up", "..", fs.ModeSymlink}, {"up/escaped", "x", 0}},
			{{"far", dir, fs.ModeSymlink}, {"far/escaped", "x", 0}},
		} {
			if err := unpack(t, dir, "a."+format, pack(t, format, members)); err == nil {
				t.Errorf("%s: %v was accepted", format, members)
			}
		}
		// This one replaces the link.
		if err := unpack(t, dir, "a."+format, pack(t, format, []member{{"f", "../escaped", fs.ModeSymlink}, {"f", "x", 0}})); err != nil {
			t.Error(err)
		}
		if _, err := os.Lstat(dir + "/escaped"); err == nil {
			t.Errorf("%s: a file was written outside", format)
		}
	}
}

func TestBadArchivesAreRefused(t *testing.T) {
	small := []member{{"f", strings.Repeat("text", 1000), 0}}
	flipped := pack(t, "tar.gz", small)
	flipped[len(flipped)-6]++
	for _, c := range []struct {
		name    string
		archive []byte
		want    string
	}{
		{"bomb.zip", pack(t, "zip", []member{{"f", strings.Repeat("0", 2<<20), 0}}), "cache.largestEntry"},
		{"cut.tar", pack(t, "tar", small)[:2000], "unexpected EOF"},
		{"flipped.tgz", flipped, "checksum"},
		{"text.zip", []byte("<html>"), "not a valid zip"},
		{"a.rar", nil, "must end in .zip"},
	} {
		if err := unpack(t, t.TempDir(), c.name, c.archive); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), c.name) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}
