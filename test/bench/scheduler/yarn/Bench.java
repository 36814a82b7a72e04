import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.server.resourcemanager.monitor.capacity.ProportionalCapacityPreemptionPolicy;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;

/**
 * Runs the workload on standard input again and again for about as many milliseconds as its argument says, and prints
 * the best run: grants, nanoseconds, and the part of the cluster in use. A run that is too slow is cut short. Nodes
 * send heartbeats back to back, and in churn only those on which something has ended, so YARN never waits.
 */
public final class Bench {
  private record Result(long grants, long nanos, double full) {
    double rate() {
      return (double) grants / nanos;
    }
  }

  private final Workload workload;
  private final Cluster cluster;
  private final Random random = new Random(3);

  private Bench(Workload workload) throws IOException {
    QueueMetrics.clearQueueMetrics();
    DefaultMetricsSystem.shutdown();
    this.workload = workload;
    cluster = new Cluster(workload);
    workload.apps.stream().filter(Workload.App::early).forEach(cluster::submit);
    for (long before = -1; cluster.granted() > before; ) {
      before = cluster.granted();
      cluster.nodes.keySet().forEach(cluster::heartbeat);
    }
  }

  public static void main(String[] args) throws IOException {
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      System.exit(1); // YARN's own threads would keep the process alive
    });
    org.apache.log4j.Logger.getRootLogger().setLevel(org.apache.log4j.Level.OFF);
    DefaultMetricsSystem.setMiniClusterMode(true);
    Workload workload = new Workload(new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)));
    long budget = Long.parseLong(args[0]) * 1_000_000;
    long end = System.nanoTime() + budget;
    List<Result> results = new ArrayList<>();
    Bench bench = null;
    while (results.size() < 2 || System.nanoTime() < end) {
      if (bench == null || !workload.churn) {
        bench = new Bench(workload);
      }
      results.add(bench.run(workload.churn ? budget / 6 : workload.preempt ? budget * 4 : budget));
    }
    Result best = Collections.max(results, Comparator.comparingDouble(Result::rate));
    System.out.println(best.grants() + " " + best.nanos() + " " + best.full());
    System.exit(0);
  }

  private Result run(long atMost) {
    ProportionalCapacityPreemptionPolicy policy = new ProportionalCapacityPreemptionPolicy();
    policy.init(cluster.conf, cluster.context, cluster.scheduler);
    List<NodeId> nodes = new ArrayList<>(cluster.nodes.keySet());
    System.gc();
    long before = cluster.granted();
    long seen = -1;
    long start = System.nanoTime();
    workload.apps.stream().filter(app -> !app.early()).forEach(cluster::submit);
    for (int turn = 0; cluster.granted() - before < workload.grants && System.nanoTime() - start < atMost; turn++) {
      if (workload.churn) {
        churn(nodes);
        continue;
      }
      if (turn % (3 * nodes.size()) == 0) {
        if (cluster.granted() == seen) {
          throw new IllegalStateException("YARN is stuck after " + (seen - before) + " grants, so its rate would mean nothing");
        }
        seen = cluster.granted();
      }
      if (workload.preempt && turn % nodes.size() == 0) {
        policy.editSchedule(); // warns
        policy.editSchedule(); // kills
        cluster.handleEvents();
      }
      NodeId node = nodes.get(turn % nodes.size());
      if (cluster.scheduler.getNode(node).getUnallocatedResource().getVirtualCores() > 0) {
        cluster.heartbeat(node);
      }
    }
    return new Result(cluster.granted() - before, System.nanoTime() - start, cluster.full());
  }

  private void churn(List<NodeId> nodes) {
    if (cluster.full() == 0) {
      throw new IllegalStateException("YARN has granted nothing");
    }
    Set<NodeId> freed = new LinkedHashSet<>();
    for (int ended = 0; ended < workload.churnBatch; ) {
      NodeId node = nodes.get(random.nextInt(nodes.size()));
      List<RMContainer> running = cluster.scheduler.getNode(node).getCopiedListOfRunningContainers();
      if (!running.isEmpty()) {
        cluster.endAndAskAgain(running.get(random.nextInt(running.size())));
        freed.add(node);
        ended++;
      }
    }
    freed.forEach(cluster::heartbeat);
  }
}
