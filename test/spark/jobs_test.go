package spark_test

import (
	"archive/zip"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/cluster"
)

func TestRevenueInBothModes(t *testing.T) {
	needSpark(t)
	revenueJob := []string{cluster.Root("examples/revenue/revenue_job.py"), cluster.Root("examples/revenue/orders.csv")}
	revenueRows := []string{"101| 150.75|", "102|   80.0|", "103|   60.0|"}
	c := cluster.Shared(t)
	client := sparkSubmit(c.Shell, append([]string{"--deploy-mode", "client"}, revenueJob...)...).Expect(0)
	wantText(t, client.Stdout, revenueRows...)
	sparkSubmit(c.Shell, append([]string{"--deploy-mode", "cluster"}, revenueJob...)...).Expect(0)
	logs := cluster.Launch(t, withEnv(c.Shell, "yarn", "logs", "-applicationId", newest(c.Shell).ID)).Wait().Expect(0)
	wantText(t, logs.Stdout, revenueRows...)
}

func zipOf(t *testing.T, name, entry string, content []byte) string {
	file := must(os.Create(filepath.Join(t.TempDir(), name)))
	archive := zip.NewWriter(file)
	must(must(archive.Create(entry)).Write(content))
	if err := errors.Join(archive.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

// It also sends Spark's jars as a blob, as for nodes that have no Spark.
func TestJarOnAThrowawayCluster(t *testing.T) {
	needSpark(t)
	shell, classes := cluster.NewShell(t), t.TempDir()
	compile := withEnv(cluster.Shared(t).Shell, "bash", "-c", `javac -proc:none -cp "$SPARK_HOME/jars/*" -d "$0" "$1"`, classes, testdata("Total.java"))
	cluster.Launch(t, compile).Wait().Expect(0)
	jar := zipOf(t, "total.jar", "Total.class", must(os.ReadFile(filepath.Join(classes, "Total.class"))))
	shell.Env = []string{"XDG_CACHE_HOME=" + t.TempDir()}
	result := shell.Must("submit", "--deploy-mode", "cluster", "--spark-on-nodes=false", "--class", "Total", jar, "two words", `"$HOME"`)
	wantText(t, result.Stdout, `arguments two words|"$HOME"`, "total 499500")
}

func TestInteractiveSessionWithFilesAsAProxyUser(t *testing.T) {
	needSpark(t)
	c := cluster.Shared(t)
	service := c.AddUser("notebooks", "--proxy-for", "ada")
	module := writeFile(t, t.TempDir(), "helper.py", "def shout(path):\n    return open(path).read().upper()\n")
	archive := zipOf(t, "data.zip", "word.txt", []byte("unpacked"))
	cmd := withEnv(service, "pyspark", "--proxy-user", "ada", "--num-executors", "1", "--py-files", module, "--archives", archive+"#data")
	cmd.Env = append(cmd.Env, "PYSPARK_DRIVER_PYTHON_OPTS=-i") // As on a terminal.
	cmd.Stdin = strings.NewReader(`import helper
print(sc.parallelize(["data/word.txt"], 1).map(helper.shout).collect(), "dynamic", sc.getConf().get("spark.dynamicAllocation.enabled"))
`)
	wantText(t, cluster.Launch(t, cmd).Wait().Expect(0).Stdout, "['UNPACKED'] dynamic false")
	if app := newest(c.Shell); app.User != "ada" {
		t.Errorf("the application is %s's", app.User)
	}
}

// The job stages its files on S3 too, so nodes fetch them with its keys.
func TestS3(t *testing.T) {
	needSpark(t)
	jars, _ := filepath.Glob(filepath.Join(os.Getenv("BOBBIN_TEST_S3A_JARS"), "*.jar"))
	if len(jars) == 0 {
		t.Skip("set BOBBIN_TEST_S3A_JARS to a folder with this Spark's hadoop-aws jar and its AWS bundle")
	}
	root, config := storagetest.S3(t)
	root = "s3a:" + root[strings.Index(root, "//"):]
	shell, classPath := cluster.Shared(t).Shell, strings.Join(jars, ":")
	args := []string{
		"submit", "--class-data=off", "--driver-class-path", classPath, "--conf", "spark.executor.extraClassPath=" + classPath,
		"--conf", "spark.yarn.stagingDir=" + root + "/staging", "--conf", "spark.hadoop.fs.s3a.path.style.access=true",
		"--conf", "spark.hadoop.fs.s3a.aws.credentials.provider=org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
		"--conf", "spark.hadoop.fs.s3a.endpoint.region=us-east-1",
	}
	for key, value := range config.Hadoop {
		args = append(args, "--conf", "spark.hadoop."+key+"="+value)
	}
	shell.Env = []string{"AWS_EC2_METADATA_DISABLED=true"}
	wantText(t, shell.Must(append(args, testdata("round_trip.py"), root+"/numbers")...).Stdout, "total 499500")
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
	cluster.Launch(t, withEnv(c.Shell, python, testdata("airflow_task.py"), job)).Wait().Expect(0)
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
