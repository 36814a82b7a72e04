package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// router picks an application's queue by the placement rules, and checks that it may enter. It changes nothing.
type router struct{ queues *queueTree }

// Place changes nothing. It returns the path of the queue that the application would get, or a *Refusal of the
// application or of one of the asks that it is going to make.
func (s *Scheduler) Place(spec AppSpec, asks ...Ask) (string, error) {
	q, refusal := s.router.chooseQueue(&spec)
	if refusal == nil {
		refusal = s.router.mayEnter(q, &spec, nil)
	}
	for i := 0; refusal == nil && i < len(asks); i++ {
		ask := s.queues.resolve(q, &spec, asks[i])
		if refusal = ask.check(); refusal == nil {
			refusal = s.feasibility.neverFits(q, &spec, &ask, s.classes.classFor(&ask, nil))
		}
	}
	if refusal != nil {
		return "", refusal
	}
	return q.path, nil
}

// spellOut replaces what can't be in a queue's name, the dot as YARN does.
var spellOut = strings.NewReplacer(".", "_dot_", " ", "_space_", "$", "_dollar_", `\`, "_backslash_", "+", "_plus_", "/", "_slash_")

// expand fills in a rule's path. named is the path that the application names.
func expand(path, user, group, named string) string {
	if !strings.Contains(path, "{") {
		return path
	}
	group = spellOut.Replace(group)
	return strings.NewReplacer("{user}", spellOut.Replace(user), "{group}", group, "{primaryGroup}", group, "{secondaryGroup}", group,
		"{named}", named, "{namedPath}", named).Replace(path)
}

// paths returns those that the rule offers a user, the first choice first. named is as the application wrote it.
func (rule Rule) paths(user string, groups []string, named string) (paths []string) {
	switch has := func(part string) bool { return strings.Contains(rule.Queue, part) }; {
	case len(rule.For) > 0 && !rule.For.allows(user, groups), rule.Except.allows(user, groups), has("{named}") && named == "":
		return nil
	case has("{namedPath}") && !strings.Contains(named, "."), has(".{named") && strings.HasPrefix(named, Root+"."):
		return nil
	case has("{primaryGroup}"):
		groups = groups[:min(1, len(groups))]
	case has("{secondaryGroup}"):
		groups = groups[min(1, len(groups)):]
	case !has("{group}"):
		groups = []string{""}
	}
	for _, group := range groups {
		paths = append(paths, expand(rule.Queue, user, group, CleanPath(named)))
	}
	return paths
}

// ruleQueues returns the queues that a rule offers a user, the first choice first.
func (r *router) ruleQueues(rule Rule, user string, groups []string, named string) (queues []*queue) {
	for _, path := range rule.paths(user, groups, named) {
		q := r.queues.byPath[path]
		if q == nil && rule.Create && CheckPath(path) == nil {
			q = r.queues.queueAt(path)
		}
		if q != nil && q.isLeaf() && !rule.Reject && (!q.onDemand || rule.Create && r.mayMake(q, rule.Levels)) {
			queues = append(queues, q)
		}
	}
	return queues
}

// mayMake checks a queue that is made on demand against a rule's levels. No leaf may become its parent.
func (r *router) mayMake(q *queue, levels int) bool {
	if levels == 0 {
		return true
	}
	for q = q.above; q.onDemand; q = q.above {
		if levels--; r.queues.byPath[q.path] == q && q.isLeaf() {
			return false
		}
	}
	return levels > 0 && q.config.Template != nil
}

func (r *router) chooseQueue(spec *AppSpec) (*queue, *Refusal) {
	asked, named := cmp.Or(CleanPath(spec.Queue), DefaultQueue), strings.TrimSpace(spec.Queue)
	if named == DefaultQueue { // As in YARN, only root.default names that queue.
		named = ""
	}
	for i, rule := range r.queues.config.Placement {
		if asked != DefaultQueue && !rule.Override && !strings.Contains(rule.Queue, "{named") {
			continue
		}
		if !rule.Reject {
			if queues := r.ruleQueues(rule, spec.User, spec.Groups, named); len(queues) > 0 {
				return queues[0], nil
			}
		} else if paths := rule.paths(spec.User, spec.Groups, named); slices.ContainsFunc(paths, r.queues.config.has) || slices.Contains(paths, "") {
			return nil, refuse(Denied, "placement rule %d refuses an application of user %q for queue %.200q; "+
				"name another that takes applications, or have an administrator change the rule", i+1, spec.User, asked)
		}
	}
	return r.namedQueue(cmp.Or(named, DefaultQueue), spec.User, spec.Groups)
}

// namedQueue finds a queue by its path or, as YARN allows, by a last name that no other has. Queues made on demand are
// there only for those to whom a rule offers them.
func (r *router) namedQueue(named, user string, groups []string) (*queue, *Refusal) {
	name := CleanPath(named)
	q := r.queues.byPath[name]
	if q != nil && !q.onDemand && q.isLeaf() {
		return q, nil
	}
	for _, rule := range r.queues.config.Placement {
		for _, offered := range r.ruleQueues(rule, user, groups, named) {
			if offered.path == name {
				return offered, nil
			}
		}
	}
	var leaves, open []string
	for _, path := range slices.Sorted(maps.Keys(r.queues.config.Queues)) {
		if leaf := r.queues.byPath[path]; leaf.isLeaf() {
			leaves = append(leaves, path)
			if leaf.stoppedBy == nil && r.acceptsFrom(leaf, user, groups) {
				open = append(open, path)
			}
		}
	}
	choices := "none is open to " + user
	if len(open) > 0 {
		choices = "choose one with --queue: " + someOf(open)
	}
	switch alike := EndingIn(name, leaves); {
	case q != nil && !q.isLeaf():
		return nil, refuse(UnknownQueue, "queue %q only holds other queues; %s", name, choices)
	case q != nil:
		return nil, refuse(Denied, "queue %q was made for another user or group; %s", name, choices)
	case len(alike) == 1:
		return r.queues.byPath[alike[0]], nil
	case len(alike) > 1:
		return nil, Ambiguous(name, alike)
	}
	return nil, refuse(UnknownQueue, "there is no queue %.200q; %s", name, choices)
}

func (r *router) acceptsFrom(q *queue, user string, groups []string) bool {
	listed := false
	for at := q; at != nil; at = at.above {
		if at.config.Submit.allows(user, groups) {
			return true
		}
		listed = listed || len(at.config.Submit) > 0
	}
	return !listed || r.queues.config.MayAdminister(user, groups, q.path)
}

// mayEnter checks an application against a queue. moving is the application, if it is already in some queue.
func (r *router) mayEnter(q *queue, spec *AppSpec, moving *App) *Refusal {
	switch tooHigh := q.checkPriority(spec.Priority); {
	case moving == nil && !r.acceptsFrom(q, spec.User, spec.Groups):
		return errNotListed(q, spec.User)
	case q.stoppedBy != nil:
		return refuse(QueueStopped, "queue %q is stopped; use another, or have an administrator run `bobbin admin queue start %s`",
			q.path, q.stoppedBy.path)
	case tooHigh != nil:
		return tooHigh
	case spec.TimeLimit < 0:
		return refuse(Invalid, "the time limit %v is negative", spec.TimeLimit)
	}
	for at := q; at != nil; at = at.above {
		most, all, mine := at.config.MaxApps, at.running+at.waiting, at.byUser.of(spec.User)
		switch {
		case moving != nil && slices.Contains(moving.path, &at.group):
		case at.config.UserMaxApps > 0 && mine.running+mine.waiting >= at.config.UserMaxApps:
			return refuse(QueueFull, "user %q has %s in queue %q, its userMaxApps; try again when one has ended, or use another queue",
				spec.User, count(mine.running+mine.waiting, "application"), at.path)
		case most == 0:
		case all >= most:
			top := at.byUser.most(func(h *userUsage) float64 { return float64(h.running + h.waiting) })
			return refuse(QueueFull, "queue %q already has %s, its maxApps; try again when one has ended, or use another queue; user %q has %d",
				at.path, count(most, "application"), top.user, top.running+top.waiting)
		case at.keepsFrom(spec.User, mine.running+mine.waiting, all, most):
			return refuse(QueueFull, "user %q has %s in queue %q, and the rest of its maxApps of %d is kept for other users; "+
				"try again when one has ended, or use another queue", spec.User, count(mine.running+mine.waiting, "application"), at.path, most)
		}
	}
	return nil
}

func (q *queue) checkPriority(priority int32) *Refusal {
	if q.maxPriority != nil && priority > *q.maxPriority {
		return refuse(Denied, "queue %q: priority %d is above its maxPriority of %d; ask for that or less", q.path, priority, *q.maxPriority)
	}
	return nil
}

// OpenTo returns the paths of the queues whose lists let a user submit, in order. Those that are stopped or full are among them.
func (s *Scheduler) OpenTo(user string, groups []string) (paths []string) {
	var offered []*queue
	for _, rule := range s.queues.config.Placement {
		offered = append(offered, s.router.ruleQueues(rule, user, groups, "")...)
	}
	for path, q := range s.queues.byPath {
		if (!q.onDemand || slices.Contains(offered, q)) && s.router.acceptsFrom(q, user, groups) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

func errNotListed(q *queue, user string) *Refusal {
	if user == Nobody {
		return refuse(Denied, "user %q may not submit to queue %q; in a submit list that name means no one, so list a group of theirs",
			user, q.path)
	}
	return refuse(Denied, "user %q may not submit to queue %q; use another, or have an administrator add you to its submit list",
		user, q.path)
}

// CheckMove changes nothing. It returns the path of the queue named, or a *Refusal if user may not move the application
// there. Unless they administer the cluster, they must own it or administer its queue, and be let into the new one.
// later are asks that it may yet make.
func (s *Scheduler) CheckMove(a *App, name, user string, groups []string, clusterAdmin bool, later ...Ask) (string, error) {
	if !clusterAdmin && user != a.spec.User && !s.queues.config.MayAdminister(user, groups, a.leaf.path) {
		return "", refuse(Denied, "user %q may not move %s: it belongs to %q, and they don't administer queue %q",
			user, a.spec.ID, a.spec.User, a.leaf.path)
	}
	q, refusal := s.router.namedQueue(strings.TrimSpace(name), a.spec.User, a.spec.Groups)
	if refusal != nil {
		return "", refusal
	}
	if !clusterAdmin && !s.router.acceptsFrom(q, user, groups) {
		return "", errNotListed(q, user)
	}
	if !clusterAdmin && !s.queues.config.MayAdminister(user, groups, q.path) {
		spec := a.spec
		spec.Queue = Root + "." + q.path
		if placed, refusal := s.router.chooseQueue(&spec); refusal != nil {
			return "", refusal
		} else if placed.path != q.path {
			return "", refuse(Denied, "a placement rule keeps the applications of %q in queue %q", spec.User, placed.path)
		}
	}
	refusal = s.router.mayEnter(q, &a.spec, a)
	for _, k := range a.asksInOrder() {
		refusal = cmp.Or(refusal, q.refuseAsk(&a.spec, new(s.queues.resolve(q, &a.spec, k.spec))))
	}
	for _, ask := range later {
		refusal = cmp.Or(refusal, q.refuseAsk(&a.spec, new(s.queues.resolve(q, &a.spec, ask))))
	}
	for c := a.youngest; c != nil && refusal == nil; c = c.older {
		if refusal = q.refuseNode(&c.Node.spec); refusal == nil && len(c.class.selector.labels) > 0 {
			refusal = q.refuseLabels("a running container", c.class.selector.labels)
		}
	}
	if refusal != nil {
		return "", refusal
	}
	return q.path, nil
}
