import java.io.File;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;

/**
 * Sums COUNT OUTPUT GATE adds up the numbers from 1 to COUNT by their last digit, in checkpointed state.
 * It crawls while the file GATE exists, so a test can strike in the middle. A number lost or counted twice spoils a line.
 */
public class Sums {
  public static void main(String[] args) throws Exception {
    long count = Long.parseLong(args[0]);
    String gate = args[2];
    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment();
    env.fromSequence(1, count)
        .map(n -> {
          if (new File(gate).exists()) {
            Thread.sleep(20);
          }
          return n;
        })
        .keyBy(n -> n % 10, Types.LONG)
        .flatMap(new Sum(count / 10))
        .sinkTo(FileSink.forRowFormat(new Path(args[1]), new SimpleStringEncoder<String>()).build());
    env.execute("sums");
  }

  static class Sum extends RichFlatMapFunction<Long, String> implements CheckpointedFunction, CheckpointListener {
    private final long perDigit;
    private transient ValueState<long[]> countAndSum;
    private transient boolean hasState;

    Sum(long perDigit) {
      this.perDigit = perDigit;
    }

    @Override
    public void open(OpenContext context) {
      countAndSum = getRuntimeContext().getState(new ValueStateDescriptor<>("sums", long[].class));
    }

    @Override
    public void flatMap(Long n, Collector<String> out) throws Exception {
      long[] before = countAndSum.value() == null ? new long[2] : countAndSum.value();
      countAndSum.update(new long[] {before[0] + 1, before[1] + n});
      hasState = true;
      if (before[0] + 1 >= perDigit) {
        out.collect(n % 10 + " " + (before[1] + n));
      }
    }

    @Override
    public void initializeState(FunctionInitializationContext context) {
      if (context.isRestored()) {
        System.out.println("restored from a checkpoint");
      }
    }

    @Override
    public void snapshotState(FunctionSnapshotContext context) {}

    @Override
    public void notifyCheckpointComplete(long id) {
      if (hasState) {
        System.out.println("completed checkpoint " + id);
      }
    }
  }
}
