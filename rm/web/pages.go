package web

import (
	"net/http"

	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
)

func (s *Site) overview(r *request) (proto.Message, error) { return s.cluster.Overview(r.Context()) }

func (s *Site) nodes(r *request) (proto.Message, error) {
	return s.cluster.Nodes(r.Context(), NodeFilter{
		Search: r.Param("search"), States: states[pb.Node_State](r, pb.Node_State_value), Offset: r.offset(), Limit: r.limit(),
	})
}

func (s *Site) node(r *request) (proto.Message, error) {
	return s.cluster.GetNode(r.Context(), &pb.NodeRef{Node: r.Param("name")})
}

func (s *Site) usage(r *request) (proto.Message, error) {
	return s.cluster.GetUsage(r.Context(), &pb.UsageRequest{From: r.Param("from"), To: r.Param("to"), By: r.Param("by")})
}

func (s *Site) applications(r *request) (proto.Message, error) {
	query := r.URL.Query()
	return s.cluster.List(r.Context(), &pb.ListApplications{
		States: states[pb.Application_State](r, pb.Application_State_value), User: r.Param("user"), Queue: r.Param("queue"),
		Search: r.Param("search"), Types: query["type"], Tags: query["tag"], Limit: int32(r.limit()), After: r.Param("after"),
	})
}

func applicationPath(id string) string { return "/applications/" + id }

// application is where every page about one starts: it fails for a user who may not see its logs and settings.
func (s *Site) application(r *request) (*pb.Application, error) {
	return s.cluster.Get(r.Context(), &pb.ApplicationRef{Application: r.Param("id")})
}

func (s *Site) kill(r *request) (proto.Message, error) {
	r.Body = http.MaxBytesReader(nil, r.Body, 64<<10)
	return s.cluster.Kill(r.Context(), &pb.KillApplication{Application: r.Param("id"), Reason: r.FormValue("reason")})
}

func (s *Site) killAndShow(w http.ResponseWriter, r *request) error {
	_, err := s.kill(r)
	if err == nil {
		http.Redirect(w, r.Request, prefix(r.Request)+applicationPath(r.Param("id")), http.StatusSeeOther)
	}
	return err
}

func (s *Site) importSparkEvents(r *request) (proto.Message, error) {
	if err := s.cluster.ImportSparkEvents(r.Context(), r.Param("id"), r.Body); err != nil {
		return nil, err
	}
	s.histories.forget(r.Param("id"))
	return s.withHistory(nil)(r)
}
