package spark_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/docs"
	"github.com/bobbin/bobbin/test/must"
)

func TestRevenueInBothModes(t *testing.T) {
	needSpark(t)
	revenueJob := []string{cluster.Root("examples/revenue/revenue_job.py"), cluster.Root("examples/revenue/orders.csv")}
	revenueRows := []string{"101| 150.75|", "102|   80.0|", "103|   60.0|"}
	c := cluster.Shared(t)
	client := sparkSubmit(c.Shell, append([]string{"--deploy-mode", "client"}, revenueJob...)...).Expect(0)
	wantText(t, client.Stdout, revenueRows...)
	page := docs.Blocks(t, "docs/migrating-from-yarn.md", "sh")[0]
	script := `PATH=$0:$PATH; ` + strings.Replace(page, "job.py", `"$@"`, 1)
	typed := c.WithEnv(append([]string{"bash", "-ec", script, filepath.Dir(cluster.Binary(t))}, revenueJob...)...)
	wantText(t, cluster.Launch(t, typed).Wait().Expect(0).Stdout, "Total number of applications")
	logs := cluster.Launch(t, c.WithEnv("yarn", "logs", "-applicationId", newest(c.Shell).ID)).Wait().Expect(0)
	wantText(t, logs.Stdout, revenueRows...)
}

var probeClass []byte

// probe returns the arguments that name testdata/Probe.java as the program.
func probe(t *testing.T) []string {
	if probeClass == nil {
		classes := t.TempDir()
		compile := cluster.Shared(t).WithEnv("bash", "-c", `javac -proc:none -cp "$SPARK_HOME/jars/*" -d "$0" "$1"`, classes, testdata("Probe.java"))
		cluster.Launch(t, compile).Wait().Expect(0)
		probeClass = must.Get(os.ReadFile(filepath.Join(classes, "Probe.class")))
	}
	return []string{"--class", "Probe", cluster.Zip(t, "probe.jar", "Probe.class", probeClass)}
}

const probeTotal = "total 499500"

// It also sends Spark's jars as a blob, as for nodes that have no Spark.
func TestJarOnAThrowawayCluster(t *testing.T) {
	needSpark(t)
	shell := cluster.NewShell(t)
	shell.Env = []string{"XDG_CACHE_HOME=" + t.TempDir()}
	result := shell.Must(slices.Concat([]string{"submit", "--deploy-mode", "cluster", "--spark-on-nodes=false", "--class-data=off"}, probe(t), []string{"two words", `"$HOME"`})...)
	wantText(t, result.Stdout, `arguments two words|"$HOME"`, probeTotal, "tokens 0")
}

// s3 starts a server, and returns a folder there and the flags with which Spark reaches it.
func s3(t *testing.T) (folder string, flags []string) {
	jars, _ := filepath.Glob(filepath.Join(os.Getenv(s3aVariable), "*.jar"))
	if len(jars) == 0 {
		t.Skipf("set %s to a folder with this Spark's hadoop-aws jar and the jars that it needs", s3aVariable)
	}
	root, config := storagetest.S3(t)
	classPath := strings.Join(jars, ":")
	flags = []string{
		"--driver-class-path", classPath, "--conf", "spark.executor.extraClassPath=" + classPath,
		"--conf", "spark.hadoop.fs.s3a.aws.credentials.provider=org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
		"--conf", "spark.hadoop.fs.s3a.endpoint.region=us-east-1",
	}
	for key, value := range config.Hadoop {
		flags = append(flags, "--conf", "spark.hadoop."+key+"="+value)
	}
	return root, flags
}

