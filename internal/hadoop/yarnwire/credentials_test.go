package yarnwire

import (
	"bytes"
	"strings"
	"testing"
)

func FuzzCredentials(f *testing.F) {
	seed := &Credentials{secrets: [][]byte{[]byte("name"), bytes.Repeat([]byte("s"), 300)}}
	seed.Add(NewToken(strings.Repeat("A", 200)+".BBBB", "HDFS_DELEGATION_TOKEN", "nn:8020"))
	f.Add(append(seed.Bytes(), 0, 0, 0))
	f.Add([]byte("HDTS\x00\x8c\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, file []byte) {
		_, _ = ParseURLToken(string(file))
		parsed, err := ParseCredentials(file)
		if err != nil {
			return
		}
		if again, err := ParseCredentials(parsed.Bytes()); err != nil || !bytes.Equal(again.Bytes(), parsed.Bytes()) {
			t.Fatalf("what was written reads back differently: %v", err)
		}
	})
}
