package frame

import (
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/plan"
	"github.com/bobbin/bobbin/appmaster/task"
)

// DataFrame is a table that has not been computed yet.
type DataFrame struct {
	session *Session
	site    string
	// build runs for every use in every query, so the two sides of a self-join get columns of their own.
	build func(*analysis) (relation, error)

	cache      atomic.Pointer[plan.Cached]
	referenced atomic.Bool // by DataFrame.Col
}

func (s *Session) frame(build func(*analysis) (relation, error)) *DataFrame {
	return &DataFrame{session: s, site: callSite(), build: build}
}

// derive makes a frame from df's relation.
func (df *DataFrame) derive(change func(s *scope) (relation, error)) *DataFrame {
	return df.session.frame(func(a *analysis) (relation, error) {
		input, err := df.resolve(a)
		if err != nil {
			return input, err
		}
		return change(&scope{analysis: a, relation: input})
	})
}

// siteError is a mistake in a job, with the call that made it.
type siteError struct {
	site string
	err  error
}

func (e *siteError) Error() string { return e.site + ": " + e.err.Error() }
func (e *siteError) Unwrap() error { return e.err }

// at gives err a site, unless it has one.
func at(site string, err error) error {
	if _, placed := errors.AsType[*siteError](err); placed || err == nil {
		return err
	}
	return &siteError{site, err}
}

var ownPrefix = reflect.TypeFor[Session]().PkgPath() + "."

// callSite names the function of this package that the job called, and where: "Filter at main.go:21".
func callSite() string {
	var callers [12]uintptr
	frames, called := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])]), ""
	for {
		frame, more := frames.Next()
		if !strings.HasPrefix(frame.Function, ownPrefix) || !more {
			called = strings.TrimSuffix(called, "[...]")
			return fmt.Sprintf("%s at %s:%d", called[strings.LastIndexByte(called, '.')+1:], path.Base(frame.File), frame.Line)
		}
		called = frame.Function
	}
}

func (df *DataFrame) resolve(a *analysis) (relation, error) {
	if df == nil {
		return relation{}, errors.New("a frame is nil")
	}
	r, err := df.build(a)
	if err != nil {
		return r, at(df.site, err)
	}
	if cached := df.cache.Load(); cached != nil {
		op := *cached
		op.Columns = expr.Columns(r.columns()...)
		r = relation{node: plan.New(op, nil, r.node), fields: r.fields}
	}
	if df.referenced.Load() {
		r = r.withFields(func(f field) field {
			f.frames = append(slices.Clip(f.frames), df)
			return f
		})
	}
	return r, nil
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
	if df.cache.Load() == nil {
		df.cache.CompareAndSwap(nil, &plan.Cached{Dataset: df.session.engine.NewDataset(callSite()), Disk: level == MemoryAndDisk})
	}
	return df
}

// Unpersist frees what Persist has kept. It returns df.
func (df *DataFrame) Unpersist() *DataFrame {
	if cached := df.cache.Swap(nil); cached != nil {
		df.session.engine.Uncache(cached.Dataset)
	}
	return df
}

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
