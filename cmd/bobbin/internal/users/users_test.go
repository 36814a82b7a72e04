package users

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

func TestAFileIsCheckedWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users.yaml")
	for text, want := range map[string]string{
		"users: [{name: ana, groups: [etl], admin: true}, {name: bo}]": "[{ana [etl] true []} {bo [] false []}] <nil>",
		"users: [{name: ana}, {name: ana}]":                            "lists ana twice",
		"users: [{name: ana}, {name: bo, groups: ['a b']}]":            `"a b"`,
		"users: [{name: ana, group: etl}]":                             "did you mean groups?",
		"users: []":                                                    "lists no users",
	} {
		must.Do(os.WriteFile(path, []byte(text), 0o600))
		if got := fmt.Sprint(Read(path)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
