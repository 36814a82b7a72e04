package handover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/internal/rpc"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/proto/spark"
)

const globalDatabase = "global_temp"

type liveSession struct {
	header
	*session.Session
}

// replay gives Spark the application's tables, as own sees them, and then its sessions.
func replay(ctx context.Context, target Spark, own *session.Session, j journal, live []liveSession) error {
	to := spark.NewSparkConnectServiceClient(target)
	statements, err := catalogStatements(own, target.Folder())
	if err != nil {
		return err
	}
	// A session of its own has no view that hides a table, and no setting that changes how text is read.
	builder := header{id: uuid.NewString(), user: &spark.User{Id: "bobbin"}}
	for _, text := range statements {
		if err := builder.sql(ctx, to, text); err != nil {
			return fmt.Errorf("Spark can't take over a table: %s", firstLine(err))
		}
	}
	// A step may fail and not matter, such as a view of files that were there only for a while, or a setting that Spark was
	// started with. What does matter is checked afterwards.
	for _, s := range j.steps {
		if s.replay == nil {
			continue
		}
		if err := s.replay(ctx, to); ctx.Err() != nil || status.Code(err) == codes.Unavailable {
			return fmt.Errorf("Spark has stopped: %s", firstLine(err))
		}
	}
	for _, l := range live {
		if err := l.sql(ctx, to, "USE "+quoted(l.Database())); err != nil && slices.Contains(l.Databases(), l.Database()) {
			return fmt.Errorf("Spark can't use the database %q: %s", l.Database(), firstLine(err))
		}
		for _, e := range l.Entries() {
			if e.Files != nil {
				continue
			}
			name := quoted(slices.DeleteFunc([]string{e.Database, e.Name}, func(part string) bool { return part == "" })...)
			if err := l.sql(ctx, to, "SHOW COLUMNS IN "+name); err != nil {
				return fmt.Errorf("Spark can't make the view %s again: %s", name, firstLine(err))
			}
		}
	}
	return nil
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(status.Convert(err).Message(), "\n")
	return line
}

func (h header) execute(ctx context.Context, to service, plan *spark.Plan) error {
	responses, err := to.ExecutePlan(ctx, &spark.ExecutePlanRequest{SessionId: h.id, User: h.user, ClientType: h.clientType, Plan: plan})
	if err != nil {
		return err
	}
	return rpc.Each(responses.Recv, func(*spark.ExecutePlanResponse) error { return nil })
}

func (h header) sql(ctx context.Context, to service, text string) error {
	input := &spark.Relation{Kind: &spark.Relation_Sql{Sql: &spark.SQL{Text: text}}}
	return h.execute(ctx, to, &spark.Plan{Command: &spark.Command{Kind: &spark.Command_Sql{Sql: &spark.SQLCommand{Input: input}}}})
}

// catalogStatements returns the SQL that makes a session's databases and tables, over the files that they have.
//
// Spark refuses to make a managed table where there are files, and a table with a LOCATION would keep them when it is
// dropped. So a managed one is made while its database is in an empty folder, and is then pointed at its own.
func catalogStatements(s *session.Session, empty string) (statements []string, _ error) {
	add := func(format string, args ...any) { statements = append(statements, fmt.Sprintf(format, args...)) }
	entries := s.Entries()
	for _, database := range s.Databases() {
		home, err := storage.Resolve(s.DatabaseFolder(database))
		if err != nil {
			return nil, err
		}
		if database != "default" {
			add("CREATE DATABASE %s LOCATION %s", quoted(database), literal(home))
		}
		tables := slices.DeleteFunc(slices.Clone(entries), func(e session.Entry) bool { return e.Files == nil || e.Database != database })
		if len(tables) == 0 {
			continue
		}
		add("ALTER DATABASE %s SET LOCATION %s", quoted(database), literal("file:"+storage.Join(empty, database)))
		for _, table := range tables {
			locations, err := table.Files.Locations()
			if err != nil {
				return nil, err
			}
			name, location := quoted(database, table.Name), literal(locations[0])
			if table.Kind == session.Managed {
				add("CREATE TABLE %s %s", name, definition(table))
				add("ALTER TABLE %s SET LOCATION %s", name, location)
			} else {
				add("CREATE TABLE %s %s LOCATION %s", name, definition(table), location)
			}
			if len(table.PartitionBy) > 0 {
				add("MSCK REPAIR TABLE %s", name)
			}
		}
		add("ALTER DATABASE %s SET LOCATION %s", quoted(database), literal(home))
	}
	return statements, nil
}

func definition(table session.Entry) string {
	var columns, options []string
	for _, column := range table.Files.Schema {
		columns = append(columns, quoted(column.Name)+" "+typeText(column.Type))
	}
	text := fmt.Sprintf("(%s) USING %s", strings.Join(columns, ", "), quoted(cmp.Or(table.Files.Format, "parquet")))
	for _, key := range slices.Sorted(maps.Keys(table.Files.Options)) {
		if !strings.EqualFold(key, "path") {
			options = append(options, literal(key)+" "+literal(table.Files.Options[key]))
		}
	}
	if options != nil {
		text += " OPTIONS (" + strings.Join(options, ", ") + ")"
	}
	if len(table.PartitionBy) > 0 {
		text += " PARTITIONED BY (" + strings.Join(quotedEach(table.PartitionBy), ", ") + ")"
	}
	return text
}

// typeText differs from a type's name in that it quotes the names of fields.
func typeText(t vector.Type) string {
	var parts []string
	switch t.Kind {
	case vector.KindList:
		return "array<" + typeText(*t.Elem) + ">"
	case vector.KindMap:
		return "map<" + typeText(t.Fields()[0].Type) + "," + typeText(t.Fields()[1].Type) + ">"
	case vector.KindStruct:
		for _, field := range t.Fields() {
			parts = append(parts, quoted(field.Name)+":"+typeText(field.Type))
		}
		return "struct<" + strings.Join(parts, ",") + ">"
	}
	return t.String()
}

func quotedEach(names []string) (all []string) {
	for _, name := range names {
		all = append(all, "`"+strings.ReplaceAll(name, "`", "``")+"`")
	}
	return all
}

func quoted(name ...string) string { return strings.Join(quotedEach(name), ".") }

func literal(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
}
