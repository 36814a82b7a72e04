package yarnimport

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// mapping is one of the capacity scheduler's rules, as its JSON has them.
type mapping struct {
	Type, Matches, Policy, ParentQueue, CustomPlacement, Value, FallbackResult string
	Create                                                                     *bool
}

var (
	targets = map[string]string{
		"user": "%user", "primaryGroup": "%primary_group", "secondaryGroup": "%secondary_group", "applicationName": "%application",
		"primaryGroupUser": "%primary_group.%user", "secondaryGroupUser": "%secondary_group.%user",
	}
	placeholders = map[string]string{
		"%user": "{user}", "%primary_group": "{primaryGroup}", "%secondary_group": "{secondaryGroup}", "%specified": named,
	}
	errByApplication = errors.New("bobbin doesn't place by an application's name; have those jobs name their queue")
)

const named, namedPath = "{named}", "{namedPath}"

// mapper turns mappings into placement rules.
type mapper struct {
	*capacityFile
	override bool
	// defaultQueue is what %default stands for.
	defaultQueue string
	parents      map[string]bool
	// byName has the paths of the queues that have each last name.
	byName map[string][]string
	rules  []scheduler.Rule
}

func (f *capacityFile) takeMappings() {
	m := &mapper{capacityFile: f, override: f.flag(capacityPrefix+"queue-mappings-override.enable", false),
		defaultQueue: "root.default", parents: f.parents(), byName: map[string][]string{}}
	templates := 0
	for path, q := range f.Config.Queues {
		name := path[strings.LastIndexByte(path, '.')+1:]
		if m.byName[name] = append(m.byName[name], path); q.Template != nil {
			templates++
		}
	}
	format := "legacy"
	f.take(capacityPrefix+"mapping-rule-format", func(text string) error {
		if format = strings.TrimSpace(text); format != "legacy" && format != "json" {
			return errors.New("it is neither legacy nor json")
		}
		return nil
	})
	if format == "legacy" {
		f.take(capacityPrefix+"queue-mappings", m.readLegacy)
	} else if !f.take(capacityPrefix+"mapping-rule-json", m.readJSON) {
		f.take(capacityPrefix+"mapping-rule-json-file", func(string) error {
			return errors.New("that is a path on the ResourceManager; put the file's text in " + capacityPrefix + "mapping-rule-json")
		})
	}
	// An application may name root.default, or a queue that has yet to be made under a flexible parent.
	byName := scheduler.Rule{Queue: namedPath}
	if len(f.flexible) > 0 && len(f.flexible) == templates {
		byName.Create, byName.Levels = true, 1
		f.report(flexibleKey+"enabled", "", approximated("naming a queue by its path makes it, if its parent is in the file"))
	} else if len(f.flexible) > 0 {
		f.report(flexibleKey+"enabled", "", approximated("only mappings make queues, since some parents have auto-create-child-queue"))
	}
	if m.override && byName.Create {
		m.rules = append(m.rules, byName)
	} else if !m.override && (byName.Create || len(m.rules) > 0) {
		m.rules = slices.Insert(m.rules, 0, byName)
	}
	f.Config.Placement = append(f.Config.Placement, m.rules...)
}

// readLegacy reads "u:ada:etl,g:analysts:adhoc,u:%user:users.%user".
func (m *mapper) readLegacy(text string) error {
	for _, entry := range conf.CommaList(text) {
		parts := strings.Split(entry, ":")
		for i := range parts {
			parts[i] = strings.TrimSpace(parts[i])
		}
		if len(parts) != 3 || parts[0] != "u" && parts[0] != "g" || parts[1] == "*" {
			return fmt.Errorf("%.200q is neither u:USER:QUEUE nor g:GROUP:QUEUE", entry)
		}
		rule := mapping{Type: "group", Matches: parts[1], Policy: "custom", CustomPlacement: parts[2], FallbackResult: "placeDefault"}
		if parts[0] == "u" {
			rule.Type = "user"
		}
		m.report(capacityPrefix+"queue-mappings", entry, m.add(rule))
	}
	return nil
}

func (m *mapper) readJSON(text string) error {
	var file struct{ Rules []mapping }
	if err := json.Unmarshal([]byte(text), &file); err != nil {
		return err
	}
	for i, rule := range file.Rules {
		m.report(fmt.Sprint("mapping rule ", i+1), "", m.add(rule))
	}
	return nil
}

