package cmdline

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/internal/conf"
)

// line is a command line sorted into its parts. The library takes flags only between a command and its first
// argument, so `app logs ID -f` and `--profile F app list` have to be put in that order first.
type line struct {
	command *cli.Command
	path    []string
	flags   []typedFlag
	args    []string
	// awaiting is the last flag, if its value is missing.
	awaiting string
	// verbatim is set once all that follows is arguments.
	verbatim bool
}

type typedFlag struct {
	name  string
	words []string
}

// passesArgs reports whether all after the command's first argument belongs to the user's program.
func passesArgs(command *cli.Command) bool { return strings.HasSuffix(command.ArgsUsage, "[ARG]...") }

func split(root *cli.Command, words []string) (line, error) {
	l := line{command: root}
	for _, word := range words {
		switch {
		case l.awaiting != "":
			last := &l.flags[len(l.flags)-1]
			last.words, l.awaiting = append(last.words, word), ""
		case l.verbatim:
			l.args = append(l.args, word)
		case word == "--":
			l.verbatim = true
		case l.isFlag(word):
			l.addFlag(word)
		case len(l.command.Subcommands) == 0:
			l.args, l.verbatim = append(l.args, word), passesArgs(l.command)
		case word == "help":
			l.addFlag("--help")
		default:
			if err := l.descend(word); err != nil {
				return l, err
			}
		}
	}
	return l, nil
}

// isFlag is false for several lines that only begin as a flag does, such as SQL with a comment at its top.
func (l *line) isFlag(word string) bool {
	name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
	return len(word) > 1 && word[0] == '-' && (!strings.Contains(word, "\n") || findFlag(l.command, name) != nil)
}

func (l *line) addFlag(word string) {
	name, _, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
	l.flags = append(l.flags, typedFlag{name, []string{word}})
	if flag := findFlag(l.command, name); flag != nil && flag.TakesValue() && !hasValue {
		l.awaiting = name
	}
}

func (l *line) descend(word string) error {
	next := l.command.Command(word)
	if next == nil {
		return l.mistake("%q is not a command of `%s`%s", word, l.name(), suggestCommand(word, l.command))
	}
	l.command, l.path = next, append(l.path, next.Name)
	return nil
}

// findFlag looks in command and beneath it, since a flag may be typed before the command that takes it.
func findFlag(command *cli.Command, name string) cli.DocGenerationFlag {
	for _, flag := range command.Flags {
		if described, ok := flag.(cli.DocGenerationFlag); ok && slices.Contains(flag.Names(), name) {
			return described
		}
	}
	for _, sub := range command.Subcommands {
		if flag := findFlag(sub, name); flag != nil {
			return flag
		}
	}
	return nil
}

func (l *line) has(names ...string) bool {
	return slices.ContainsFunc(l.flags, func(f typedFlag) bool { return slices.Contains(names, f.name) })
}

// value returns what was typed for a flag, as --flag VALUE or --flag=VALUE.
func (l *line) value(name string) (value string) {
	for _, flag := range l.flags {
		if flag.name == name {
			_, value, _ = strings.Cut(strings.Join(flag.words, "="), "=")
		}
	}
	return value
}

func (l *line) name() string { return strings.Join(append([]string{"bobbin"}, l.path...), " ") }

func (l *line) mistake(format string, args ...any) error {
	return Usagef("%s; see `%s --help`", fmt.Sprintf(format, args...), l.name())
}

// check finds the mistakes for which the library has no message, or answers with a whole page of help.
func (l *line) check() error {
	for _, flag := range l.flags {
		if findFlag(l.command, flag.name) == nil {
			return l.mistake("unknown flag --%s%s", flag.name, suggest(flag.name, "--", flagNames(l.command)))
		}
		// A task's variables are bytes, as its arguments are. All else is text to the cluster.
		if i := slices.IndexFunc(flag.words, func(word string) bool { return !utf8.ValidString(word) }); i >= 0 && flag.name != "env" {
			return l.mistake("--%s: %q is not UTF-8", flag.name, flag.words[i])
		}
	}
	if l.awaiting != "" {
		return l.mistake("--%s needs a value", l.awaiting)
	}
	if len(l.command.Subcommands) > 0 {
		return l.mistake("`%s` needs a command: %s", l.name(), strings.Join(commandNames(l.command), ", "))
	}
	for _, flag := range l.command.Flags {
		if required, ok := flag.(cli.RequiredFlag); ok && required.IsRequired() && !l.has(flag.Names()...) {
			return l.mistake("--%s is required", flag.Names()[0])
		}
	}
	return l.checkArgs()
}

// checkArgs holds the arguments to ArgsUsage, where [X] may be left out and X... may be repeated.
func (l *line) checkArgs() error {
	wanted := strings.Fields(strings.TrimPrefix(l.command.ArgsUsage, "-- "))
	if n := len(l.args); n < len(wanted) && wanted[n][0] != '[' {
		return l.mistake("%s is missing", strings.TrimSuffix(wanted[n], "..."))
	}
	if len(l.args) > len(wanted) && !strings.HasSuffix(l.command.ArgsUsage, "...") {
		return l.mistake("unexpected argument %q", l.args[len(wanted)])
	}
	return nil
}

// ordered returns the words as the library wants them, for an app whose only command is l's.
func (l *line) ordered() []string {
	words := []string{"bobbin", l.command.Name}
	for _, flag := range l.flags {
		words = append(words, flag.words...)
	}
	return append(append(words, "--"), l.args...)
}

func commandNames(command *cli.Command) (names []string) {
	for _, sub := range command.VisibleCommands() {
		names = append(names, sub.Name)
	}
	return names
}

func flagNames(command *cli.Command) (names []string) {
	for _, flag := range command.VisibleFlags() {
		names = append(names, flag.Names()[0])
	}
	return names
}

// suggestCommand also looks one level down, and knows longer forms such as application and nodes.
func suggestCommand(typed string, parent *cli.Command) string {
	var meant []string
	for _, command := range parent.VisibleCommands() {
		if strings.HasPrefix(typed, command.Name) {
			meant = append(meant, command.Name)
		}
		for _, name := range commandNames(command) {
			if typed == name || typed == name+"s" || typed+"s" == name {
				meant = append(meant, command.Name+" "+name)
			}
		}
	}
	if len(meant) == 0 {
		return suggest(typed, "", commandNames(parent))
	}
	return fmt.Sprintf(" (did you mean %s?)", strings.Join(meant, " or "))
}

func suggest(typed, prefix string, known []string) string {
	if nearest := conf.Nearest(typed, known); nearest != "" {
		return fmt.Sprintf(" (did you mean %s%s?)", prefix, nearest)
	}
	return ""
}
