package commit

import (
	"os"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

// A script has each attempt's steps. A write is its mode's initial and its rows, and "!" marks one that must be refused.
func TestALaterAttemptNeitherRepeatsNorLosesRows(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"the same append":                 {"Aa | Aa Ab", "ab"},
		"equal appends":                   {"Aa Aa | Aa Aa Aa", "aaa"},
		"in another order":                {"Aa Ab | Ab Aa Ac", "abc"},
		"three attempts":                  {"Aa | Aa Ab | Aa Ab Ac", "abc"},
		"other rows":                      {"Aa | !Ab", "a"},
		"create, then append":             {"Ea Ab | Ea Ab !Ed Ac", "abc"},
		"create if need be":               {"Ia Ab | Ia Ab Ac", "abc"},
		"append if it exists":             {"Ea | !Aa", "a"},
		"overwrite, then append":          {"Oa Ab | Oc Ab", "bc"},
		"append, then compact":            {"Aa read Ob | Aa read !Ob", "b"},
		"read after overwriting":          {"Oa read Ob | Oa read Ob", "b"},
		"overwrite folders":               {"Da | Da read Db", "b"},
		"overwrite some of an append":     {"Aa | !Db", "a"},
		"another job compacts":            {"Aa other | Aa", "o"},
		"the job removes the table":       {"Aa Ab | rm Aa Ab", "ab"},
		"the job removes a folder":        {"Aa | rmdir !Aa", ""},
		"Spark empties the manifest":      {"Aa spark | !Aa", "a"},
		"the job removes its first table": {"Ea Ab | Ia rm Ea Ab", "ab"},
	} {
		ctx, dir := t.Context(), t.TempDir()+"/t"
		for i, steps := range strings.Split(c.script, "|") {
			attempt := NewAttempt("application", i+1)
			for step := range strings.FieldsSeq(steps) {
				step, refused := strings.CutPrefix(step, "!")
				var err error
				switch step {
				case "read":
					attempt.Reads(dir + "/k=*")
				case "rm":
					err = os.RemoveAll(dir)
				case "rmdir":
					err = os.RemoveAll(dir + "/k=1")
				case "spark":
					err = os.Truncate(dir+"/"+manifestName, 0)
				case "other":
					err = writeOnce(ctx, disk, dir, job{label: "o", mode: Overwrite, folders: []string{"k=1"}})
				default:
					mode := map[byte]Mode{'A': Append, 'E': ErrorIfExists, 'I': Ignore, 'O': Overwrite, 'D': Overwrite}[step[0]]
					err = job{step[1:], mode, step[0] == 'D', []string{"k=1"}, false}.write(ctx, newDriver(disk, "a"), dir, attempt, permitted)
				}
				if (err != nil) != refused {
					t.Errorf("%s: attempt %d, %s: %v", name, i+1, step, err)
				}
			}
		}
		got := ""
		for i, row := range rowsOf(must.Get(disk.Tree(ctx, dir))) {
			if i%filesPerFolder == 0 {
				got += row[len(row)-1:]
			}
		}
		if got != c.want {
			t.Errorf("%s: the table is %q, want %q", name, got, c.want)
		}
	}
}

func TestTheHistoryIsBounded(t *testing.T) {
	for attempt, want := range map[*Attempt]int{nil: recentWrites, NewAttempt("application", 1): maxHistory} {
		var history []write
		for range maxHistory + 10 {
			history = extend(history, write{ID: attempt.newID(), Mode: Append})
		}
		if len(history) != want {
			t.Errorf("it has %d writes, want %d", len(history), want)
		}
	}
}
