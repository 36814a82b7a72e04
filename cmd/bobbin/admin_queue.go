package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/internal/conf"
	terminal "github.com/bobbin/bobbin/internal/console"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/queues"
	"github.com/bobbin/bobbin/rm/queues/yarnimport"
	"github.com/bobbin/bobbin/rm/scheduler"
)

func init() {
	edit := func(name, usage string, action pb.QueueEdit_Action, fixed map[string]string, flags ...cli.Flag) *cli.Command {
		return &cli.Command{
			Name: name, Usage: usage, ArgsUsage: "QUEUE", Flags: append(flags, profileFlag()),
			Action: withClient(func(c *cli.Context, cluster *client.Client) error { return editQueue(c, cluster, action, fixed) }),
		}
	}
	dryRun := &cli.BoolFlag{Name: "dry-run", Usage: "check the file and show what would change, but change nothing"}
	register("admin", &cli.Command{Name: "queue", Usage: "Show and change the queues", Subcommands: []*cli.Command{
		{Name: "list", Usage: "Show the tree of queues and their use", Flags: []cli.Flag{outputFlag(), profileFlag()}, Action: withClient(listQueues)},
		{
			Name: "show", Usage: "Show a queue's use and settings", ArgsUsage: "QUEUE",
			Flags: []cli.Flag{outputFlag(), profileFlag()}, Action: withClient(showQueue),
		},
		edit("add", "Add a queue, such as etl.nightly", pb.QueueEdit_ACTION_ADD, nil, queueFlags()...),
		edit("set", "Change a queue's settings; the value none unsets one, and root is the whole cluster",
			pb.QueueEdit_ACTION_SET, nil, queueFlags()...),
		edit("remove", "Remove a queue that has no applications", pb.QueueEdit_ACTION_REMOVE, nil),
		edit("stop", "Refuse new applications, and let those in the queue end", pb.QueueEdit_ACTION_SET, map[string]string{"stopped": "true"}),
		edit("start", "Take new applications again", pb.QueueEdit_ACTION_SET, map[string]string{"stopped": ""}),
		{Name: "export", Usage: "Print the whole configuration as YAML", Flags: []cli.Flag{profileFlag()}, Action: withClient(exportQueues)},
		{
			Name: "apply", Usage: "Replace the whole configuration with a file like export's; - is standard input", ArgsUsage: "FILE",
			Flags: []cli.Flag{dryRun, profileFlag()}, Action: applyQueues,
		},
		{
			Name: "import", Usage: "Replace the whole configuration with YARN's capacity-scheduler.xml or fair-scheduler.xml", ArgsUsage: "FILE",
			Description: "It also reads the yarn-site.xml beside FILE, or in HADOOP_CONF_DIR. Each setting that is approximated or left out is listed.",
			Action:      importQueues,
			Flags:       []cli.Flag{dryRun, &cli.BoolFlag{Name: "print", Usage: "only print the result as YAML for apply; needs no cluster"}, profileFlag()},
		},
	}})
}

