import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaSparkContext;
import scala.Tuple2;

/** Prints its arguments, a sum that needs a shuffle, and what an executor can reach. */
public class Probe {
  public static void main(String[] args) {
    try (JavaSparkContext context = new JavaSparkContext(new SparkConf())) {
      System.out.println("arguments " + String.join("|", args));
      if (List.of(args).contains("throw")) throw new IllegalStateException("as asked");
      List<Long> numbers = LongStream.range(0, 1000).boxed().toList();
      long total = context.parallelize(numbers, 2).mapToPair(n -> new Tuple2<>(n % 7, n)).reduceByKey(Long::sum, 2).values().reduce(Long::sum);
      System.out.println("total " + total);
      System.out.println(context.parallelize(List.of(0), 1).map(n -> look(args)).first());
    }
  }

  static String look(String[] paths) throws Exception {
    List<String> seen = new ArrayList<>();
    seen.add("account " + System.getProperty("user.name"));
    seen.add("tokens " + UserGroupInformation.getCurrentUser().getTokens().size());
    TaskContext.get().resourcesJMap().forEach((name, granted) ->
        seen.add(name + " " + List.of(granted.addresses()) + " of " + System.getenv("CUDA_VISIBLE_DEVICES")));
    for (String path : paths) {
      seen.add((new File(path).canRead() ? "can read " : "can't read ") + path);
    }
    Files.writeString(Path.of(System.getProperty("spark.yarn.app.container.log.dir"), "own.log"), "a line in the job's own log\n");
    return String.join("\n", seen);
  }
}
