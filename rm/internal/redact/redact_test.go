package redact

import "testing"

func TestSettingsThatMayBeSecretAreHidden(t *testing.T) {
	hidden := map[string]string{
		"spark.hadoop.fs.s3a.encryption.key":                    "c2VjcmV0",
		"spark.hadoop.fs.s3a.server-side-encryption.key":        "c2VjcmV0",
		"spark.hadoop.fs.azure.account.key.acme.blob.core.test": "c2VjcmV0",
		"spark.hadoop.fs.azure.sas.box.acme.blob.core.test":     "sv=1",
		"spark.hadoop.fs.s3.awsAccessKeyId":                     "AKIA",
		"spark.executorEnv.DB_PASS":                             "x",
		"spark.yarn.appMasterEnv.WAREHOUSE":                     "x",
		"spark.executorEnv.MODEL_PATH":                          "https://ana:x@models.test/",
		"spark.myjob.dbPw":                                      "x",
		"spark.myjob.signingkey":                                "x",
		"spark.kafka.sasl.jaas.config":                          "x",
		"spark.driver.extraJavaOptions":                         "-Xss4m -Ddb.pwd=x",
		"spark.myjob.input":                                     "https://acme.test/a?sv=1&sig=x",
		"spark.myjob.store":                                     "AccountName=acme;AccountKey=x",
		"spark.myjob.cache":                                     "redis://:x@cache.test",
		"spark.myjob.source":                                    "jdbc:oracle:thin:ana/x@db.test:1521",
		"spark.myjob.options":                                   `{"user": "ana", "pass": "x"}`,
		"spark.myjob.header":                                    "Bearer x",
		"spark.myjob.a":                                         "mongodb://app:a/b+c@db.test/x",
		"spark.myjob.b":                                         "https://ghp_x@git.test/x.git",
		"spark.myjob.c":                                         "app:x@tcp(db:3306)/orders",
		"spark.myjob.d":                                         "scott/x@db:1521/orcl",
		"spark.myjob.e":                                         "-Ddbpw=x",
		"spark.myjob.f":                                         "curl -u app:x",
		"spark.myjob.g":                                         "X-Auth: x",
		"spark.myjob.h":                                         "https://hooks.chat.test/services/T0/B0/x",
		"spark.myjob.recipe":                                    "x",
	}
	shown := map[string]string{
		"spark.executor.memory": "4g", "spark.authenticate": "true", "spark.sql.shuffle.partitions": "200", "spark.io.encryption.keySizeBits.enabled": "false",
		"spark.executorEnv.PYTHONPATH": "/opt/lib", "spark.yarn.appMasterEnv.PYSPARK_PYTHON": "env/bin/python", "spark.files": "s3a://box/a.csv",
		"spark.executor.extraJavaOptions": "-XX:MaxGCPauseMillis=50 -Dlog.level=warn", "spark.shuffle.sort.bypassMergeThreshold": "200",
	}
	check := func(settings map[string]string, want func(string) string) {
		for key, value := range settings {
			if got := Conf(map[string]string{key: value, redactionKey: "(?i)RECIPE"})[key]; got != want(value) {
				t.Errorf("%s=%s is shown as %s", key, value, got)
			}
		}
	}
	check(hidden, func(string) string { return hiddenValue })
	check(shown, func(value string) string { return value })
	if got := Conf(map[string]string{"a": "b", redactionKey: "(?<!not)a"})["a"]; got != hiddenValue {
		t.Errorf("with a pattern that only Java reads, a is shown as %s", got)
	}
}
