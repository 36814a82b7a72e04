package scheduler_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/rm/scheduler"
	"github.com/bobbin/bobbin/test/must"
	"github.com/bobbin/bobbin/test/script"
)

// TestScripts plays testdata/*.txt. player.run has the commands. A command's options are KEY=VALUE, or a bare word.
func TestScripts(t *testing.T) {
	script.Run(t, func(out *strings.Builder) func(string) {
		sc := &player{out: out}
		sc.run("reset")
		return sc.run
	})
}

// player plays the rm: it names containers APP.N, and ends those that are preempted or have run their course.
type player struct {
	out   *strings.Builder
	s     *scheduler.Scheduler
	now   time.Duration
	nodes map[string]*scheduler.Node
	apps  map[string]*scriptApp
	live  []*scheduler.Container
	quiet []string
}

type scriptApp struct {
	*scheduler.App
	name    string
	granted int
	// lasts says, by ask, how long its containers run, if they end by themselves.
	lasts []time.Duration
}

type scriptContainer struct {
	name string
	ends time.Duration
}

func nameOf(c *scheduler.Container) string { return c.Owner.(scriptContainer).name }

type options map[string]string

func (o options) has(key string) bool { _, ok := o[key]; return ok }
func (o options) list(key string) []string {
	return strings.FieldsFunc(o[key], func(r rune) bool { return r == ',' })
}
func (o options) number(key string) int32 {
	return int32(must.Get(strconv.ParseInt(cmp.Or(o[key], "0"), 10, 32)))
}
func (o options) time(key string) time.Duration {
	return must.Get(time.ParseDuration(cmp.Or(o[key], "0s")))
}

func (o options) labels() map[string]string {
	if key, value, ok := strings.Cut(o["label"], "="); ok {
		return map[string]string{key: value}
	}
	return nil
}

func (sc *player) say(format string, args ...any) { fmt.Fprintf(sc.out, format+"\n", args...) }

func (sc *player) report(err error) {
	if err != nil {
		sc.say("refused: %v", err)
	}
}

func (sc *player) run(line string) {
	words, o := strings.Fields(line), options{}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		o[key] = value
	}
	switch args := words[1:]; words[0] {
	case "reset":
		sc.s, sc.now, sc.live = must.Get(scheduler.New(scheduler.DefaultConfig())), 0, nil
		sc.nodes, sc.apps = map[string]*scheduler.Node{}, map[string]*scriptApp{}
	case "config": // YAML on one line
		sc.report(sc.configure(strings.TrimPrefix(line, "config ")))
	case "node": // NAME CAPACITY
		n, err := sc.s.SetNode(scheduler.NodeSpec{Name: args[0], Capacity: must.Get(resource.Parse(args[1])), Labels: o.labels(),
			Rack: o["rack"], Exclusive: o.has("exclusive"), Unschedulable: o["unschedulable"]})
		sc.nodes[args[0]] = n
		sc.report(err)
	case "remove-node":
		sc.end(sc.s.RemoveNode(sc.nodes[args[0]]))
	case "recovering":
		sc.s.SetRecovering(args[0] == "on")
	case "app":
		sc.addApp(args[0], o)
	case "end": // containers
		sc.end(slices.DeleteFunc(slices.Clone(sc.live), func(c *scheduler.Container) bool { return !o.has(nameOf(c)) }))
	case "run": // for a time; quiet=APP,... leaves out their grants
		sc.quiet = o.list("quiet")
		sc.runUntil(sc.now + must.Get(time.ParseDuration(append(args, "0s")[0])))
	case "queues":
		for _, q := range sc.s.Queues() {
			sc.say("%s: uses %v; guaranteed %v; max %v", q.Path, q.Used, q.Guaranteed, q.Max)
		}
	case "crowding":
		sc.say("%s", cmp.Or(strings.Join(sc.s.Crowding(), "\n"), "none"))
	case "submit": // USER COUNT SHAPE; applications USER1, USER2..., each with a master
		for range must.Get(strconv.Atoi(args[1])) {
			name := fmt.Sprint(args[0], len(sc.apps)+1)
			o["user"], o["master"] = args[0], ""
			if sc.addApp(name, o); sc.apps[name] != nil {
				sc.runOnApp("ask", sc.apps[name], []string{"1", args[2]}, o)
			}
		}
	case "usage":
		sc.say("%+v", sc.s.NodeUsage(sc.nodes[args[0]]))
	default:
		sc.runOnApp(words[0], sc.apps[args[0]], args[1:], o)
	}
}

