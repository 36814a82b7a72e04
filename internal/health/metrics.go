package health

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
)

// Samples are the metrics of one scrape. Nothing is kept between scrapes, so a daemon that is never scraped pays nothing.
type Samples struct{ metrics []prometheus.Metric }

// Gauge adds the metric bobbin_NAME. labels are names and values by turns.
func (s *Samples) Gauge(name, help string, value float64, labels ...string) {
	fixed := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		fixed[labels[i]] = labels[i+1]
	}
	description := prometheus.NewDesc("bobbin_"+name, help, nil, fixed)
	metric, err := prometheus.NewConstMetric(description, prometheus.GaugeValue, value)
	if err != nil {
		metric = prometheus.NewInvalidMetric(description, err)
	}
	s.metrics = append(s.metrics, metric)
}

// Resources adds NAME_cores, NAME_memory_bytes and NAME_resources. which ends their help, as in "that are in use".
func (s *Samples) Resources(name, which string, amount *pb.Resources, labels ...string) {
	s.Gauge(name+"_cores", "Cores "+which+".", float64(amount.GetCores()), labels...)
	s.Gauge(name+"_memory_bytes", "Bytes of memory "+which+".", float64(amount.GetMemoryMib())*float64(conf.MiB), labels...)
	for resource, count := range amount.GetNamed() {
		s.Gauge(name+"_resources", "GPUs and other named resources "+which+".", float64(count), append([]string{"resource", resource}, labels...)...)
	}
}

// Flag is Gauge for 1 or 0.
func (s *Samples) Flag(name, help string, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	s.Gauge(name, help, value, labels...)
}

func (d Daemon) serveMetrics(w http.ResponseWriter, r *http.Request) {
	var samples Samples
	samples.Gauge("build_info", "The version of this daemon.", 1, "version", version.Version)
	for name, passes := range d.Checks {
		samples.Flag("ready", "Whether a readiness check passes.", passes(), "check", name)
	}
	if err := d.Metrics(r.Context(), &samples); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), samples)
	// A compressor would cost a worker's daemon more memory than all the rest of a scrape.
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}).ServeHTTP(w, r)
}

// Describe implements prometheus.Collector. Which metrics there are is known only at a scrape.
func (Samples) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s Samples) Collect(out chan<- prometheus.Metric) {
	for _, metric := range s.metrics {
		out <- metric
	}
}
