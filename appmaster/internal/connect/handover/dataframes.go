package handover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/proto/spark"
)

// dataFrames keeps connect.Config.BindNames true on Spark, whose server looks a DataFrame's names and files up at each use.
//
// It knows each DataFrame of a table, of files or of SQL from the request for its schema, which a script makes at once. Just
// before a step changes what such a DataFrame would find, the DataFrame is pinned: it is saved as a hidden view, which later
// plans read in its place. Most scripts never need that.
type dataFrames struct {
	mu       sync.Mutex
	loose    map[dataFrameKey]dataFrame
	seen     map[dataFrameKey]bool
	sqlViews []string // which may read any name
	// pinned has what Spark is to read for a DataFrame, or nil if its files changed while there was no Spark to save it.
	pinned map[dataFrameKey]*spark.Relation
}

type dataFrameKey struct {
	session string
	id      int64
}

type dataFrame struct {
	header
	relation *spark.Relation
	text     string   // in lower case, that has the names it uses
	paths    []string // or else its files
}

// anyName stands for a change that may affect every name.
const anyName = "*"

func newDataFrames() *dataFrames {
	return &dataFrames{loose: map[dataFrameKey]dataFrame{}, seen: map[dataFrameKey]bool{}, pinned: map[dataFrameKey]*spark.Relation{}}
}

func (f *dataFrames) note(from caller, relation *spark.Relation) {
	read, query := relation.GetRead(), cmp.Or(relation.GetSql(), relation.GetWithRelations().GetRoot().GetSql())
	if read == nil && query == nil || read.GetStreaming() {
		return
	}
	made := dataFrame{header: headerOf(from), relation: relation, text: strings.ToLower(read.GetTable().GetName() + query.GetText())}
	if source := read.GetSource(); source != nil {
		made.paths = append(slices.Clone(source.Paths), source.Options["path"])
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if key := (dataFrameKey{made.id, relation.GetCommon().GetPlanId()}); !f.seen[key] {
		f.seen[key], f.loose[key] = true, made
	}
}

// pinsBefore returns the steps that must come before next. onSpark is whether they will be run at once.
func (f *dataFrames) pinsBefore(next *step, onSpark bool) (pins []step) {
	if next.rebinds == "" && next.writes == "" {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	name := strings.ToLower(next.rebinds)
	for key, made := range f.loose {
		uses := func(name string) bool { return strings.Contains(made.text, name) }
		written := slices.ContainsFunc(made.paths, func(path string) bool { return overlap(path, next.writes) })
		if written || name != "" && made.text != "" && (name == anyName || uses(name) || slices.ContainsFunc(f.sqlViews, uses)) {
			delete(f.loose, key)
			pins = append(pins, f.pin(key, made, written && !onSpark))
		}
	}
	if next.viewOfSQL && !slices.Contains(f.sqlViews, name) {
		f.sqlViews = append(f.sqlViews, name)
	}
	return pins
}

func overlap(read, written string) bool {
	if read == "" || written == "" {
		return false
	}
	a, _ := storage.Resolve(read[:strings.IndexAny(read+"*", "*?[{")]) // A path that only Spark knows overlaps any.
	b, _ := storage.Resolve(written)
	return strings.HasPrefix(a, b+"/") || strings.HasPrefix(b, a) || b == ""
}

// pin has a DataFrame read its view even if that can't be made, since an error is better than other rows.
func (f *dataFrames) pin(key dataFrameKey, made dataFrame, lost bool) step {
	return step{session: key.session, bytes: proto.Size(made.relation), replay: func(ctx context.Context, to service) (err error) {
		var instead *spark.Relation
		if !lost {
			view := fmt.Sprintf("frame_%d_of_%s", key.id, strings.ReplaceAll(key.session, "-", "_"))
			save := &spark.CreateView{Input: made.relation, Name: view, Global: true, Replace: true}
			err = made.execute(ctx, to, &spark.Plan{Command: &spark.Command{Kind: &spark.Command_CreateView{CreateView: save}}})
			instead = &spark.Relation{Kind: &spark.Relation_Read{Read: &spark.Read{Table: &spark.NamedTable{Name: quoted(globalDatabase, view)}}}}
			if name, _ := sql.ParseName(made.relation.GetRead().GetTable().GetName()); len(name) > 0 { // Its columns may go by that.
				instead = &spark.Relation{Kind: &spark.Relation_Alias{Alias: &spark.SubqueryAlias{Input: instead, Alias: name[len(name)-1]}}}
			}
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.pinned[key] = instead
		return err
	}}
}

// unpin forgets the views of a Spark that didn't take over.
func (f *dataFrames) unpin() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.pinned)
}

var errLostFrame = errors.New("this DataFrame was read before its files were written to, and before the handover to Apache Spark, " +
	"which would read the new ones; read it again, or use --engine spark")

// substitute returns a request with the pinned DataFrames in it replaced.
func (f *dataFrames) substitute(request caller) (caller, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.pinned) == 0 {
		return request, nil
	}
	request = proto.CloneOf(request)
	return request, protorange.Range(request.ProtoReflect(), func(at protopath.Values) error {
		message, _ := at.Index(-1).Value.Interface().(protoreflect.Message)
		if message == nil {
			return nil
		}
		relation, _ := message.Interface().(*spark.Relation)
		if common := relation.GetCommon(); common == nil || common.PlanId == nil {
			return nil
		}
		instead, pinned := f.pinned[dataFrameKey{request.GetSessionId(), relation.Common.GetPlanId()}]
		if pinned && instead == nil {
			return errLostFrame
		} else if pinned {
			relation.Kind = instead.Kind
		}
		return nil
	})
}
