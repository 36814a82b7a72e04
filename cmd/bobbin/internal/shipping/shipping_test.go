package shipping

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

func inFolder(t *testing.T) string {
	dir := t.TempDir()
	must.Do(os.CopyFS(dir, fstest.MapFS{"data": {}, "tool": {Mode: 0o755}, "a#b": {}, "other/data": {}, "env.zip": {Mode: 0o755}}))
	t.Chdir(dir)
	return dir
}

func TestFilesGetTheirNamesAndKinds(t *testing.T) {
	dir := inFolder(t)
	got, err := Plan([]string{"data", "./data", "tool", "a#b", "other/data#more", "s3://bucket/key#remote"}, []string{"env.zip#env"})
	want := []client.File{
		{Path: dir + "/data", Name: "data"}, {Path: dir + "/tool", Name: "tool", Kind: pb.LocalResource_KIND_EXECUTABLE},
		{Path: dir + "/a#b", Name: "a#b"}, {Path: dir + "/other/data", Name: "more"}, {URL: "s3://bucket/key", Name: "remote"},
		{Path: dir + "/env.zip", Name: "env", Kind: pb.LocalResource_KIND_ARCHIVE},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestMistakesAreRefusedByName(t *testing.T) {
	inFolder(t)
	for files, want := range map[string]string{
		"absent": "--files: absent: no such file", "other": "pack a folder", "data#../up": "not a name within",
		"data,other/data": `would both be "data"`, "ftp://host/file": "ftp:// is not supported",
	} {
		if _, err := Plan(conf.CommaList(files), nil); !strings.Contains(fmt.Sprint(err), want) || cmdline.ExitStatus(err) != cmdline.Refused {
			t.Errorf("%s: got %v, want %q", files, err, want)
		}
	}
}
