package launch

import (
	"slices"
	"testing"
)

func TestFileSystemsAreSeenInText(t *testing.T) {
	got := fileSystemsIn([]string{
		"--in=hdfs://lake/a", "hdfs://one,HDFS://two.test:8020", "SELECT * FROM csv.`hdfs:///x` JOIN csv.`hdfs://lake/b`",
		"webhdfs://web/x s3a://bucket/hdfs hdfs://$HOST/x hdfs://%s/x",
	})
	if want := []string{"hdfs://", "hdfs://lake", "hdfs://one", "hdfs://two.test:8020"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
