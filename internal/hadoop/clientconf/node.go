package clientconf

import (
	"fmt"
	"html"
	"path/filepath"
	"slices"
)

// ForContainer returns a HADOOP_CONF_DIR for a container, to be made in t.ContainerDir: the files to write there, and the links,
// by name. own is the node's own folder, if it has one.
//
// It includes or links the node's files and copies none, so a job reads only those that its user may.
func ForContainer(own string, t Target) (files Folder, links map[string]string, err error) {
	theirs, err := ReadFolders(own)
	if err != nil {
		return nil, nil, err
	}
	c, err := parse(theirs)
	if err != nil {
		return nil, nil, fmt.Errorf("the node's Hadoop configuration, %s: %w", own, err)
	}
	links = map[string]string{}
	if own != "" {
		entries, _ := filepath.Glob(filepath.Join(own, "*")) // A name that is no pattern has none.
		for _, path := range entries {
			links[filepath.Base(path)] = path
		}
	}
	sites, files := c.additions(t)
	for name, ours := range sites {
		var included []byte
		if links[name] != "" {
			included = fmt.Appendf(nil, "\n  <xi:include href=\"%s\"/>\n", html.EscapeString(links[name]))
		}
		// What it takes to reach the managers is final, as the node's own value may be. The rest goes over the node's settings,
		// and under those that a job brings, such as its own dfs.nameservices.
		body := slices.Concat(included, ours.text(false))
		if name == yarnSite || ours[protectionKey] != "" && c.Sites[protectionKey] != "" {
			body = slices.Concat(ours.text(true), included)
		}
		files[name] = fmt.Appendf(nil, "<configuration xmlns:xi=\"http://www.w3.org/2001/XInclude\">\n%s\n</configuration>\n", body)
	}
	for name := range files {
		delete(links, name)
	}
	return files, links, nil
}
