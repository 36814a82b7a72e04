// Package ids reads and writes the ids of applications and containers, in YARN's forms, and checks names.
package ids

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Application is written application_1767225600000_0001.
type Application struct {
	// Cluster is when the leader that took the submission began to lead, in Unix milliseconds.
	Cluster  int64
	Sequence int32
}

// Container is written container_e03_1767225600000_0001_01_000002.
type Container struct {
	Application Application
	Attempt     int32
	// Epoch is that of the leader that granted it, so no two leaders make the same id.
	Epoch    int64
	Sequence int64
}

func (a Application) String() string {
	return string(a.appendTo(make([]byte, 0, 48)))
}

func (a Application) appendTo(text []byte) []byte {
	return a.appendNumbers(append(text, "application"...))
}

func (a Application) appendNumbers(text []byte) []byte {
	return appendPadded(appendPadded(text, "_", a.Cluster, 1), "_", int64(a.Sequence), 4)
}

// Compare orders applications from oldest to newest.
func (a Application) Compare(b Application) int {
	return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Sequence, b.Sequence))
}

// Compare orders containers by application, and then by age.
func (c Container) Compare(d Container) int {
	return cmp.Or(c.Application.Compare(d.Application), cmp.Compare(c.Attempt, d.Attempt), cmp.Compare(c.Epoch, d.Epoch), cmp.Compare(c.Sequence, d.Sequence))
}

func (c Container) String() string { return string(c.appendTo(make([]byte, 0, 64))) }

func (c Container) appendTo(text []byte) []byte {
	text = append(text, "container"...)
	if c.Epoch > 0 {
		text = appendPadded(text, "_e", c.Epoch, 2)
	}
	text = appendPadded(c.Application.appendNumbers(text), "_", int64(c.Attempt), 2)
	return appendPadded(text, "_", c.Sequence, 6)
}

// An id is made for every grant, which is why this is not Sprintf.
func appendPadded(text []byte, prefix string, n int64, width int) []byte {
	var scratch [20]byte
	digits := strconv.AppendInt(scratch[:0], n, 10)
	text = append(text, prefix...)
	for range width - len(digits) {
		text = append(text, '0')
	}
	return append(text, digits...)
}

// ParseApplication reads an application's id. One that it accepts is safe as a file name.
func ParseApplication(text string) (Application, error) {
	var n [2]int64
	rest, ok := strings.CutPrefix(text, "application_")
	if numbers, isJob := strings.CutPrefix(text, "job_"); isJob {
		return Application{}, fmt.Errorf("%q is MapReduce's name for it; write %q", text, "application_"+numbers)
	} else if !ok || !readNumbers(rest, n[:], containerWidths[1:]) || n[1] > math.MaxInt32 {
		return Application{}, fmt.Errorf("%q is not an application id, which reads like application_1767225600000_0001", text)
	}
	return Application{Cluster: n[0], Sequence: int32(n[1])}, nil
}

// ParseContainer reads a container's id. One that it accepts is safe as a file name.
func ParseContainer(text string) (Container, error) {
	var n [5]int64
	rest, ok := strings.CutPrefix(text, "container_")
	rest, hasEpoch := strings.CutPrefix(rest, "e")
	from := 1
	if hasEpoch {
		from = 0
	}
	if !ok || !readNumbers(rest, n[from:], containerWidths[from:]) || hasEpoch && n[0] == 0 || max(n[2], n[3]) > math.MaxInt32 {
		return Container{}, fmt.Errorf("%q is not a container id, which reads like container_e01_1767225600000_0001_01_000002", text)
	}
	return Container{Epoch: n[0], Application: Application{n[1], int32(n[2])}, Attempt: int32(n[3]), Sequence: n[4]}, nil
}

// containerWidths are what each number in a container's id is padded to.
var containerWidths = [...]int{2, 1, 4, 2, 6}

// readNumbers takes only what appendPadded writes, so that each id has one spelling. strconv would triple its time.
func readNumbers(text string, numbers []int64, widths []int) bool {
	const longestNumber = 19 // digits, which can't overflow a uint64
	for i := range numbers {
		if i > 0 {
			if text == "" || text[0] != '_' {
				return false
			}
			text = text[1:]
		}
		n, digits := uint64(0), 0
		for ; digits < len(text) && text[digits]-'0' <= 9; digits++ {
			n = 10*n + uint64(text[digits]-'0')
		}
		if digits < widths[i] || digits > widths[i] && text[0] == '0' || digits > longestNumber || n > math.MaxInt64 {
			return false
		}
		numbers[i], text = int64(n), text[digits:]
	}
	return text == ""
}

var (
	machineName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*(\.[a-z0-9][a-z0-9_-]*)*$`)
	userName    = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@-]*$`)
)

// CheckMachine refuses a name for a node or a manager that couldn't go in a certificate or a file name.
func CheckMachine(name string) error {
	if len(name) > 200 || !machineName.MatchString(name) {
		return fmt.Errorf("%q can't name a machine; use a host name in lower case", name)
	}
	return nil
}

// CheckUser refuses a name for a user or a group that couldn't be a Unix account's or a file's.
func CheckUser(name string) error {
	if len(name) > 64 || !userName.MatchString(name) {
		return fmt.Errorf("%q can't name a user or a group; use up to 64 letters, digits and _ . @ -", name)
	}
	return nil
}
