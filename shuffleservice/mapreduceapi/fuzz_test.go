package mapreduceapi

import (
	"bufio"
	"bytes"
	"hash/crc32"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/shuffleservice/internal/appfiles"
)

func FuzzRequest(f *testing.F) {
	f.Add(requestText("job="+mine+"&reduce=7&map=a,b", "aGFzaA=="))
	f.Add(requestText("job="+mine+"&dag=1&reduce=2-9&map=attempt_1&keepAlive=true", "") + "GET ")
	f.Fuzz(func(t *testing.T, text string) {
		head, _, _ := strings.Cut(text, endOfHead)
		r, err := parseRequest(head)
		if err != nil {
			return
		}
		for name := range strings.SplitSeq(r.maps+",dag_"+r.dag, ",") {
			if !filepath.IsLocal(name) || strings.ContainsAny(name, "/.\x00") {
				t.Fatalf("%q would be a file's name", name)
			}
		}
		if !strings.Contains(r.target, "map="+r.maps) || !strings.Contains(r.target, "job="+r.job) || r.from < 0 || r.to < r.from {
			t.Fatalf("%+v is not what was signed", r)
		}
		// Go also ends a line at a bare line feed.
		if standard, err := http.ReadRequest(bufio.NewReader(strings.NewReader(text))); err == nil && strings.Count(text, "\n") == strings.Count(text, "\r\n") && standard.RequestURI != r.target {
			t.Fatalf("the target is %q, not %q", standard.RequestURI, r.target)
		}
	})
}

func FuzzIndex(f *testing.F) {
	f.Add(indexOf("ab", "", "cde")[:3*entrySize], true, uint16(5))
	f.Add(indexOf("ab"), false, uint16(1))
	disk := f.TempDir()
	j := &job{Application: appfiles.Application{Disks: []string{disk}}, folder: "output"}
	f.Fuzz(func(t *testing.T, index []byte, addChecksum bool, size uint16) {
		if addChecksum {
			index = withChecksum(index)
		}
		put(disk+"/output/a/file.out.index", index)
		put(disk+"/output/a/file.out", make([]byte, size))
		m, err := j.openOutput("a")
		entries := index[:len(index)/entrySize*entrySize]
		if whole := bytes.Equal(index, withChecksum(entries)); whole != (err == nil) {
			t.Fatalf("an index whose checksum is %x: %v", crc32.ChecksumIEEE(entries), err)
		} else if !whole {
			return
		}
		defer m.Close()
		for partition := range m.partitions + 1 {
			if s, err := m.segment(partition); err == nil && (partition == m.partitions || s.size < 0 || s.size > 0 && uint64(s.offset)+uint64(s.size) > uint64(size)) {
				t.Fatalf("partition %d of a file of %d bytes is %+v", partition, size, s)
			}
		}
	})
}
