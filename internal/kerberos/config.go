package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/jcmturner/gokrb5/v8/config"
)

// maxConfigFiles also ends a loop of includes.
const maxConfigFiles = 100

// defaults are kinit's, where gokrb5 has others.
const defaults = `[libdefaults]
dns_lookup_kdc = true
default_tkt_enctypes = ` + enctypes + `
default_tgs_enctypes = ` + enctypes

const enctypes = "aes256-cts-hmac-sha1-96 aes128-cts-hmac-sha1-96 aes256-cts-hmac-sha384-192 aes128-cts-hmac-sha256-128 des3-cbc-sha1-kd arcfour-hmac-md5"

var (
	include      = regexp.MustCompile(`(?m)^include(dir)?[ \t]+(.*\S).*$`)
	includedName = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)
)

// loadConfig reads a list of files and what they include, which gokrb5 would pass over. The first to set a key wins.
func loadConfig(list string) (*config.Config, error) {
	list = cmp.Or(list, os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	files, text := filepath.SplitList(list), ""
	var realms []config.Realm
	for i := 0; i < len(files); i++ {
		if i == maxConfigFiles {
			return nil, fmt.Errorf("%s includes more than %d files", list, maxConfigFiles)
		}
		data, err := os.ReadFile(files[i])
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		own := include.ReplaceAllString(string(data), "")
		parsed, err := parseConfig(own)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", files[i], err)
		}
		files, text, realms = slices.Insert(files, i+1, includedBy(data)...), "\n[none]\n"+own+text, append(parsed.Realms, realms...)
	}
	if text == "" {
		return nil, fmt.Errorf("there is no Kerberos configuration at %s; KRB5_CONFIG can name another", list)
	}
	whole, err := parseConfig(defaults + text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", list, err)
	}
	whole.Realms = realms // gokrb5 keeps only the last such section.
	return whole, nil
}

func includedBy(text []byte) (files []string) {
	for _, match := range include.FindAllStringSubmatch(string(text), -1) {
		if match[1] == "" {
			files = append(files, match[2])
			continue
		}
		entries, _ := os.ReadDir(match[2]) // A realm that is missed for it is reported when it is needed.
		for _, entry := range entries {
			if !entry.IsDir() && includedName.MatchString(entry.Name()) {
				files = append(files, filepath.Join(match[2], entry.Name()))
			}
		}
	}
	return files
}

func parseConfig(text string) (parsed *config.Config, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("its braces don't match")
		}
	}()
	if parsed, err = config.NewFromString(text); parsed != nil {
		return parsed, nil // The error is then about Kerberos 4's keys.
	}
	return nil, err
}
