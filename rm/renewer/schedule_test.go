package renewer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/storage"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
	"github.com/bobbin/bobbin/test/script"
)

var scriptStart = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// player drives a schedule. A script names a token by its service, which says how its name node answers. TOKEN:PASSWORD is
// one with another password, and TOKEN! one that is to be kept.
//
//	start|end APPLICATION USER TOKEN...
//	expect TOKEN...                      a submission is being checked
//	answer TOKEN INTERVAL|down|invalid|unknown|silent
//	failover                             the schedule is lost
//	run DURATION                         prints what happens meanwhile
type player struct {
	*schedule
	out            *strings.Builder
	now            time.Time
	answers, shown map[string]string
	held           []*call
}

func TestScripts(t *testing.T) {
	script.Run(t, func(out *strings.Builder) func(string) {
		return (&player{schedule: newSchedule(), out: out, now: scriptStart, answers: map[string]string{}, shown: map[string]string{}}).play
	})
}

func scriptTokens(words []string) (tokens []token) {
	for _, word := range words {
		word, keep := strings.CutSuffix(word, "!")
		name, password, _ := strings.Cut(word, ":")
		identifier := yarnwire.Delegation{Owner: name, Renewer: "rm", Issued: scriptStart, MaxLife: scriptStart.Add(72 * time.Hour)}.Bytes()
		tokens = append(tokens, must.Get(newToken(&pb.DelegationTokens_Token{Identifier: identifier, Password: []byte(password), Service: word, Keep: keep})))
	}
	return tokens
}

func (p *player) play(line string) {
	switch words := strings.Fields(line); words[0] {
	case "start":
		p.start(words[1], words[2], scriptTokens(words[3:]))
	case "end":
		p.end(p.now.Add(15*time.Second), words[1], words[2], scriptTokens(words[3:]))
	case "expect":
		tokens := scriptTokens(words[1:])
		p.printf("being cancelled: %v; kept: %v", p.expect(p.now.Add(25*time.Second), tokens) != nil, tokens[0].keep)
	case "answer":
		p.answers[words[1]] = words[2]
	case "failover":
		p.schedule, p.held = newSchedule(), nil
	case "run":
		p.run(p.now.Add(must.Get(time.ParseDuration(words[1]))))
	default:
		panic(line)
	}
}

func (p *player) printf(format string, args ...any) {
	fmt.Fprintf(p.out, "%v %s\n", p.now.Sub(scriptStart), fmt.Sprintf(format, args...))
}

func (p *player) run(until time.Time) {
	for {
		calls, wake := p.next(p.now)
		slices.SortStableFunc(calls, func(a, b *call) int { return strings.Compare(a.Service, b.Service) })
		for _, c := range calls {
			p.printf("%s %s", map[bool]string{false: "renew", true: "cancel"}[c.cancel], c.Service)
		}
		all := slices.Concat(p.held, calls)
		p.held = slices.DeleteFunc(slices.Clone(all), p.reply)
		warnings, settled := p.takeNews()
		for _, id := range slices.Sorted(maps.Keys(warnings)) {
			if warnings[id] != p.shown[id] {
				p.printf("%s: %s", id, cmp.Or(warnings[id], "no warning"))
			}
			p.shown[id] = warnings[id]
		}
		if slices.Sort(settled); len(settled) > 0 {
			p.printf("settled %s; %d tokens left", strings.Join(settled, " "), len(p.entries))
		}
		if len(p.held) < len(all) {
			continue
		}
		if wake.After(until) {
			p.now = until
			return
		}
		p.now = wake
	}
}

func (p *player) reply(c *call) bool {
	how := cmp.Or(p.answers[c.Service], "24h")
	if how == "silent" {
		return false
	}
	interval, _ := time.ParseDuration(how) // If it is none, there is an error.
	expiry := p.now.Add(min(interval, c.MaxLife.Sub(p.now)))
	p.answer(p.now, c, expiry, map[string]error{"down": errors.New("no KDC answered"), "invalid": storage.ErrTokenInvalid, "unknown": errNotOurs}[how])
	return true
}