func (m *mapper) add(rule mapping) (outcome error) {
	who, err := rule.users()
	base, target := scheduler.Rule{For: who, Override: m.override}, targets[rule.Policy]
	switch {
	case err != nil:
		return err
	case len(m.rules) > maxRules:
		return fmt.Errorf("they make more than %d placement rules, the limit", maxRules)
	case rule.Policy == "reject":
		return m.fallBack(base, "reject")
	case rule.Policy == "setDefaultQueue":
		if m.defaultQueue = rule.Value; who != nil || strings.Contains(rule.Value, "%") {
			return errors.New("only one fixed default queue for all users can be carried over; write the rules under placement")
		}
		return nil
	case rule.Policy == "defaultQueue":
		target = "%default"
	case rule.Policy == "specified":
		target = "%specified"
	case rule.Policy == "custom":
		target = rule.CustomPlacement
	case target == "":
		return fmt.Errorf("there is no policy %.100q", rule.Policy)
	case rule.ParentQueue != "":
		target = rule.ParentQueue + "." + target
	}
	base.Create = rule.Policy != "defaultQueue" && (rule.Create == nil || *rule.Create)
	always, outcome := m.place(base, strings.ReplaceAll(target, "%default", m.defaultQueue))
	if base.Create = false; always {
		return outcome
	}
	return cmp.Or(m.fallBack(base, rule.FallbackResult), outcome)
}

// users returns nil for a rule that is for everyone.
func (rule mapping) users() (scheduler.ACL, error) {
	prefix, known := map[string]string{"user": "", "group": "@"}[rule.Type]
	switch {
	case rule.Type == "application":
		return nil, errByApplication
	case rule.Type == "user" && (rule.Matches == "*" || rule.Matches == "%user"):
		return nil, nil
	case !known || strings.Contains(rule.Matches, "%"):
		return nil, errors.New("a rule can be for one user, one group or everyone")
	}
	entry, err := aclEntry(prefix, rule.Matches)
	return scheduler.ACL{entry}, err
}

func (m *mapper) fallBack(base scheduler.Rule, result string) error {
	switch result {
	case "", "skip":
	case "placeDefault", "reject":
		if result == "placeDefault" {
			if placed, _ := m.place(base, m.defaultQueue); placed {
				return nil
			}
		}
		base.Reject = true
		m.rules = append(m.rules, base)
	default:
		return fmt.Errorf("there is no fallbackResult %.100q", result)
	}
	return nil
}

// place adds the rules for a target such as users.%user, and reports whether they always lead to a queue.
func (m *mapper) place(base scheduler.Rule, target string) (always bool, outcome error) {
	names := strings.Split(target, ".")
	for i, name := range names {
		if names[i] = cmp.Or(placeholders[name], name); name == "%application" {
			return false, errByApplication
		}
	}
	path := strings.Join(names, ".")
	if strings.Contains(path, "{primaryGroup}") && strings.Contains(path, "{secondaryGroup}") {
		return false, errors.New("a rule can't use two of a user's groups")
	} else if strings.Contains(path, "Group}") {
		outcome = errGroups
	}
	if strings.Contains(path, named) && !m.override {
		return false, nil // The rules see only applications that name no queue.
	}
	// YARN looks for the first name of a path anywhere in the tree.
	switch first := names[0]; {
	case first == scheduler.Root:
		return m.placeAt(base, scheduler.CleanPath(path), outcome)
	case strings.HasPrefix(first, "{"):
		return false, cmp.Or(m.placeAnywhere(base, path), outcome)
	case len(m.byName[first]) == 1:
		return m.placeAt(base, m.byName[first][0]+path[len(first):], outcome)
	}
	return false, errNoQueue
}

var errNoQueue = approximated("it leads to no one queue that takes applications, so its fallback holds")

func (m *mapper) placeAnywhere(base scheduler.Rule, path string) (outcome error) {
	for _, parent := range slices.Sorted(maps.Keys(m.parents)) {
		rule := base
		rule.Queue = strings.TrimPrefix(parent+"."+path, scheduler.Root+".")
		if rule.Create = base.Create && strings.Contains(path, "."); rule.Create {
			rule.Levels = 1
		}
		m.rules = append(m.rules, rule)
	}
	if base.Create && path == named { // YARN makes no queue whose parent isn't named.
		base.Queue, base.Levels = namedPath, 1
		m.rules = append(m.rules, base)
	}
	for _, paths := range m.byName {
		if len(paths) > 1 {
			return approximated("where several queues have the name, it takes the first by path, and YARN none")
		}
	}
	return nil
}

func (m *mapper) placeAt(rule scheduler.Rule, path string, outcome error) (bool, error) {
	_, exists := m.Config.Queues[path]
	rule.Queue = path
	rule.Create = rule.Create && !exists && !strings.HasSuffix(path, "{secondaryGroup}")
	under, known := m.Config.Queues[rule.Needs()]
	fixed := !strings.Contains(path, "{")
	if !known || m.parents[path] || fixed && rule.Create && under.Template == nil {
		return false, errNoQueue
	}
	if rule.Create {
		rule.Levels = 1
	}
	if deep := scheduler.ParentPath(path) != rule.Needs(); rule.Create && deep && m.flexible[rule.Needs()] && !strings.Contains(path, "{secondaryGroup}") {
		rule.Levels = 2
		if slices.ContainsFunc(m.keys, func(key string) bool {
			return strings.Contains(key, "-template.") || strings.Contains(key, "*.") || strings.HasSuffix(key, "queue-depth")
		}) {
			outcome = errors.New("it makes two levels of queues, and bobbin has one template for both; use only " + flexibleKey + "template")
		}
	}
	m.rules = append(m.rules, rule)
	return fixed, outcome
}
