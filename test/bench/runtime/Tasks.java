import java.util.Arrays;
import java.util.Collections;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;

/** Times jobs of empty tasks on Spark. Each argument is TASKS,TIMES, and prints the median of its seconds. */
public final class Tasks {
  public static void main(String[] args) {
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf())) {
      for (String arg : args) {
        int tasks = Integer.parseInt(arg.split(",")[0]);
        double[] seconds = new double[Integer.parseInt(arg.split(",")[1])];
        JavaRDD<Integer> empty = spark.parallelize(Collections.<Integer>emptyList(), tasks);
        for (int i = 0; i < seconds.length; i++) {
          long began = System.nanoTime();
          empty.count();
          seconds[i] = (System.nanoTime() - began) / 1e9;
        }
        Arrays.sort(seconds);
        System.out.println("empty " + seconds[seconds.length / 2]);
      }
    }
  }
}