// queueSettings has the usage of each setting that has a flag. The flag's name is the key's, with dashes.
var queueSettings = [][2]string{
	{"guaranteed", "restore this `SHARE` by preemption: 50% of the cluster, or cores=8,memory=32g"},
	{"max", "never let it hold more than this `SHARE`"},
	{"weight", "give it `N` times the share of a sibling of weight 1"},
	{"order", "serve its applications in this order: `fair|fifo`"},
	{"preemption-grace", "warn its containers this `TIME` before they are preempted; 15s if not set"},
	{"master-share", "let app masters hold this `PERCENT` of its max; 50% if not set, and 75% for root"},
	{"user-max", "let one user hold at most this `SHARE`"},
	{"max-running-apps", "run at most `N` applications, and have the others wait"},
	{"user-max-running-apps", "run at most `N` applications of one user"},
	{"max-apps", "refuse applications past `N`, running or waiting"},
	{"user-max-apps", "refuse one user's applications past `N`, running or waiting"},
	{"max-run-time", "kill applications that have run for this `TIME`"},
	{"max-priority", "refuse applications with a priority above `N`"},
	{"submit", "take applications only from this `LIST` of users and groups, such as ada,@analysts"},
	{"admin", "let this `LIST` of users and groups kill and move its applications, and stop and start it"},
	{"labels", "let asks name only this `LIST` of node labels, such as pool=gpu,zone=a, or nothing"},
	{"default-label", "give this `LABEL` to asks that name none; nothing keeps it from inheriting one"},
	{"max-container", "refuse containers larger than this `SIZE`, such as cores=8,memory=32g"},
	{"yarn-minimum", "raise asks by YARN's protocol to this `SIZE`"},
	{"yarn-increment", "round asks by YARN's protocol up to a multiple of this `SIZE`"},
	{"yarn-maximum", "refuse asks by YARN's protocol that are larger than this `SIZE`"},
}

func queueFlags() (flags []cli.Flag) {
	for _, setting := range queueSettings {
		if name, usage := setting[0], setting[1]; strings.Contains(usage, "`LIST`") {
			flags = append(flags, cmdline.ListFlag(name, usage))
		} else {
			flags = append(flags, &cli.StringFlag{Name: name, Usage: usage})
		}
	}
	return append(flags,
		&cli.BoolFlag{Name: "soft-user-max", Usage: "let a user pass --user-max by one container, as YARN does"},
		&cli.BoolFlag{Name: "require-label", Usage: "refuse asks that name no label and get no default"},
		&cli.BoolFlag{Name: "preemptible", Value: true, Usage: "let its containers be preempted; --preemptible=false protects them"})
}

func settingKey(flag string) string {
	words := strings.Split(flag, "-")
	for i := 1; i < len(words); i++ {
		words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
	}
	return strings.Join(words, "")
}

// givenSettings returns the settings on the command line. The rm checks their values.
func givenSettings(c *cli.Context) (map[string]string, error) {
	settings := map[string]string{}
	for _, name := range []string{"preemptible", "require-label", "soft-user-max"} {
		if c.IsSet(name) {
			settings[settingKey(name)] = fmt.Sprint(c.Bool(name))
		}
	}
	for _, setting := range queueSettings {
		name := setting[0]
		if !c.IsSet(name) {
			continue
		}
		list, value := c.StringSlice(name), c.String(name)
		if list != nil {
			value = strings.Join(list, ",")
		}
		switch value = strings.TrimSpace(value); {
		case value == "":
			return nil, cmdline.Usagef("--%s is empty; give a value, or none to unset it", name)
		case value == "none":
			value = ""
		case list != nil:
			text, _ := json.Marshal(viewAll(strings.Split(value, ","), strings.TrimSpace)) // JSON is YAML too
			value = string(text)
		}
		settings[settingKey(name)] = value
	}
	return settings, nil
}

func editQueue(c *cli.Context, cluster *client.Client, action pb.QueueEdit_Action, fixed map[string]string) error {
	settings, err := givenSettings(c)
	if err != nil {
		return err
	}
	if maps.Copy(settings, fixed); action == pb.QueueEdit_ACTION_SET && len(settings) == 0 {
		return cmdline.Usagef("give a setting to change, such as --max 50%%; see `bobbin admin queue set --help`")
	}
	edit := &pb.QueueEdit{Action: action, Path: c.Args().First(), Settings: settings}
	if err := printChanges(pb.NewQueuesClient(cluster).Edit(c.Context, edit)); err != nil {
		return err
	}
	var names []string
	for _, list := range []string{"submit", "admin"} {
		if settings[list] != "" {
			names = append(names, conf.CommaList(c.StringSlice(list)...)...)
		}
	}
	noteUnknownNames(c, cluster, names)
	return nil
}