func (sc *player) runOnApp(command string, a *scriptApp, args []string, o options) {
	switch command {
	case "ask": // COUNT SHAPE; a new ask, unless id= is given
		id := int64(o.number("id"))
		if !o.has("id") {
			id, a.lasts = int64(len(a.lasts)), append(a.lasts, o.time("lasts"))
		}
		sc.report(sc.s.AddAsk(a.App, id, scheduler.Ask{Count: must.Get(strconv.Atoi(args[0])), Shape: must.Get(resource.Parse(args[1])),
			Priority: o.number("priority"), Master: o.has("master"), Gang: o.has("gang"), Labels: o.labels(),
			Nodes: o.list("nodes"), Racks: o.list("racks"), TimeLimit: o.time("limit")}))
	case "recover": // NODE SHAPE
		sc.track(sc.s.Recover(a.App, sc.nodes[args[0]], scheduler.ContainerSpec{AskID: -1, Shape: must.Get(resource.Parse(args[1])),
			Gang: o.has("gang"), Started: sc.now - o.time("age"), TimeLimit: o.time("limit")}))
	case "avoid":
		sc.s.Avoid(a.App, args)
	case "move": // QUEUE
		path, err := sc.s.CheckMove(a.App, args[0], o["by"], o.list("groups"), !o.has("by"))
		if sc.report(err); err == nil {
			sc.s.MoveApp(a.App, path)
		}
	case "finish":
		sc.s.RemoveApp(a.App)
		sc.end(slices.DeleteFunc(slices.Clone(sc.live), func(c *scheduler.Container) bool { return c.App != a.App }))
	case "why":
		sc.say("%s", cmp.Or(sc.s.Why(a.App), "nothing"))
	case "headroom":
		sc.say("%v", sc.s.Headroom(a.App))
	case "holds":
		sc.say("%d", sc.s.AppUsage(a.App).Containers)
	default:
		panic("unknown command " + command)
	}
}

func (sc *player) configure(text string) error {
	var config scheduler.Config
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		return err
	}
	if err := sc.s.CheckConfig(config); err != nil {
		return err
	}
	return sc.s.Configure(config)
}

func (sc *player) addApp(name string, o options) {
	var expected *scheduler.Ask
	if o.has("expects") { // a gang, if it has members=
		expected = &scheduler.Ask{Shape: must.Get(resource.Parse(o["expects"])), Count: max(int(o.number("members")), 1), Gang: o.has("members")}
	}
	a, err := sc.s.AddApp(scheduler.AppSpec{ID: name, Expected: expected, User: cmp.Or(o["user"], "ada"), Groups: o.list("groups"), Queue: o["queue"],
		YARN: o.has("yarn"), Priority: o.number("priority"), TimeLimit: o.time("limit"), Recovered: o.has("recovered"), Running: o.has("recovered")})
	if sc.report(err); err != nil {
		return
	}
	sc.apps[name] = &scriptApp{App: a, name: name}
	if a.Owner = sc.apps[name]; a.Queue() != cmp.Or(o["queue"], scheduler.DefaultQueue) {
		sc.say("placed in %s", a.Queue())
	}
}

func (sc *player) track(c *scheduler.Container) {
	a := c.App.Owner.(*scriptApp)
	a.granted++
	record := scriptContainer{fmt.Sprintf("%s.%d", a.name, a.granted), scheduler.Never}
	if c.AskID >= 0 && a.lasts[c.AskID] > 0 {
		record.ends = sc.now + a.lasts[c.AskID]
	}
	c.Owner, sc.live = record, append(sc.live, c)
}

func (sc *player) end(containers []*scheduler.Container) {
	for _, c := range containers {
		sc.s.Release(c)
	}
	sc.live = slices.DeleteFunc(sc.live, func(c *scheduler.Container) bool { return slices.Contains(containers, c) })
}

func (sc *player) runUntil(end time.Duration) {
	for {
		sc.end(slices.DeleteFunc(slices.Clone(sc.live), func(c *scheduler.Container) bool {
			return c.Owner.(scriptContainer).ends > sc.now
		}))
		wake := sc.schedule()
		if wake > sc.now && sc.now == end {
			return
		}
		for _, c := range sc.live {
			wake = min(wake, c.Owner.(scriptContainer).ends)
		}
		sc.now = min(wake, end)
	}
}

func (sc *player) schedule() (wake time.Duration) {
	d := sc.s.Schedule(sc.now)
	for _, c := range d.Granted {
		sc.track(c)
	}
	list := func(verb string, containers []*scheduler.Container) {
		var names []string
		for _, c := range containers {
			if verb != "grant" || !slices.Contains(sc.quiet, c.App.Owner.(*scriptApp).name) {
				names = append(names, nameOf(c)+"@"+c.Node.Spec().Name)
			}
		}
		if len(names) > 0 {
			sc.say("%v %s %s", sc.now, verb, strings.Join(names, " "))
		}
	}
	list("grant", d.Granted)
	list("warn", d.Warned)
	list("spare", d.Spared)
	list("expire", d.Expired)
	if list("kill", d.Preempted); len(d.Preempted) > 0 {
		sc.say("  %s", d.Preempted[0].PreemptedFor())
	}
	for _, c := range d.Preempted {
		if c.Master() {
			sc.s.ClearAsks(c.App)
		}
	}
	for _, a := range d.ExpiredApps {
		sc.say("%v expire %s after %v", sc.now, a.Owner.(*scriptApp).name, a.TimeLimit())
	}
	for _, r := range d.Refused {
		sc.say("%v refuse %s: %v", sc.now, r.App.Owner.(*scriptApp).name, r.Err)
	}
	if ended := slices.Concat(d.Preempted, d.Expired); len(ended) > 0 {
		sc.end(ended)
		return sc.now
	}
	return d.Wake
}
