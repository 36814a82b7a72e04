package native

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/csv"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/show"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// printRows writes a query's rows as they come. What a failed query has printed is left unfinished, so it can't pass for a result.
func printRows(ctx context.Context, query *session.Query, format string, out io.Writer) error {
	switch format {
	case "csv":
		return printCSV(ctx, query, out)
	case "json":
		return printJSON(ctx, query, out)
	}
	return printTable(ctx, query, out)
}

func printCSV(ctx context.Context, query *session.Query, out io.Writer) error {
	encoder, err := csv.Encoding{Header: true, Zone: query.Settings[settings.TimeZone.Name]}.NewEncoder(out, query.Schema)
	if err != nil {
		return err
	}
	if err := query.Stream(ctx, encoder.Write); err != nil {
		return err
	}
	return encoder.Close()
}

// printJSON writes an array, as every command does, with an object on each line.
func printJSON(ctx context.Context, query *session.Query, out io.Writer) error {
	names := query.Schema.Names()
	for i, name := range names {
		if slices.Index(names, name) != i {
			return fmt.Errorf("two columns are named %q, and a JSON object can have only one; rename one with AS", name)
		}
	}
	values := jsonvalue.Encoder{Zone: settings.TimeZone.Get(query.Settings)}
	var text []byte
	before := "[\n"
	err := query.Stream(ctx, func(b *vector.Batch) error {
		text = text[:0]
		for row := range b.Len {
			text, before = append(append(text, before...), '{'), ",\n"
			for i, column := range b.Columns {
				text = append(values.Append(append(jsonvalue.AppendString(text, []byte(names[i])), ':'), column, row), ',')
			}
			text[len(text)-1] = '}'
		}
		_, err := out.Write(text)
		return err
	})
	if err != nil {
		return err
	} else if before == "[\n" {
		_, err = io.WriteString(out, "[]\n")
	} else {
		_, err = io.WriteString(out, "\n]\n")
	}
	return err
}

// pageRows is how many rows are held back to find their columns' widths. A longer result is several tables.
const pageRows = 10_000

func printTable(ctx context.Context, query *session.Query, out io.Writer) error {
	style := show.Style{Zone: settings.TimeZone.Get(query.Settings)}
	page := style.Header(query.Schema)
	flush := func() error {
		_, err := io.WriteString(out, style.Text(page, len(page)))
		page = page[:1]
		return err
	}
	err := query.Stream(ctx, func(b *vector.Batch) (err error) {
		if len(page) > pageRows && b.Len > 0 {
			err = flush()
		}
		page = style.Append(page, b)
		return err
	})
	if err != nil {
		return err
	}
	return flush()
}
