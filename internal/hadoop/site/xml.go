package site

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxIncludes    = 100 // for one file, which a loop soon passes
	maxIncludeSize = 16 << 20
)

// NewDecoder reads XML in the encoding that its byte order mark or its declaration names.
func NewDecoder(text []byte) *xml.Decoder {
	decoder := xml.NewDecoder(transform.NewReader(bytes.NewReader(text), unicode.BOMOverride(transform.Nop)))
	decoder.CharsetReader = func(label string, text io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return text, nil // decoded already, by its byte order mark
		}
		return charset.NewReaderLabel(label, text)
	}
	return decoder
}

type property struct {
	name, value     string
	hasValue, final bool
}

// set takes a part of the property, which may be an element or an attribute.
func (p *property) set(part, text string) {
	switch part {
	case "name":
		p.name = text
	case "value":
		p.value, p.hasValue = text, true
	case "final":
		p.final = text == "true"
	}
}

// parser emits the properties of a file, and of those that it includes, in order and at any depth.
type parser struct {
	dirs     []string
	emit     func(property)
	includes int
}

func (p *parser) parse(text []byte) error {
	var (
		current property
		content []byte
		missing error // of an include whose fallback has yet to come
	)
	for decoder := NewDecoder(text); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		switch token := token.(type) {
		case xml.CharData:
			content = append(content, token...)
		case xml.StartElement:
			switch content = nil; token.Name.Local {
			case "property":
				current = property{}
				for _, attr := range token.Attr {
					current.set(attr.Name.Local, attr.Value)
				}
			case "include":
				if missing, err = p.include(token); missing == nil && err == nil {
					err = decoder.Skip()
				}
			case "fallback":
				missing = nil
			}
		case xml.EndElement:
			switch {
			case token.Name.Local == "include":
				err = missing
			case token.Name.Local == "property" && current.name != "":
				p.emit(current)
			case len(content) > 0: // An empty element sets nothing.
				current.set(token.Name.Local, string(content))
			}
		}
		if err != nil {
			return err
		}
	}
}

// include parses the file that an element names. That there is none is an error only if the element has no fallback.
func (p *parser) include(element xml.StartElement) (missing, err error) {
	for _, attr := range element.Attr {
		if attr.Name.Local != "href" {
			continue
		}
		if p.includes++; p.includes > maxIncludes {
			return nil, fmt.Errorf("there are more than %d includes; does %s include itself?", maxIncludes, attr.Value)
		}
		text, err := p.read(attr.Value)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("it includes %s, which doesn't exist, and has no xi:fallback", attr.Value), nil
		} else if err != nil {
			return nil, fmt.Errorf("include %s: %w", attr.Value, err)
		}
		if err = p.parse(text); err != nil && p.includes <= maxIncludes {
			err = fmt.Errorf("%s: %w", attr.Value, err)
		}
		return nil, err
	}
	return nil, nil
}

func (p *parser) read(href string) ([]byte, error) {
	if address, err := url.Parse(href); err == nil && address.Scheme == "file" {
		href = address.Path + address.Opaque
	} else if err == nil && address.Host != "" {
		return nil, errors.New("only files can be included; save it beside the others")
	}
	dirs := p.dirs
	if filepath.IsAbs(href) {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, href)
		if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err == nil && (!info.Mode().IsRegular() || info.Size() > maxIncludeSize) {
			return nil, fmt.Errorf("it is not a file of at most %d MiB", maxIncludeSize>>20)
		}
		return os.ReadFile(path)
	}
	return nil, fs.ErrNotExist
}
