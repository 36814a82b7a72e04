import org.apache.spark.sql.api.java.UDF2;

/** The function that the job's score is, for Spark, which runs a Java function far faster than a Python one. */
public class Score implements UDF2<Long, String, Long> {
  @Override
  public Long call(Long id, String status) {
    long score = id;
    for (int i = 0; i < status.length(); i++) {
      score = (score * 31 + status.charAt(i)) % 1000003;
    }
    return score;
  }
}
