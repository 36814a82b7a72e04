package translate

import (
	"cmp"
	"crypto/rand"
	"maps"
	"weak"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/datasource"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/proto/spark"
)

// Command carries out a command of the request, and returns its response.
func (r *Request) Command(m *spark.Command) (response *spark.ExecutePlanResponse, err error) {
	defer catch(&err)
	if m.GetSql() == nil && m.GetRemoveCheckpoint() == nil && m.GetMllib() == nil {
		r.checkSettings()
	}
	response = &spark.ExecutePlanResponse{}
	switch kind := m.GetKind().(type) {
	case *spark.Command_Sql:
		response.SqlResult = &spark.OfRelation{Relation: r.runSQL(kind.Sql)}
	case *spark.Command_Write:
		rows := r.relation(kind.Write.Input)
		response.Observed = must(r.Observed())
		r.write(kind.Write, rows)
	case *spark.Command_CreateView:
		v := kind.CreateView
		r.execute(sql.CreateView{Name: viewName(v.Name), Rows: r.relation(v.Input), Temporary: true, Global: v.Global, Replace: v.Replace})
	case *spark.Command_RegisterFunction:
		r.registerFunction(kind.RegisterFunction)
	case *spark.Command_Checkpoint:
		response.Checkpointed = &spark.Checkpointed{Id: &spark.Text{Value: r.checkpoint(kind.Checkpoint)}}
		response.Observed = must(r.Observed())
	case *spark.Command_RemoveCheckpoint:
		r.session.mu.Lock()
		defer r.session.mu.Unlock()
		delete(r.session.checkpoints, kind.RemoveCheckpoint.Id.GetValue())
	case *spark.Command_Mllib: // clean_cache, which a client sends as it ends. It has made no models.
		response.MlResult = &spark.MLResult{Value: &spark.Literal{Kind: &spark.Literal_Integer{}}}
	default:
		panic(unsupported("command", m))
	}
	return response, nil
}

func viewName(text string) sql.Name {
	name, err := sql.ParseName(text)
	require(err == nil, "%q is no name for a view; use letters, digits and _, or put it in `backquotes`", text)
	if len(name) == 2 { // Spark ignores the database.
		return name[1:]
	}
	return name
}

var modes = map[spark.Write_Mode]format.Mode{
	spark.Write_NO_MODE: format.ErrorIfExists, spark.Write_ERROR_IF_EXISTS: format.ErrorIfExists,
	spark.Write_APPEND: format.Append, spark.Write_OVERWRITE: format.Overwrite, spark.Write_IGNORE: format.Ignore,
}

func (r *Request) write(m *spark.Write, rows *ast.Relation) {
	refuseIf(m.BucketBy != nil || len(m.SortBy) > 0 || len(m.ClusterBy) > 0, "writing with bucketBy, sortBy or clusterBy")
	switch m.Table.GetMethod() {
	case spark.SaveTable_SAVE_AS_TABLE:
		storage := sql.Storage{Format: cmp.Or(m.GetFormat(), "parquet"), Options: storageOptions(m.Options, m.Path), PartitionBy: m.PartitionBy}
		check(r.session.SaveAsTable(r.ctx, r.jobName("saveAsTable"), sql.CreateTable{Name: parseName(m.Table.Name), Storage: storage, Rows: rows}, modes[m.Mode]))
	case spark.SaveTable_INSERT_INTO:
		require(len(m.PartitionBy) == 0, "insertInto takes no partitionBy; the table says how it is partitioned")
		refuseIf(len(m.Options) > 0, "insertInto with options")
		must(r.session.Execute(r.ctx, r.jobName("insertInto"), sql.Insert{Table: parseName(m.Table.Name), Rows: rows, Overwrite: m.Mode == spark.Write_OVERWRITE}))
	default:
		files := datasource.Files{Format: m.GetFormat(), Options: m.Options, PartitionBy: m.PartitionBy}
		if m.Path != nil {
			files.Paths = []string{*m.Path}
		}
		check(r.session.Write(r.ctx, r.jobName("save"), rows, files, modes[m.Mode]))
	}
}

// checkpoint computes the rows now, even if it is asked to wait for their first use.
func (r *Request) checkpoint(m *spark.Checkpoint) (id string) {
	q := r.analyze("checkpoint", r.relation(m.Input))
	op := must(q.Checkpoint(r.ctx))
	op.Inside, id = q.Nulls().Inside, rand.Text()
	r.session.mu.Lock()
	defer r.session.mu.Unlock()
	r.session.checkpoints[id] = ast.New(op)
	return id
}

// cacheNode returns the tree by which a frame is cached. That of a table or a view is the catalog's own.
func (r *Request) cacheNode(m *spark.Relation) *ast.Relation {
	tree := r.relation(m)
	if _, inCatalog := tree.Op.(ast.As); inCatalog && m.GetRead().GetTable() != nil {
		return must(r.session.CacheNode(r.ctx, parseName(m.GetRead().Table.Name)))
	} else if m.GetAlias() != nil {
		return r.cacheNode(m.GetAlias().Input)
	}
	return tree
}

var defaultLevel = &spark.StorageLevel{Disk: true, Memory: true, Deserialized: true, Replication: 1}

func (r *Request) cache(name string, tree *ast.Relation, level *spark.StorageLevel) {
	s := r.session
	if level = cmp.Or(level, defaultLevel); s.IsCached(tree) || !level.Disk && !level.Memory {
		return
	}
	r.analyze("", tree)
	check(s.Cache(name, tree, level.Disk))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.levels[weak.Make(tree)] = level
	maps.DeleteFunc(s.levels, func(tree weak.Pointer[ast.Relation], _ *spark.StorageLevel) bool { return tree.Value() == nil })
}

// Persist caches a frame.
func (r *Request) Persist(m *spark.Persist) (err error) {
	defer catch(&err)
	r.checkSettings()
	r.cache(r.jobName("cache"), r.cacheNode(m.Relation), m.Level)
	return nil
}

// Unpersist frees a frame's cache, if it has one.
func (r *Request) Unpersist(m *spark.Relation) (err error) {
	defer catch(&err)
	r.session.Uncache(r.cacheNode(m))
	return nil
}

// StorageLevel returns the one that a frame was cached with.
func (r *Request) StorageLevel(m *spark.Relation) (_ *spark.StorageLevel, err error) {
	defer catch(&err)
	tree := r.cacheNode(m)
	if !r.session.IsCached(tree) {
		return &spark.StorageLevel{Replication: 1}, nil
	}
	return cmp.Or(get(r.session, r.session.levels, weak.Make(tree)), defaultLevel), nil
}
