package main

import (
	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/display"
)

// outputFlag belongs to every command that calls printList or printOne.
func outputFlag() cli.Flag {
	flag := cmdline.ChoiceFlag("output", "table", "print as `table|json`")
	flag.Aliases = []string{"o"}
	return flag
}

// printList prints items as a JSON array, or as a table with a row for each.
func printList[T any](c *cli.Context, items []T, header []string, row func(T) []any) error {
	if c.String("output") == "json" {
		return display.JSON(console.Stdout, append([]T{}, items...))
	}
	rows := make([][]any, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	return display.Table(console.Stdout, header, rows)
}

// printOne prints item as a JSON object, or else its fields.
func printOne(c *cli.Context, item any, fields []display.Field) error {
	if c.String("output") == "json" {
		return display.JSON(console.Stdout, item)
	}
	return display.Fields(console.Stdout, fields)
}
