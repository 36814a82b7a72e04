package clientconf

import (
	"bytes"
	"encoding/pem"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/site"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

var oneManager = Target{
	Managers: []*pb.Manager{{Address: "rm:7440", ProxyAddress: "rm:7444"}}, CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE"})),
}

func siteFile(p properties, final bool) []byte {
	return []byte("<configuration>" + string(p.text(final)) + "</configuration>")
}

func wantSettings(t *testing.T, want properties, files ...[]byte) {
	t.Helper()
	var conf site.Configuration
	for _, text := range files {
		must.Succeed(t, conf.Add(text))
	}
	for key, value := range want {
		if got := conf.Values()[key]; got != value {
			t.Errorf("%s is %q, and should be %q", key, got, value)
		}
	}
}

func TestAContainersSettingsLieOverTheNodesAndUnderTheJobs(t *testing.T) {
	const address = "yarn.resourcemanager.scheduler.address"
	own := t.TempDir()
	must.Do(Folder{
		"core-site.xml":  siteFile(properties{"fs.s3a.secret.key": "for some", protectionKey: "integrity"}, true),
		"hdfs-site.xml":  siteFile(properties{"dfs.nameservices": "node"}, false),
		yarnSite:         siteFile(properties{address: "old:8030", "yarn.application.classpath": "/jars/*"}, true),
		"ssl-server.xml": []byte("for some"),
	}.Write(own, 0o600))
	files, links, err := ForContainer(own, oneManager)
	must.Succeed(t, err)
	for name, text := range files {
		if bytes.Contains(text, []byte("for some")) {
			t.Errorf("%s has a copy of what the job's user may be unable to read", name)
		}
	}
	if len(links) != 1 || links["ssl-server.xml"] != own+"/ssl-server.xml" {
		t.Errorf("the links are %v", links)
	}
	sites := [][]byte{files["core-site.xml"], files["hdfs-site.xml"], files[yarnSite]}
	wantSettings(t, properties{
		address: "rm:7440", "yarn.resourcemanager.webapp.address.bobbin1": "rm:7444", protectionKey: "privacy,integrity",
		"fs.s3a.secret.key": "for some", "yarn.application.classpath": "/jars/*", "dfs.nameservices": "node,bobbin",
	}, sites...)
	job := siteFile(properties{address: "gone:7440", "dfs.nameservices": "job,bobbin"}, false)
	wantSettings(t, properties{address: "rm:7440", "dfs.nameservices": "job,bobbin"}, append(sites, job)...)
}
