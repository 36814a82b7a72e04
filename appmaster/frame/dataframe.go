package frame

import (
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"strings"
	"time"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

// DataFrame is a table that has not been computed yet.
type DataFrame struct {
	session *Session
	tree    *ast.Relation
}

func (s *Session) frame(op ast.Op, inputs ...*ast.Relation) *DataFrame {
	return &DataFrame{s, ast.At(callSite(), op, inputs...)}
}

// then makes a frame of df and any others.
func (df *DataFrame) then(op ast.Op, others ...*ast.Relation) *DataFrame {
	return df.session.frame(op, append([]*ast.Relation{df.tree}, others...)...)
}

// Tree is a query as it was written. What is in it belongs to the engine, and may change in any release.
type Tree = ast.Relation

// Tree returns the frame's query.
func (df *DataFrame) Tree() *Tree { return df.tree }

// FromTree is the reverse of [DataFrame.Tree], for other ways to write a query.
func (s *Session) FromTree(tree *Tree) *DataFrame { return &DataFrame{s, tree} }

func (df *DataFrame) zone() *time.Location { return settings.TimeZone.Get(df.session.Settings()) }

// treeOf reads a frame that is an argument.
func treeOf(df *DataFrame) *ast.Relation {
	if df == nil || df.tree == nil {
		return ast.At(callSite(), ast.Invalid{Err: errors.New("a frame is nil")})
	}
	return df.tree
}

var ownPrefix = reflect.TypeFor[Session]().PkgPath() + "."

// callSite names the function of this package that the job called, and where: "Filter at main.go:21".
func callSite() ast.Site {
	var callers [12]uintptr
	frames, called := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])]), ""
	for {
		frame, more := frames.Next()
		if !strings.HasPrefix(frame.Function, ownPrefix) || !more {
			called = strings.TrimSuffix(called, "[...]")
			return ast.Site(fmt.Sprintf("%s at %s:%d", called[strings.LastIndexByte(called, '.')+1:], path.Base(frame.File), frame.Line))
		}
		called = frame.Function
	}
}

// StorageLevel says where a cached frame is kept.
type StorageLevel int

const (
	// MemoryAndDisk moves to disk what doesn't fit in memory.
	MemoryAndDisk StorageLevel = iota
	// MemoryOnly computes again what doesn't fit in memory.
	MemoryOnly
)

// Cache is Persist(MemoryAndDisk).
func (df *DataFrame) Cache() *DataFrame { return df.Persist(MemoryAndDisk) }

// Persist has executors keep df's rows once an action has computed them, until Unpersist. It returns df.
func (df *DataFrame) Persist(level StorageLevel) *DataFrame {
	_ = df.session.state.Cache(string(callSite()), df.tree, level == MemoryAndDisk) // See Session.engine.
	return df
}

// Unpersist frees what Persist has kept. It returns df.
func (df *DataFrame) Unpersist() *DataFrame {
	df.session.state.Uncache(df.tree)
	return df
}

// Checkpoint computes df's rows now, and returns a frame that just reads them, in the same partitions and order. They
// are kept on the nodes' disks, as a shuffle's are, until nothing uses that frame. Rows that are lost with a node are
// computed again; if they then differ, as a random Go function's would, the query that reads them fails.
func (df *DataFrame) Checkpoint(ctx context.Context) (*DataFrame, error) {
	var op ast.Checkpoint
	err := df.act(callSite(), func(q *session.Query) (err error) {
		op, err = q.Checkpoint(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return df.session.frame(op), nil
}

// Unsupported is the error, or is wrapped by the error, of a query that Spark may run but this engine can't.
type Unsupported = ast.Unsupported

// TaskInfo tells a Go function where it runs.
type TaskInfo struct {
	Partition, Attempt int
	Executor, Node     string
	Settings           map[string]string
}

type taskKey struct{}

// Task returns the task in which a per-partition function was given ctx.
func Task(ctx context.Context) TaskInfo {
	env, ok := ctx.Value(taskKey{}).(*task.Env)
	if !ok {
		return TaskInfo{}
	}
	return TaskInfo{env.Index, env.Attempt, env.Executor, env.Node, env.Settings}
}
