package native

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/internal/conf"
)

// option is one of package frame's, as --option takes it.
type option struct {
	value string // what stands for its value in a message; a switch has none
	parse func(value string) ([]frame.FileOption, error)
}

// formatOption stands in for the files' extension.
const formatOption = "Format"

var options = map[string]option{
	"Header": toggle(frame.Header), "InferSchema": toggle(frame.InferSchema), "MergeSchema": toggle(frame.MergeSchema),
	"DecimalComma": toggle(frame.DecimalComma), "Lenient": toggle(frame.Lenient), "MultiLine": toggle(frame.MultiLine),
	"SkipTotals": toggle(frame.SkipTotals), "KeepTotals": toggle(frame.KeepTotals),
	"SkipEmptyRows": toggle(frame.SkipEmptyRows), "KeepEmptyRows": toggle(frame.KeepEmptyRows),
	"SkipRepeatedHeaders": toggle(frame.SkipRepeatedHeaders), "KeepRepeatedHeaders": toggle(frame.KeepRepeatedHeaders),
	"AllFiles": toggle(frame.AllFiles), "SkipSubfolders": toggle(frame.SkipSubfolders),
	"WholeText": toggle(frame.WholeText), "IgnoreChecksums": toggle(frame.IgnoreChecksums),

	"SkipLines": valued("N", parseCount, frame.SkipLines), "MaxRecordBytes": valued("N", parseCount, frame.MaxRecordBytes),
	"Delimiter": valued("CHARACTER", parseCharacter, frame.Delimiter), "Escape": valued("CHARACTER", parseCharacter, frame.Escape),
	"Schema": valued("'NAME TYPE, ...'", parseText, frame.Schema), "Encoding": valued("NAME", parseText, frame.Encoding),
	"NullValue": valued("TEXT", parseText, frame.NullValue),

	formatOption: {"FORMAT", func(value string) ([]frame.FileOption, error) {
		if readers[strings.ToLower(value)] == nil {
			return nil, fmt.Errorf("%q is not one of %s", value, formats)
		}
		return nil, nil
	}},
}

func toggle(o frame.FileOption) option {
	return option{parse: func(value string) ([]frame.FileOption, error) {
		if on, err := strconv.ParseBool(value); err != nil {
			return nil, fmt.Errorf("%q is not true or false", value)
		} else if !on {
			return nil, nil
		}
		return []frame.FileOption{o}, nil
	}}
}

func valued[T any](placeholder string, parse func(string) (T, error), build func(T) frame.FileOption) option {
	return option{placeholder, func(text string) ([]frame.FileOption, error) {
		value, err := parse(text)
		return []frame.FileOption{build(value)}, err
	}}
}

func parseText(text string) (string, error) { return text, nil }

func parseCount(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%q is not a count", text)
	}
	return int(n), nil
}

func parseCharacter(text string) (rune, error) {
	if text == `\t` {
		return '\t', nil
	} else if utf8.RuneCountInString(text) != 1 {
		return 0, fmt.Errorf(`%q is not one character, or \t for a tab`, text)
	}
	c, _ := utf8.DecodeRuneInString(text)
	return c, nil
}

// SetOption gives one of the tables a value of --option, which reads [TABLE.]NAME[=VALUE].
func SetOption(tables []Table, entry string) error {
	key, value, hasValue := strings.Cut(entry, "=")
	dot := strings.LastIndexByte(key, '.')
	table, typed := 0, key[dot+1:]
	switch {
	case len(tables) == 0:
		return errors.New("it says how to read a --table, and there is none")
	case dot >= 0:
		if table = indexOfTable(tables, key[:dot]); table < 0 {
			return fmt.Errorf("no --table is named %q", key[:dot])
		}
	case len(tables) > 1:
		return fmt.Errorf("there are several tables, so say which, as in %s.%s", tables[0].Name, entry)
	}
	names := slices.Sorted(maps.Keys(options))
	name := conf.Nearest(typed, names)
	switch {
	case name == "":
		return fmt.Errorf("there is no such option; they are %s", strings.Join(names, ", "))
	case !strings.EqualFold(name, typed):
		return fmt.Errorf("there is no such option (did you mean %s?)", name)
	case !hasValue && options[name].value != "":
		return fmt.Errorf("it needs a value, as in %s=%s", key, options[name].value)
	case !hasValue:
		value = "true"
	}
	tables[table].Options[name] = value
	_, err := options[name].parse(value)
	return err
}

// parseOptions gives a table's Options to package frame.
func parseOptions(values map[string]string) (all []frame.FileOption, _ error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		known, ok := options[name]
		if !ok {
			return nil, fmt.Errorf("this node's bobbin knows no option %s; upgrade the node", name)
		}
		parsed, err := known.parse(values[name])
		if err != nil {
			return nil, err
		}
		all = append(all, parsed...)
	}
	return all, nil
}

// goOption matches an option as the readers' messages write it, with any character or text that it is given.
var goOption = regexp.MustCompile(`\bframe\.(\w+)(?:\(('[^']+'|"[^"]+")\))?`)

// WithOptionFlags rewrites the advice in a reader's message, which is for a Go job, as what to type for `bobbin sql`.
func WithOptionFlags(message string) string {
	return goOption.ReplaceAllStringFunc(message, func(written string) string {
		parts := goOption.FindStringSubmatch(written)
		known, ok := options[parts[1]]
		if !ok {
			return written
		}
		if given, err := strconv.Unquote(parts[2]); err == nil {
			known.value = "'" + given + "'"
		}
		return strings.TrimSuffix("--option "+parts[1]+"="+known.value, "=")
	})
}
