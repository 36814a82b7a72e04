package main

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/urfave/cli/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin/bobbin/appmaster/native"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	terminal "github.com/bobbin/bobbin/internal/console"
)

func init() {
	output := cmdline.ChoiceFlag("output", "table", "print results as `table|csv|json`")
	output.Aliases = []string{"o"}
	register("", &cli.Command{
		Name: "sql", Category: forJobs, Usage: "Run Spark's SQL, with no Python or Java", ArgsUsage: "[QUERY]", Action: chooseSQL,
		Description: `The statements are QUERY, those in FILE, or standard input. Semicolons separate them, and the first
that fails ends the run. With no query, on a terminal, it is a shell, where Ctrl-C cancels one
statement. Rows are printed as they come, and all of them. csv has a header line, and json is an
array of objects for each result.

--table reads a file, a folder or a glob by its extension, as a Go job would with a header and
inferred types: csv, tsv, json, jsonl, ndjson, parquet, txt or log, compressed or not. --option
changes how, as in SkipLines=2, Encoding=windows-1252, Header=false or Format=csv. An error in a
file names the option that it needs. With several tables, say which: --option orders.SkipTotals.

  bobbin sql --table orders=examples/revenue/orders.csv \
    "SELECT customer_id, sum(amount) FROM orders WHERE status = 'paid' GROUP BY 1"
  bobbin sql --output csv -f report.sql > report.csv`,
		Flags: append([]cli.Flag{
			cmdline.ListFlag("table", "make a temporary view of some files: `NAME=PATH`"),
			cmdline.ListFlag("option", "read a table with one of a Go job's options: `[TABLE.]NAME[=VALUE]`"), output,
			&cli.StringFlag{Name: "file", Aliases: []string{"f"}, Usage: "read the statements from `FILE`; - is standard input"},
		}, driverFlags()...),
	})
}

// scriptName matches a single word that ends in .sql.
var scriptName = regexp.MustCompile(`(?i)^\S+\.sql$`)

func chooseSQL(c *cli.Context) error {
	tables, err := native.ParseTables(c.StringSlice("table"))
	if err != nil {
		return cmdline.Usagef("--table: %w", err)
	}
	for _, entry := range c.StringSlice("option") {
		if err := native.SetOption(tables, entry); err != nil {
			return cmdline.Usagef("--option %s: %w", entry, err)
		}
	}
	console.Reword = native.WithOptionFlags
	query := native.SQL{Tables: tables, Format: c.String("output")}
	var text []byte
	switch file := c.String("file"); {
	case c.Args().Present() && c.IsSet("file"):
		return cmdline.Usagef("give a query or --file, and not both")
	case scriptName.MatchString(c.Args().First()):
		return cmdline.Usagef("%s is no query; to run the statements in that file, put -f before it", c.Args().First())
	case c.Args().Present():
		text = []byte(c.Args().First())
	case c.IsSet("file") && file != "-":
		text, err = os.ReadFile(file)
	case c.IsSet("file") || !terminal.IsTerminal(os.Stdin):
		text, err = io.ReadAll(os.Stdin)
	default:
		// Ctrl-C is the shell's own, which catches it while a statement runs.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGINT)
		return interruptibleBy(func(c *cli.Context) error { return runSQL(c, query, true) }, syscall.SIGTERM, syscall.SIGHUP)(c)
	}
	if err == nil {
		query.Text, err = decodeStatements(text)
	}
	if err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	} else if query.Empty() {
		return cmdline.Usagef("there is no statement to run; give a query, or -f FILE")
	}
	return interruptible(func(c *cli.Context) error { return runSQL(c, query, false) })(c)
}

// decodeStatements refuses what isn't Unicode, since a string in another encoding would match no row.
func decodeStatements(data []byte) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if line := slices.IndexFunc(strings.Split(text, "\n"), func(line string) bool { return !utf8.ValidString(line) }); line >= 0 {
		return "", fmt.Errorf("line %d of the statements is not UTF-8; save them as that", line+1)
	}
	return text, err
}

func runSQL(c *cli.Context, query native.SQL, shell bool) error {
	values, err := readSettings(c)
	if err != nil {
		return err
	}
	return launcher(c).SQL(c.Context, query, shell, values)
}
