// Package yarnimport turns YARN's capacity-scheduler.xml or fair-scheduler.xml into bobbin's queue configuration.
package yarnimport

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// Result is an imported configuration.
type Result struct {
	Config scheduler.Config
	// Skipped is every setting in the file that Config doesn't carry, or carries only in part.
	Skipped []Skipped
}

// Skipped is a setting that could not be carried over.
type Skipped struct {
	Setting, Value, Reason string
}

func (s Skipped) String() string {
	if s.Value == "" {
		return s.Setting + ": " + s.Reason
	}
	return fmt.Sprintf("%s = %s: %s", s.Setting, s.Value, s.Reason)
}

// Reasons that both formats share.
var (
	errNoSuchSetting = errors.New("bobbin has no such setting")
	errPreemption    = errors.New("preemption needs no tuning; only preemptionGrace and preemptible can be set")
	errOpenAdmin     = errors.New("it would let every user kill and move others' applications; name the administrators")
)

func (r *Result) skip(setting, value string, reason error) {
	if reason != nil {
		r.Skipped = append(r.Skipped, Skipped{setting, strings.TrimSpace(value), reason.Error()})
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

// Read imports either file, telling them apart by the outermost element. What it includes is looked for in dirs.
func Read(file io.Reader, dirs ...string) (*Result, error) {
	text, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	var document element
	if err := site.NewDecoder(text).Decode(&document); errors.Is(err, io.EOF) {
		return nil, errors.New("it holds no XML; give a capacity-scheduler.xml or fair-scheduler.xml, or use `apply` for bobbin's own YAML")
	} else if err != nil {
		return nil, err
	}
	result := &Result{Config: scheduler.Config{Queues: map[string]scheduler.QueueConfig{}}}
	switch document.tag() {
	case "configuration":
		if err := importCapacity(text, dirs, result); err != nil {
			return nil, err
		}
	case "allocations":
		importFair(document, result)
	default:
		return nil, fmt.Errorf("it starts with <%s>; capacity-scheduler.xml has <configuration>, and fair-scheduler.xml <allocations>",
			document.tag())
	}
	result.dropUnusableRules()
	return result, result.Config.Check()
}

// dropUnusableRules takes out placement rules that lead to no queue, so that they don't spoil the whole import.
func (r *Result) dropUnusableRules() {
	rules := r.Config.Placement
	r.Config.Placement = nil
	for _, rule := range rules {
		if err := r.Config.CheckRule(rule); err != nil {
			r.skip("placement in "+rule.Queue, "", err)
		} else {
			r.Config.Placement = append(r.Config.Placement, rule)
		}
	}
}

func childPath(parent, name string) string { return scheduler.CleanPath(parent + "." + name) }

// parseACL reads YARN's "user1,user2 group1,group2". A lone space is no one.
func parseACL(text string) (acl scheduler.ACL) {
	if strings.TrimSpace(text) == "*" {
		return scheduler.ACL{"*"}
	}
	if strings.Contains(text, "\n") { // laid out over several lines, so leading space means nothing
		text = strings.TrimSpace(text)
	}
	users, groups, _ := strings.Cut(text, " ")
	acl = append(acl, conf.CommaList(users)...)
	for _, group := range conf.CommaList(groups) {
		acl = append(acl, "@"+group)
	}
	if len(acl) == 0 {
		return scheduler.ACL{scheduler.Nobody}
	}
	return acl
}

func setAdmin(q *scheduler.QueueConfig, text string) error {
	switch acl := parseACL(text); acl[0] {
	case "*":
		return errOpenAdmin
	case scheduler.Nobody:
	default:
		q.Admin = acl
	}
	return nil
}

func parseNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(strings.TrimSuffix(strings.TrimSpace(text), "f"), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, errors.New("it is not a number")
	}
	return n, nil
}

// setLimit reads a limit on applications. YARN writes no limit as -1 or as the largest int.
func setLimit(limit *int, text string) error {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	switch {
	case err != nil:
		return errors.New("it is not a whole number")
	case n == 0:
		return errors.New("bobbin has no limit of zero; stop the queue, or leave the user off its submit list")
	case n < 0 || n >= math.MaxInt32:
		n = 0
	}
	*limit = n
	return nil
}

// setMasterShare reads a fraction of 1; -1 is no limit.
func setMasterShare(q *scheduler.QueueConfig, text string) error {
	n, err := parseNumber(text)
	switch {
	case err != nil:
		return err
	case n == -1:
		n = 1
	case n <= 0 || n > 1:
		return errors.New("it must be above 0 and at most 1")
	}
	q.MasterShare = roundDown(n * 100)
	return nil
}

func parseBool(text string) (bool, error) {
	on, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(text)))
	if err != nil {
		return false, errors.New("it is neither true nor false")
	}
	return on, nil
}
