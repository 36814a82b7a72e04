package scheduler

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
)

const (
	// Root names the queue above all others. Its settings are the cluster's; paths leave it out.
	Root = "root"
	// DefaultQueue takes the applications that no rule places.
	DefaultQueue = "default"
	// DefaultGrace is how long a container is warned before it is preempted.
	DefaultGrace = 15 * time.Second

	// One queue's app masters leave room for another's, and all of them together leave room for executors.
	defaultLeafMasterShare = 50
	defaultRootMasterShare = 75

	maxQueues     = 10_000
	maxQueueDepth = 16
	maxNameBytes  = 256
	maxRules      = 10_000
	maxWeight     = 1e6
)

// Order says which application of a queue is served next, among those of one priority.
type Order string

// The orders.
const (
	Fair Order = "fair" // the user, then the application, that holds least
	FIFO Order = "fifo" // the oldest application
)

// Config is all that an operator sets. It is checked and replaced as a whole.
type Config struct {
	// Queues are keyed by path, such as etl.nightly. Root may be among them.
	Queues map[string]QueueConfig `json:"queues" yaml:"queues"`
	// Placement rules are tried in order.
	Placement []Rule `json:"placement,omitempty" yaml:"placement,omitempty"`
	// NodeShapes are nodes that may join later, as in a pool that scales from zero. An ask that fits one waits.
	NodeShapes []NodeShape `json:"nodeShapes,omitempty" yaml:"nodeShapes,omitempty"`
}

// QueueConfig is one queue's settings. The zero value of each means no limit, or the default.
type QueueConfig struct {
	Guaranteed Share   `json:"guaranteed,omitzero" yaml:"guaranteed,omitempty"`
	Max        Share   `json:"max,omitzero"        yaml:"max,omitempty"`
	Weight     float64 `json:"weight,omitempty"    yaml:"weight,omitempty"`
	// MasterShare is how much of the queue's cap app masters may hold. The first one always starts.
	MasterShare Percent `json:"masterShare,omitempty" yaml:"masterShare,omitempty"`
	// Applications past MaxRunningApps wait; those past MaxApps are refused.
	MaxRunningApps int  `json:"maxRunningApps,omitempty" yaml:"maxRunningApps,omitempty"`
	MaxApps        int  `json:"maxApps,omitempty"        yaml:"maxApps,omitempty"`
	Stopped        bool `json:"stopped,omitempty"        yaml:"stopped,omitempty"`

	// UserMax and UserMaxRunningApps limit each user in this queue and those below it, taken together.
	UserMax            Share `json:"userMax,omitzero"             yaml:"userMax,omitempty"`
	UserMaxRunningApps int   `json:"userMaxRunningApps,omitempty" yaml:"userMaxRunningApps,omitempty"`
	// SoftUserMax lets a user pass their cap by one container, as YARN does.
	SoftUserMax bool `json:"softUserMax,omitempty" yaml:"softUserMax,omitempty"`
	// UserMaxApps refuses a user's further applications there, running or waiting.
	UserMaxApps int `json:"userMaxApps,omitempty" yaml:"userMaxApps,omitempty"`
	// Users replaces the first two of those limits for the users that it names.
	Users map[string]UserLimits `json:"users,omitempty" yaml:"users,omitempty"`

	// Submit and Admin also hold for the queues below. With no Submit list on its path, a queue is open to all.
	Submit ACL `json:"submit,omitempty" yaml:"submit,omitempty"`
	Admin  ACL `json:"admin,omitempty"  yaml:"admin,omitempty"`

	// The queues below inherit these five unless they set their own.
	Order           Order          `json:"order,omitempty"           yaml:"order,omitempty"`
	Preemptible     *bool          `json:"preemptible,omitempty"     yaml:"preemptible,omitempty"`
	PreemptionGrace *conf.Duration `json:"preemptionGrace,omitempty" yaml:"preemptionGrace,omitempty"`
	MaxRunTime      conf.Duration  `json:"maxRunTime,omitempty"      yaml:"maxRunTime,omitempty"`
	MaxPriority     *int32         `json:"maxPriority,omitempty"     yaml:"maxPriority,omitempty"`

	// Labels are those that asks may name, and DefaultLabel is for asks that name none. RequireLabel refuses asks that
	// are left with none. The queues below inherit all three, and may only narrow Labels.
	Labels       []string `json:"labels,omitempty"       yaml:"labels,omitempty"`
	DefaultLabel string   `json:"defaultLabel,omitempty" yaml:"defaultLabel,omitempty"`
	RequireLabel bool     `json:"requireLabel,omitempty" yaml:"requireLabel,omitempty"`

	// MaxContainer refuses larger containers. The other three are only for asks by YARN's protocol, which are raised to
	// the minimum, then to a multiple of the increment, and may not pass the maximum. Each resource is inherited apart.
	MaxContainer  Share `json:"maxContainer,omitzero"  yaml:"maxContainer,omitempty"`
	YARNMinimum   Share `json:"yarnMinimum,omitzero"   yaml:"yarnMinimum,omitempty"`
	YARNIncrement Share `json:"yarnIncrement,omitzero" yaml:"yarnIncrement,omitempty"`
	YARNMaximum   Share `json:"yarnMaximum,omitzero"   yaml:"yarnMaximum,omitempty"`

	// Template is the settings of the queues that placement rules make under this one.
	Template *QueueConfig `json:"template,omitempty" yaml:"template,omitempty"`
}

