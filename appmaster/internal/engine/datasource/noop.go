package datasource

import (
	"context"
	"encoding/gob"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/task"
)

func init() { gob.Register(noop(false)) }

// noop is the sink that drops its rows, by which people time a query. Gob can't send a struct with no fields.
type noop bool

func (n noop) Begin(context.Context, source.Cluster, vector.Schema) (source.Write, error) {
	return n, nil
}
func (noop) Open(context.Context, *task.Env) (source.Writer, error) { return noopWriter{}, nil }
func (noop) Commit(context.Context, [][]byte) error                 { return nil }
func (noop) Abort(context.Context) error                            { return nil }

type noopWriter struct{}

func (noopWriter) Write(*vector.Batch) error { return nil }
func (noopWriter) Close() ([]byte, error)    { return nil, nil }
func (noopWriter) Abort()                    {}
