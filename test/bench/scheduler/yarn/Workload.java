import java.io.BufferedReader;
import java.util.ArrayList;
import java.util.List;

/** A workload, as workloads.go writes it. */
final class Workload {
  record Node(String name, String rack, int cores, int memory, String label) {}

  record Queue(String path, float percent) {}

  record Ask(int count, int cores, int memory, String label, int node) {}

  record App(String queue, String user, boolean early, List<Ask> asks) {}

  final List<Node> nodes = new ArrayList<>();
  final List<Queue> queues = new ArrayList<>();
  final List<App> apps = new ArrayList<>();
  int grants;
  int churnBatch;
  boolean churn;
  boolean preempt;

  Workload(BufferedReader in) {
    in.lines().map(line -> line.split(" ")).forEach(this::read);
  }

  private void read(String[] w) {
    switch (w[0]) {
      case "run" -> {
        grants = number(w[1]);
        churn = Boolean.parseBoolean(w[2]);
        churnBatch = number(w[3]);
        preempt = Boolean.parseBoolean(w[4]);
      }
      case "node" -> nodes.add(new Node(w[1], w[2], number(w[3]), number(w[4]), label(w[5])));
      case "queue" -> queues.add(new Queue(w[1], Float.parseFloat(w[2])));
      case "app" -> apps.add(new App(w[1], w[2], Boolean.parseBoolean(w[3]), new ArrayList<>()));
      case "ask" -> apps.get(apps.size() - 1).asks()
          .add(new Ask(number(w[1]), number(w[2]), number(w[3]), label(w[4]), number(w[5])));
      default -> throw new IllegalArgumentException("unknown line " + w[0]);
    }
  }

  List<String> labels() {
    return nodes.stream().map(Node::label).filter(label -> !label.isEmpty()).distinct().toList();
  }

  private static int number(String word) {
    return Integer.parseInt(word);
  }

  private static String label(String word) {
    return word.equals("-") ? "" : word;
  }
}
