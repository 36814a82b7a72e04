package clientconf

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// property is an entry in one of Hadoop's site files.
type property struct {
	XMLName xml.Name `xml:"property"`
	Name    string   `xml:"name"`
	Value   string   `xml:"value"`
	Final   bool     `xml:"final"`
}

func (p properties) text(final bool) []byte {
	var all []property
	for _, name := range slices.Sorted(maps.Keys(p)) {
		all = append(all, property{Name: name, Value: p[name], Final: final && !isSuggestion(name)})
	}
	text, _ := xml.MarshalIndent(all, "  ", "  ") // Only a type can make it fail.
	return text
}

func isSuggestion(name string) bool { return name == KeptNodeConnections || mapReduceSite[name] != "" }

var propertyName = regexp.MustCompile(`<name>\s*([^<\s]+)\s*</name>`)

// renameReplaced takes the user's properties out of the way of ours. Hadoop warns of each that would override a final
// one, every time that it reads the file.
func renameReplaced(site []byte, ours properties) []byte {
	return propertyName.ReplaceAllFunc(site, func(match []byte) []byte {
		name := string(propertyName.FindSubmatch(match)[1])
		if _, replaced := ours[name]; replaced && !isSuggestion(name) {
			return []byte("<name>before-bobbin." + name + "</name>")
		}
		return match
	})
}

var includeFromAnotherFolder = regexp.MustCompile(`(<(?:\w+:)?include\s[^>]*\bhref\s*=\s*["'])([^"':/][^"':]*/[^"']*)`)

// anchorIncludes keeps a copy of a site file from losing what it includes by a relative path: subfolders aren't copied.
func anchorIncludes(text []byte, origins []string) []byte {
	return includeFromAnotherFolder.ReplaceAllFunc(text, func(match []byte) []byte {
		parts := includeFromAnotherFolder.FindSubmatch(match)
		for _, dir := range origins {
			if _, err := os.Stat(filepath.Join(dir, string(parts[2]))); err == nil {
				return slices.Concat(parts[1], []byte(html.EscapeString(dir)+"/"), parts[2])
			}
		}
		return match
	})
}

// siteDecoder reads only ASCII, whatever encoding the file declares, so that its offsets are the file's.
func siteDecoder(site []byte) *xml.Decoder {
	ascii := bytes.Clone(site)
	for i, b := range ascii {
		if b >= 0x80 {
			ascii[i] = ' '
		}
	}
	decoder := xml.NewDecoder(bytes.NewReader(ascii))
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
	return decoder
}

// overlaySite keeps the user's text, includes and all. Ours go first and are final, so that they
// win even over theirs that are final, which would otherwise send a job to the old cluster.
func overlaySite(site []byte, ours properties) (_ []byte, err error) {
	site = renameReplaced(site, ours)
	text := ours.text(true)
	for decoder := siteDecoder(site); err == nil; {
		var token xml.Token
		token, err = decoder.Token()
		if _, isRoot := token.(xml.StartElement); isRoot {
			at := decoder.InputOffset()
			if bytes.HasSuffix(site[:at], []byte("/>")) {
				break
			}
			return slices.Concat(site[:at], []byte("\n"), text, site[at:]), nil
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return fmt.Appendf(nil, "<configuration>\n%s\n</configuration>\n", text), nil
}