// UserLimits are one user's limits in a queue.
type UserLimits struct {
	Max            Share `json:"max,omitzero"             yaml:"max,omitempty"`
	MaxRunningApps int   `json:"maxRunningApps,omitempty" yaml:"maxRunningApps,omitempty"`
}

// Rule places applications that name no queue.
type Rule struct {
	// For limits the rule to these users and groups.
	For ACL `json:"for,omitempty" yaml:"for,omitempty"`
	// Except leaves these out.
	Except ACL `json:"except,omitempty" yaml:"except,omitempty"`
	// Queue is a path, which may hold the placeholders of expand.
	Queue string `json:"queue" yaml:"queue,omitempty"`
	// Create makes the queue if it is missing. Without it, the next rule is tried.
	Create bool `json:"create,omitempty" yaml:"create,omitempty"`
	// Levels, if set, lets Create make only so many levels of queues, and only under a queue that has a template.
	Levels int `json:"levels,omitempty" yaml:"levels,omitempty"`
	// Reject refuses the application. With Queue, it does so only if that queue is configured.
	Reject bool `json:"reject,omitempty" yaml:"reject,omitempty"`
	// Override applies the rule even to applications that name a queue.
	Override bool `json:"override,omitempty" yaml:"override,omitempty"`
}

// Needs returns the queue that must be configured for the rule to lead anywhere.
func (rule Rule) Needs() string {
	if fixed, _, varies := strings.Cut(rule.Queue, "{"); varies || rule.Create || rule.Queue == "" {
		return ParentPath(fixed)
	}
	return rule.Queue
}

// NodeShape is a kind of node that may join.
type NodeShape struct {
	Capacity  Share             `json:"capacity"            yaml:"capacity"`
	Labels    map[string]string `json:"labels,omitempty"    yaml:"labels,omitempty"`
	Exclusive bool              `json:"exclusive,omitempty" yaml:"exclusive,omitempty"`
}

// ACL lists users ("ada"), groups ("@analysts") or everyone ("*").
type ACL []string

// Nobody is the entry that matches no one, not even a user of that name. It closes a queue that no list would leave open.
const Nobody = "nobody"

func (acl ACL) allows(user string, groups []string) bool {
	return slices.ContainsFunc(acl, func(entry string) bool {
		if group, ok := strings.CutPrefix(entry, "@"); ok {
			return slices.Contains(groups, group)
		}
		return entry == "*" || entry == user && entry != Nobody
	})
}

// DefaultConfig is a new cluster's: one queue, with no guarantee and no cap.
func DefaultConfig() Config { return Config{Queues: map[string]QueueConfig{DefaultQueue: {}}} }

// Of returns a queue's settings. One that is made on demand has its parent's template.
func (c Config) Of(path string) QueueConfig {
	config, named := c.Queues[path]
	if !named && path != Root {
		if template := c.Of(ParentPath(path)).Template; template != nil {
			return *template
		}
	}
	return config
}

// MayAdminister reports whether the admin list of the queue, or of one above it, has the user.
func (c Config) MayAdminister(user string, groups []string, path string) bool {
	return c.Of(path).Admin.allows(user, groups) || path != Root && c.MayAdminister(user, groups, ParentPath(path))
}

// ParentPath returns the path of the queue above, which is Root for a top-level queue.
func ParentPath(path string) string {
	if dot := strings.LastIndexByte(path, '.'); dot >= 0 {
		return path[:dot]
	}
	return Root
}

// CleanPath drops the "root." with which YARN's users begin a path.
func CleanPath(path string) string { return strings.TrimPrefix(strings.TrimSpace(path), Root+".") }

// EndingIn returns the paths that name is short for, as etl is for prod.etl.
func EndingIn(name string, paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !strings.HasSuffix(path, "."+name) })
}

// Ambiguous refuses a name that is short for several paths.
func Ambiguous(name string, paths []string) *Refusal {
	return refuse(UnknownQueue, "%q is short for several queues; give the path of one: %s", name, someOf(paths))
}

var (
	queueName  = regexp.MustCompile(`^[\pL\pN_][\pL\pN\pM_@-]*$`)
	labelEntry = regexp.MustCompile(`^[^\s\pC,=][^\pC,]*$`)
	aclEntry   = regexp.MustCompile(`^(\*|@?[^\s\pC,*@]([^\pC,*]*[^\s\pC,*])?)$`)
)

// CheckPath refuses a malformed path.
func CheckPath(path string) error {
	names := strings.Split(path, ".")
	if len(names) > maxQueueDepth {
		return fmt.Errorf("queues nest at most %d deep", maxQueueDepth)
	}
	if names[0] == Root {
		return errors.New(`leave "root." out of the path`)
	}
	for _, name := range names {
		if len(name) > maxNameBytes {
			return fmt.Errorf("a name may be at most %d bytes long", maxNameBytes)
		}
		if !queueName.MatchString(name) {
			return errors.New("a path is names of letters, digits, _ and -, joined by dots, such as etl.nightly")
		}
	}
	return nil
}
