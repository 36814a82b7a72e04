// Package yarnimport turns YARN's capacity-scheduler.xml or fair-scheduler.xml into bobbin's queue configuration.
//
// Whatever reads a setting returns nil if it is carried over, or else an error. One that is a remark becomes a note, and
// any other refuses the import. So a setting that closes, limits or places can't be lost by an oversight.
package yarnimport

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// The stated limits. Check has those on the result.
const (
	// MaxFile is the size of the largest file that is read.
	MaxFile       = 16 * conf.MiB
	maxQueues     = 10_000
	maxRules      = 10_000
	maxPartitions = 64
)

// Result is an imported configuration.
type Result struct {
	Config scheduler.Config
	// Notes has a line for each way in which Config differs from the file, and for what it took from elsewhere.
	Notes []string

	faults []error
	said   map[string]bool
}

// remark says how a setting was dealt with, if it is no reason to refuse the file.
type remark struct{ verdict, reason string }

func (r remark) Error() string { return r.reason }

// dropped is only for what neither closes, limits nor places.
func dropped(reason string) error { return remark{"not carried over", reason} }

func approximated(format string, args ...any) error {
	return remark{"approximated", fmt.Sprintf(format, args...)}
}

func carried(format string, args ...any) error {
	return remark{"carried over", fmt.Sprintf(format, args...)}
}

// Reasons that both formats share.
var (
	errNoSuchSetting = dropped("bobbin has no such setting")
	errPreemption    = dropped("preemption needs no tuning; only preemptionGrace and preemptible can be set")
	errReservations  = dropped("bobbin has no reservation system, so the queue is an ordinary one")
	errOpenAdmin     = dropped("it would let every user kill and move others' applications; name the administrators")
	errGroups        = approximated("groups are those of `bobbin admin user`, and the first is the primary one; " +
		"of several that have a queue, the first that leads to a leaf wins, and a user with none goes on to the next rule")
)

// report records what became of a setting.
func (r *Result) report(setting, value string, outcome error) {
	if outcome == nil {
		return
	}
	if value = strings.Join(strings.Fields(value), " "); value != "" {
		setting += fmt.Sprintf(" = %.200s", value)
	}
	line := setting + ": " + outcome.Error()
	if r.said[line] {
		return
	}
	r.said[line] = true
	if note, ok := errors.AsType[remark](outcome); ok {
		r.Notes = append(r.Notes, note.verdict+": "+line)
	} else {
		r.faults = append(r.faults, errors.New(line))
	}
}

// element is any XML element.
type element struct {
	XMLName  xml.Name
	Attrs    []xml.Attr `xml:",any,attr"`
	Text     string     `xml:",chardata"`
	Children []element  `xml:",any"`
}

func (e element) tag() string { return e.XMLName.Local }

func (e element) attr(name string) string {
	for _, attr := range e.Attrs {
		if attr.Name.Local == name {
			return strings.TrimSpace(attr.Value)
		}
	}
	return ""
}

func (e element) child(tag string) (found element) {
	for _, child := range e.Children {
		if child.tag() == tag {
			found = child
		}
	}
	return found
}

// Read imports either file, telling them apart by the outermost element. yarn-site.xml, and what the files include, are
// looked for in dirs. A result that comes with an error is what could be made of the file, and must not be put in force.
func Read(file io.Reader, dirs ...string) (*Result, error) {
	text, err := readAll(file)
	if err != nil {
		return nil, err
	}
	var document element
	if err := site.NewDecoder(text).Decode(&document); errors.Is(err, io.EOF) {
		return nil, errors.New("it holds no XML; give a capacity-scheduler.xml or fair-scheduler.xml, or use `apply` for bobbin's own YAML")
	} else if err != nil {
		return nil, err
	}
	result := &Result{Config: scheduler.Config{Queues: map[string]scheduler.QueueConfig{}}, said: map[string]bool{}}
	switch document.tag() {
	case "configuration":
		err = importCapacity(text, dirs, result)
	case "allocations":
		err = importFair(document, dirs, result)
	default:
		err = fmt.Errorf("it starts with <%s>; capacity-scheduler.xml has <configuration>, and fair-scheduler.xml <allocations>", document.tag())
	}
	if err != nil {
		return nil, err
	}
	result.report("YARN's other defaults", "", dropped("where the files say nothing, "+
		"queues are fair and preemptible, asks may have any priority and label, and submit lists hold even if root has none"))
	result.report("limits on app masters", "", approximated("masterShare is a part of a queue's max, and a user's first app master may pass it"))
	result.dropImpossibleGuarantees()
	return result, errors.Join(append(result.faults, result.Config.Check())...)
}

func readAll(file io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(file, int64(MaxFile)+1))
	if len(text) > int(MaxFile) {
		err = fmt.Errorf("it is larger than %v, the limit", MaxFile)
	}
	return text, err
}

// childPath returns the path of a queue that has yet to be added.
func (r *Result) childPath(parent, name string) (string, error) {
	path := strings.TrimPrefix(parent+"."+name, scheduler.Root+".")
	_, twice := r.Config.Queues[path]
	switch err := scheduler.CheckPath(path); {
	case err != nil:
		return "", fmt.Errorf("queue %.300q: %w", path, err)
	case twice || strings.Contains(name, "."):
		return "", fmt.Errorf("queue %q: its name has a dot, or is listed twice", path)
	case len(r.Config.Queues) >= maxQueues:
		return "", fmt.Errorf("there are more than %d queues, the limit", maxQueues)
	}
	return path, nil
}

// parents returns the queues that take no applications, root among them.
func (r *Result) parents() map[string]bool {
	parents := map[string]bool{scheduler.Root: true}
	for path, q := range r.Config.Queues {
		if parents[scheduler.ParentPath(path)] = true; q.Template != nil {
			parents[path] = true
		}
	}
	return parents
}

// dropImpossibleGuarantees deals with what YARN lets pass: guarantees that a queue or its parent can't hold.
func (r *Result) dropImpossibleGuarantees() {
	if r.Config.Check() == nil {
		return // What follows checks it all again for each queue.
	}
	bare := scheduler.Config{Queues: maps.Clone(r.Config.Queues)}
	for path, q := range bare.Queues {
		q.Guaranteed = scheduler.Share{}
		bare.Queues[path] = q
	}
	if bare.Check() != nil {
		return // Read reports that
	}
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(bare.Queues))) { // children first
		without, wanted := bare.Queues[path], r.Config.Queues[path]
		if wanted.Guaranteed.IsZero() {
			continue
		}
		bare.Queues[path] = wanted
		if err := bare.Check(); err != nil {
			bare.Queues[path] = without
			r.report("the guarantee of queue "+path, wanted.Guaranteed.String(), dropped(err.Error()))
		}
	}
	r.Config.Queues = bare.Queues
}
