package web

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/health"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/api"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/leader"
)

// exporter serves Prometheus.
type exporter struct{ *api.Manager }

func (m exporter) register(mux *http.ServeMux) {
	daemon := health.Daemon{
		// A standby is ready: it sends callers to the leader.
		Checks:  map[string]func() bool{"leader": m.knowsLeader},
		Admit:   m.Callers.AdmitScraper,
		Metrics: m.sample,
	}
	daemon.Register(mux)
	mux.Handle("GET /discovery", daemon.Guard(http.HandlerFunc(m.serveDiscovery)))
}

func (m exporter) knowsLeader() bool {
	_, err := m.Role.Leading()
	return err == nil || m.Role.Other() != nil
}

// sample has the cluster's metrics only on the leader, so that a sum over the managers counts each once.
func (m exporter) sample(ctx context.Context, s *health.Samples) error {
	_, err := m.Role.Leading()
	if s.Flag("leader", "Whether this manager leads.", err == nil); err != nil {
		return nil //nolint:nilerr // A standby has no more to say.
	}
	asked := time.Now()
	if _, err := leader.Ask(ctx, m.Role, new(cluster.Ping)); err != nil {
		return err
	}
	s.Gauge("loop_delay_seconds", "How long an event waited for the leader's loop during this scrape.", time.Since(asked).Seconds())
	page, err := overview(ctx, m.Manager)
	if err != nil {
		return err
	}
	sampleStatus(s, page.Status)
	for _, q := range page.Queues {
		sampleQueue(s, q)
	}
	sampleDemand(s, page)
	return nil
}

func sampleStatus(s *health.Samples, status *pb.ClusterStatus) {
	s.Gauge("epoch", "The number of this leader's term, which rises with each failover.", float64(status.Epoch))
	s.Gauge("warnings", "Warnings that `bobbin admin status` shows.", float64(len(status.Warnings)))
	s.Gauge("etcd_bytes", "The size of etcd's database.", float64(status.EtcdBytes))
	for _, manager := range status.Managers {
		s.Flag("manager_alive", "Whether a manager is up.", manager.Alive, "manager", manager.Name)
	}
	for state, count := range status.Nodes {
		s.Gauge("nodes", "Nodes, by state.", float64(count), "state", strings.ToLower(state))
	}
	for state, count := range status.Applications {
		s.Gauge("applications", "Applications that the cluster remembers, by state.", float64(count), "state", strings.ToLower(state))
	}
	s.Gauge("containers", "Containers that hold room.", float64(status.Containers))
	s.Resources("capacity", "of the nodes that take containers", status.Capacity)
	s.Resources("used", "that containers hold", status.Used)
}

func sampleQueue(s *health.Samples, q *pb.Queue) {
	labels := []string{"queue", q.Path, "leaf", strconv.FormatBool(q.Leaf)}
	s.Resources("queue_guaranteed", "that a queue is guaranteed", q.Guaranteed, labels...)
	s.Resources("queue_max", "that a queue may use at most", q.Max, labels...)
	s.Resources("queue_used", "that a queue uses", q.Used, labels...)
	s.Resources("queue_pending", "that a queue has asked for and not been granted", q.Pending, labels...)
	s.Gauge("queue_containers", "Containers that a queue holds.", float64(q.Containers), labels...)
	s.Gauge("queue_running_applications", "Applications that a queue has admitted.", float64(q.RunningApplications), labels...)
	s.Gauge("queue_waiting_applications", "Applications that wait for a queue to admit them.", float64(q.WaitingApplications), labels...)
}

// sampleDemand gives every queue a series for unlabelled nodes, since an autoscaler takes a missing one for a fault.
func sampleDemand(s *health.Samples, page *pb.ClusterPage) {
	all := map[[2]string]*pb.Demand{}
	for _, q := range page.Queues {
		if q.Leaf {
			all[[2]string{q.Path, ""}] = nil
		}
	}
	for _, demand := range page.Demand {
		all[[2]string{demand.Queue, demand.Labels}] = demand
	}
	for key, demand := range all {
		labels := []string{"queue", key[0], "labels", key[1]}
		s.Gauge("demand_containers", "Containers that admitted applications wait for, by the labels that they ask of a node.", float64(demand.GetContainers()), labels...)
		s.Resources("demand", "that admitted applications wait for, by the labels that they ask of a node", demand.GetResources(), labels...)
	}
}

// serveDiscovery lists the nodes' daemons as Prometheus's http_sd_configs reads them. A standby lists none.
// A node can check only a token that is meant for it, so each gets its own.
func (m exporter) serveDiscovery(w http.ResponseWriter, r *http.Request) {
	type labels struct {
		Node   string `json:"node"`
		Rack   string `json:"rack"`
		Daemon string `json:"daemon"`
		Token  string `json:"__param_token"`
	}
	type group struct {
		Targets [1]string `json:"targets"`
		Labels  labels    `json:"labels"`
	}
	groups := []group{}
	if nodes, err := (api.Nodes{Manager: m.Manager}).Summaries(r.Context()); err == nil {
		for _, n := range slices.DeleteFunc(nodes, func(n *pb.Node) bool { return n.State == pb.Node_LOST }) {
			token := m.Issuer.Edition().NodeScrapeToken(n.Name)
			groups = append(groups,
				group{[1]string{n.Endpoint.AgentAddress}, labels{n.Name, n.Endpoint.Rack, "agent", token}},
				group{[1]string{n.Endpoint.ShuffleAddress}, labels{n.Name, n.Endpoint.Rack, "shuffle", token}})
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(groups) // Only a scraper that has left fails this.
}
