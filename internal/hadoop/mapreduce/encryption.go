package mapreduce

import (
	"fmt"
	"regexp"
)

// MaxSettings is how much of a file in SettingsFiles is looked at.
const MaxSettings = 16 << 20

// SettingsFiles are those in which MapReduce's and Tez's clients send a job's settings to its app master.
var SettingsFiles = []string{"job.xml", "tez-conf.pb"}

var (
	// A name and its value are next to each other in both files, since programs write them.
	wantsTLS   = regexp.MustCompile(`(mapreduce\.shuffle\.ssl\.enabled|tez\.runtime\.shuffle\.ssl\.enable)(?:</name>\s*<value>|\x12[\x04-\x20])\s*(?i:true)`)
	hasNoFetch = regexp.MustCompile(`<name>mapreduce\.job\.reduces</name>\s*<value>0</value>`)
)

// CheckSettings refuses a job that would fetch map output by TLS. A node's certificate names no host, so its fetchers
// would fail each handshake, and try again for many minutes without a word.
func CheckSettings(file []byte) error {
	setting := wantsTLS.FindSubmatch(file)
	if setting == nil || hasNoFetch.Match(file) {
		return nil
	}
	return fmt.Errorf("the job sets %s, but bobbin's shuffle service has no TLS for MapReduce and Tez; set it to false, "+
		"and in MapReduce encrypt map output with mapreduce.job.encrypted-intermediate-data=true", setting[1])
}