// noteUnknownNames points out likely slips in access lists. They aren't refused, since the users may be added later.
func noteUnknownNames(c *cli.Context, cluster *client.Client, names []string) {
	if len(names) == 0 {
		return
	}
	users, err := fetchUsers(c.Context, cluster)
	if err != nil {
		console.Notef("the names in the lists were not checked: %v", err)
		return
	}
	known := map[string]bool{"*": true, scheduler.Nobody: true}
	for _, user := range users {
		known[user.Name] = true
		for _, group := range user.Groups {
			known["@"+group] = true
		}
	}
	unknown := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return known[name] })
	if len(unknown) > 0 {
		console.Notef("no user or group matches %s yet; see `bobbin admin user list`", terminal.Line(strings.Join(unknown, ", ")))
	}
}

func printChanges(changes *pb.QueueChanges, err error) error {
	if err != nil {
		return err
	}
	if len(changes.Lines) == 0 {
		console.Notef("no change")
		return nil
	}
	_, err = fmt.Fprintln(console.Stdout, strings.Join(viewAll(changes.Lines, terminal.Line), "\n"))
	return err
}

func exportQueues(c *cli.Context, cluster *client.Client) error {
	file, err := pb.NewQueuesClient(cluster).Export(c.Context, &pb.Empty{})
	if err == nil {
		_, err = console.Stdout.Write(file.Yaml)
	}
	return err
}

// readQueueFile reads the command's argument.
func readQueueFile(c *cli.Context) ([]byte, error) {
	const most = yarnimport.MaxFile // XML is longer than YAML
	file := os.Stdin
	if path := c.Args().First(); path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, cmdline.WithStatus(cmdline.Refused, err)
		}
		defer func() { _ = file.Close() }()
	}
	text, err := io.ReadAll(io.LimitReader(file, int64(most)+1))
	if len(text) > int(most) {
		err = fmt.Errorf("%s is larger than %v, the limit", c.Args().First(), most)
	}
	return text, cmdline.WithStatus(cmdline.Refused, err)
}

func applyQueues(c *cli.Context) error {
	text, err := readQueueFile(c)
	if err != nil {
		return err
	}
	config, err := queues.Parse(text)
	if err != nil {
		return cmdline.Usagef("%s: %w", c.Args().First(), err)
	}
	return sendQueueFile(c, text, config)
}

func sendQueueFile(c *cli.Context, text []byte, config scheduler.Config) error {
	return withClient(func(c *cli.Context, cluster *client.Client) error {
		err := printChanges(pb.NewQueuesClient(cluster).Apply(c.Context, &pb.QueueFile{Yaml: text, DryRun: c.Bool("dry-run")}))
		if err == nil {
			noteUnknownNames(c, cluster, queues.Names(config))
		}
		if c.Bool("dry-run") {
			return done(err, "this was a dry run; the queues are as they were")
		}
		return err
	})(c)
}

func importQueues(c *cli.Context) error {
	text, err := readQueueFile(c)
	if err != nil {
		return err
	}
	dirs := []string{filepath.Dir(c.Args().First())}
	if dir := os.Getenv("HADOOP_CONF_DIR"); dir != "" {
		dirs = append(dirs, dir)
	}
	imported, unusable := yarnimport.Read(bytes.NewReader(text), dirs...)
	if imported == nil {
		return cmdline.Usagef("%s: %w", c.Args().First(), unusable)
	}
	for _, note := range imported.Notes {
		console.Notef("%s", terminal.Line(note))
	}
	if text, err = queues.Format(imported.Config); err == nil && c.Bool("print") {
		_, err = console.Stdout.Write(text)
	}
	switch {
	case err != nil:
		return err
	case unusable != nil:
		return cmdline.Usagef("%s: %w\nmend the file, or the YAML that --print gives", c.Args().First(), unusable)
	case c.Bool("print"):
		return nil
	}
	return sendQueueFile(c, text, imported.Config)
}
