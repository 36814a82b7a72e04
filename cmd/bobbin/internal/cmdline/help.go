package cmdline

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"
)

func synopsis(name string, command *cli.Command) string {
	if len(command.Subcommands) > 0 {
		return name + " COMMAND"
	}
	if len(command.VisibleFlags()) > 0 {
		name += " [FLAG]..."
	}
	return strings.TrimSpace(name + " " + command.ArgsUsage)
}

// describe returns a flag as it is typed, and what it does. The library writes the two with a tab between.
func describe(flag cli.Flag) (typed, meaning string) {
	typed, meaning, _ = strings.Cut(flag.String(), "\t")
	if once, _, repeats := strings.Cut(typed, " [ "); repeats {
		typed, meaning = once, meaning+"; may be repeated"
	}
	return typed, strings.NewReplacer(" (default: false)", "", " (default: 0)", "").Replace(meaning)
}

func help(name string, command *cli.Command) string {
	var page strings.Builder
	columns := tabwriter.NewWriter(&page, 0, 0, 3, ' ', 0)
	lines := []string{"Usage: " + synopsis(name, command), "", command.Usage + "."}
	if command.Description != "" {
		lines = append(lines, "", command.Description)
	}
	heading := ""
	add := func(under, left, right string) {
		if under != heading {
			lines, heading = append(lines, "", under+":"), under
		}
		lines = append(lines, "  "+left+"\t"+right)
	}
	for _, sub := range command.VisibleCommands() {
		add(cmp.Or(sub.Category, "Commands"), sub.Name, sub.Usage)
	}
	for _, flag := range command.VisibleFlags() {
		typed, meaning := describe(flag)
		add("Flags", typed, meaning)
	}
	_, _ = fmt.Fprintln(columns, strings.Join(lines, "\n")) // A strings.Builder takes every write.
	_ = columns.Flush()
	return page.String()
}

// Reference returns every command's help as one Markdown page.
func Reference(root *cli.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, "# Commands\n\n%s\n", markdown(root.Description))
	for _, command := range root.VisibleCommands() {
		reference(&page, "##", "bobbin "+command.Name, command)
	}
	return page.String()
}

func reference(page *strings.Builder, level, name string, command *cli.Command) {
	fmt.Fprintf(page, "\n%s %s\n\n%s.\n\n```\n%s\n```\n", level, name, command.Usage, synopsis(name, command))
	if command.Description != "" {
		fmt.Fprintf(page, "\n%s\n", markdown(command.Description))
	}
	cell := strings.NewReplacer("|", `\|`)
	for i, flag := range command.VisibleFlags() {
		if i == 0 {
			page.WriteString("\n| flag | meaning |\n|---|---|\n")
		}
		typed, meaning := describe(flag)
		fmt.Fprintf(page, "| `%s` | %s |\n", cell.Replace(typed), cell.Replace(meaning))
	}
	for _, sub := range command.VisibleCommands() {
		reference(page, level+"#", name+" "+sub.Name, sub)
	}
}

// markdown deepens a description's indented examples into code blocks.
func markdown(description string) string { return strings.ReplaceAll(description, "\n  ", "\n    ") }
