package connect

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/connect/datatype"
	"github.com/bobbin/bobbin/appmaster/internal/connect/translate"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/show"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/proto/spark"
)

// AnalyzePlan answers a question about a plan, or caches it.
func (s *Server) AnalyzePlan(ctx context.Context, req *spark.AnalyzePlanRequest) (*spark.AnalyzePlanResponse, error) {
	c, err := s.open(req)
	if err != nil {
		return nil, err
	}
	response := &spark.AnalyzePlanResponse{SessionId: c.id, ServerSessionId: c.serverID}
	r, err := c.Begin(ctx, &spark.AnalyzePlanRequest{Kind: req.Kind})
	if err == nil {
		err = c.analyze(ctx, r, req, response)
	}
	if err != nil {
		return nil, c.report(err)
	}
	return response, nil
}

func text(s string) *spark.Text { return &spark.Text{Value: strings.ToValidUTF8(s, "\uFFFD")} }

func (c *client) analyze(ctx context.Context, r *translate.Request, req *spark.AnalyzePlanRequest, out *spark.AnalyzePlanResponse) (err error) {
	switch kind := req.Kind.(type) {
	case *spark.AnalyzePlanRequest_SparkVersion:
		out.SparkVersion = text(c.version)
	case *spark.AnalyzePlanRequest_ParseDdl:
		t, err := datatype.Parse(kind.ParseDdl.Value)
		if err != nil {
			return err
		}
		out.ParseDdl, err = ofType(t)
		return err
	case *spark.AnalyzePlanRequest_JsonToDdl:
		t, err := datatype.Parse(kind.JsonToDdl.Value)
		out.JsonToDdl = text(t.DDL())
		return err
	case *spark.AnalyzePlanRequest_Persist:
		out.Persist, err = &spark.Empty{}, r.Persist(kind.Persist)
	case *spark.AnalyzePlanRequest_Unpersist:
		out.Unpersist, err = &spark.Empty{}, r.Unpersist(kind.Unpersist.Relation)
	case *spark.AnalyzePlanRequest_StorageLevel:
		out.StorageLevel = &spark.OfStorageLevel{}
		out.StorageLevel.Level, err = r.StorageLevel(kind.StorageLevel.Relation)
	case *spark.AnalyzePlanRequest_SameSemantics:
		out.SameSemantics = &spark.Flag{}
		out.SameSemantics.Value, err = r.Same(kind.SameSemantics.First.GetRoot(), kind.SameSemantics.Second.GetRoot())
	default:
		return describe(ctx, r, req, out)
	}
	return err
}

func rowOf(q *session.Query) datatype.Type {
	return datatype.Type{Type: vector.Struct(q.Schema...), Nulls: q.Nulls()}
}

func ofType(t datatype.Type) (*spark.OfType, error) {
	m, err := t.Message()
	return &spark.OfType{Type: m}, err
}

// describe answers the questions about one analysed plan.
func describe(ctx context.Context, r *translate.Request, req *spark.AnalyzePlanRequest, out *spark.AnalyzePlanResponse) error {
	plan := cmp.Or(req.GetSchema().GetPlan(), req.GetExplain().GetPlan(), req.GetTreeString().GetPlan(), req.GetIsLocal().GetPlan(),
		req.GetIsStreaming().GetPlan(), req.GetInputFiles().GetPlan(), req.GetSemanticHash().GetPlan())
	if plan == nil {
		return ast.Unsupportedf("the analysis %s", spark.KindName(req))
	}
	q, tree, err := r.Analyze("explain", plan.Root)
	if err != nil {
		return err
	}
	switch kind := req.Kind.(type) {
	case *spark.AnalyzePlanRequest_Schema:
		out.Schema, err = ofType(rowOf(q))
	case *spark.AnalyzePlanRequest_TreeString:
		out.TreeString = text(show.Style{Exact: true}.Schema(q.Schema, q.Nulls(), int(kind.TreeString.GetLevels())))
	case *spark.AnalyzePlanRequest_Explain:
		stages, err := q.Explain(ctx)
		out.Explain = text("== Physical Plan ==\n" + stages)
		return err
	case *spark.AnalyzePlanRequest_IsLocal:
		_, local := tree.Op.(ast.Values)
		out.IsLocal = &spark.Flag{Value: local}
	case *spark.AnalyzePlanRequest_IsStreaming:
		out.IsStreaming = &spark.Flag{}
	case *spark.AnalyzePlanRequest_InputFiles:
		out.InputFiles = &spark.Texts{}
		for _, table := range q.Inputs() {
			out.InputFiles.Values = append(out.InputFiles.Values, format.FileURIs(table)...)
		}
		slices.Sort(out.InputFiles.Values)
		out.InputFiles.Values = slices.Compact(out.InputFiles.Values)
	case *spark.AnalyzePlanRequest_SemanticHash:
		out.SemanticHash = &spark.Hash{Value: int32(crc32.ChecksumIEEE([]byte(ast.Format(tree))))}
	}
	return err
}