// A session costs two JVMs, so this one checks all that it can.
func TestInteractiveSessionAsAProxyUser(t *testing.T) {
	needSpark(t)
	c := cluster.Shared(t)
	service := c.AddUser("notebooks", "--proxy-for", "ada")
	module := writeFile(t, t.TempDir(), "helper.py", "def shout(path):\n    return open(path).read().upper()\n")
	archive := cluster.Zip(t, "data.zip", "word.txt", []byte("unpacked"))
	args := []string{"pyspark", "--proxy-user", "ada", "--num-executors", "1", "--py-files", module, "--archives", archive + "#data"}
	typed := `import helper
print(sc.parallelize(["data/word.txt"], 1).map(helper.shout).collect(), "dynamic", sc.getConf().get("spark.dynamicAllocation.enabled"))
`
	withS3 := os.Getenv(s3aVariable) != ""
	if withS3 {
		folder, flags := s3(t)
		args = append(args, flags...)
		typed += fmt.Sprintf(`spark.range(1000, numPartitions=1).write.parquet(%[1]q)
print("from S3", spark.read.parquet(%[1]q).selectExpr("sum(id)").first()[0])
`, folder+"/numbers")
	}
	// Notebooks restart their session, which makes a second application in the same JVM.
	typed += `spark.stop()
spark = type(spark).builder.config("spark.executor.instances", 0).config("spark.dynamicAllocation.enabled", True).config(
    "spark.dynamicAllocation.initialExecutors", 0).getOrCreate()
print("again as", spark.sparkContext.applicationId)
spark.stop()
`
	cmd := service.WithEnv(args...)
	cmd.Env, cmd.Stdin = append(cmd.Env, "PYSPARK_DRIVER_PYTHON_OPTS=-i"), strings.NewReader(typed) // As on a terminal.
	result := cluster.Launch(t, cmd).Wait().Expect(0)
	wantText(t, result.Stdout, "['UNPACKED'] dynamic None")
	if app := newest(c.Shell); app.User != "ada" || app.State != "SUCCEEDED" || !strings.Contains(result.Stdout, "again as "+app.ID) {
		t.Errorf("the application is %+v\n%v", app, result)
	}
	if said := c.Must("app", "stages", newest(c.Shell).ID).Stderr; strings.Contains(said, "recorded no stages") {
		t.Errorf("the second session has no event log\n%v", result)
	}
	t.Run("reads and writes S3", func(t *testing.T) {
		if !withS3 {
			t.Skipf("%s is not set", s3aVariable)
		}
		wantText(t, result.String(), "from S3 499500")
	})
}

func TestHadoopsOwnYarnCommand(t *testing.T) {
	needSpark(t)
	c := cluster.Start(t, "--nodes", "2")
	id := yarnwire.ApplicationText(userOf(t, c.Shell).startMaster("").id)
	for _, step := range [][]string{
		{"ApplicationCLI application -list", "tags: []):1", id},
		{"ApplicationCLI application -kill " + id, "Killing application " + id},
		{"ApplicationCLI application -status " + id, "Final-State : KILLED"},
		{"NodeCLI -list -showDetails", "Total Nodes:2", "RUNNING", "Configured Resources : <memory:"},
		{"QueueCLI -status default", "Queue Name : default", "State : RUNNING"},
	} {
		java := `java -XX:TieredStopAtLevel=1 -cp "$HADOOP_CONF_DIR:$SPARK_HOME/jars/*" org.apache.hadoop.yarn.client.cli.`
		wantText(t, cluster.Launch(t, c.WithEnv("bash", "-c", java+step[0])).Wait().Expect(0).Stdout, step[1:]...)
	}
}

func TestAirflowSubmitsTracksAndCancels(t *testing.T) {
	needSpark(t)
	python, err := exec.LookPath(os.Getenv("BOBBIN_TEST_AIRFLOW_PYTHON"))
	if err != nil {
		t.Skip("set BOBBIN_TEST_AIRFLOW_PYTHON to a Python that has Airflow and its Spark provider")
	}
	c := cluster.Start(t, "--cores", "4", "--memory", "8g")
	job := writeFile(t, t.TempDir(), "nap.py", "import sys, time, pyspark\nc = pyspark.SparkContext()\ntime.sleep(int(sys.argv[1]))\nc.stop()\n")
	u := userOf(t, c.Shell)
	c.Env = []string{
		"AIRFLOW_HOME=" + t.TempDir(), "TOKEN=" + u.profile.Token, "NO_PROXY=*", "REQUESTS_CA_BUNDLE=" + writeFile(t, t.TempDir(), "ca.pem", u.profile.CA),
		`AIRFLOW_CONN_SPARK_DEFAULT={"conn_type": "spark", "host": "yarn", "extra": {"deploy-mode": "cluster", ` +
			`"yarn_resourcemanager_webapp_address": "https://` + u.address + `"}}`,
	}
	cluster.Launch(t, c.WithEnv(python, testdata("airflow_task.py"), job)).Wait().Expect(0)
	var apps []cluster.Application
	c.JSON(&apps, "app", "list")
	states := map[string]string{}
	for _, app := range apps {
		states[app.Name] = app.State
	}
	if states["finishes"] != "SUCCEEDED" || states["cancelled"] != "KILLED" {
		t.Errorf("the applications are %v", states)
	}
}
