import org.apache.spark.sql.SparkSession;

/** Prints its arguments and a sum that needs a shuffle. */
public class Total {
  public static void main(String[] args) {
    SparkSession spark = SparkSession.builder().getOrCreate();
    System.out.println("arguments " + String.join("|", args));
    System.out.println("total " + spark.range(1000).repartition(3).selectExpr("sum(id)").first().getLong(0));
    spark.stop();
  }
}
