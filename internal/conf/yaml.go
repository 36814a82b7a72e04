package conf

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// DecodeYAML lays a document over the struct that into points to. A key that the struct lacks is an error,
// which names the line and the nearest key.
func DecodeYAML(text []byte, into any) error {
	decoder, found := yaml.NewDecoder(bytes.NewReader(text)), false
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && unseenBlank.Match(text):
			return fmt.Errorf("%w; the file has tabs or no-break spaces, where YAML wants plain spaces", err)
		case err != nil:
			return err
		case document.Content[0].Tag == "!!null":
			continue
		case found:
			return atLine(&document, errors.New("the file has more than one document; remove the --- between them"))
		}
		if err := decode(document.Content[0], into); err != nil {
			return err
		}
		found = true
	}
}

var unseenBlank = regexp.MustCompile(`(?m)^ *\t|\x{A0}`)

// SetYAML is DecodeYAML for one value under a dotted key, as in Put.
func SetYAML(key, value string, into any) error {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	Put(mapping, key, value)
	return decode(mapping, into)
}

// Put sets a dotted key, such as agent.health.maxDiskUse, in a mapping. A value in [] or {} is a list or a map.
func Put(mapping *yaml.Node, key, value string) {
	node := mapping
	for name := range strings.SplitSeq(key, ".") {
		if node.Kind != yaml.MappingNode {
			*node = yaml.Node{Kind: yaml.MappingNode}
		}
		at := 0
		for at < len(node.Content) && node.Content[at].Value != name {
			at += 2
		}
		if at == len(node.Content) {
			node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: name}, &yaml.Node{})
		}
		node = node.Content[at+1]
	}
	*node = yaml.Node{Kind: yaml.ScalarNode, Value: value}
	var document yaml.Node
	if strings.IndexAny(value, "[{") == 0 && yaml.Unmarshal([]byte(value), &document) == nil {
		*node = *document.Content[0]
	}
}

func decode(node *yaml.Node, into any) error {
	if err := checkNode(node, reflect.TypeOf(into), ""); err != nil {
		return err
	}
	return node.Decode(into)
}

// checkNode finds unknown keys and bad values. The library would name them by Go's types, or not at all.
func checkNode(node *yaml.Node, t reflect.Type, path string) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	sample := reflect.New(t).Interface()
	_, readsText := sample.(encoding.TextUnmarshaler)
	_, readsYAML := sample.(yaml.Unmarshaler)
	switch kind := t.Kind(); {
	case readsText || readsYAML:
	case node.Kind == yaml.MappingNode && (kind == reflect.Struct || kind == reflect.Map):
		return checkMapping(node, t, path)
	case node.Kind == yaml.SequenceNode && kind == reflect.Slice:
		for _, item := range node.Content {
			if err := checkNode(item, t.Elem(), path); err != nil {
				return err
			}
		}
		return nil
	}
	err := node.Decode(sample)
	// The library would cut 1.5 down to 1.
	fraction := node.ShortTag() == "!!float" && reflect.Zero(t).CanInt() && !readsText
	if _, wrongType := errors.AsType[*yaml.TypeError](err); (wrongType || fraction) && !readsYAML {
		err = fmt.Errorf("expected %s", expected(t.Kind()))
	}
	if err != nil && path != "" {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return atLine(node, err)
}

func checkMapping(node *yaml.Node, t reflect.Type, path string) error {
	fields := fieldsOf(t)
	for pair := range slices.Chunk(node.Content, 2) {
		key, field := pair[0], fields[pair[0].Value]
		full := strings.TrimPrefix(path+"."+key.Value, ".")
		switch {
		case key.Tag == "!!merge":
			field, full = t, path
		case t.Kind() == reflect.Map:
			field = t.Elem()
		case field == nil:
			known := slices.Sorted(maps.Keys(fields))
			if nearest := Nearest(key.Value, known); nearest != "" {
				return atLine(key, fmt.Errorf("unknown key %q; did you mean %s?", full, nearest))
			}
			return atLine(key, fmt.Errorf("unknown key %q; the keys here are %s", full, strings.Join(known, ", ")))
		}
		if err := checkNode(pair[1], field, full); err != nil {
			return err
		}
	}
	return nil
}

func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		field := t.Field(i)
		switch name, options, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
		case options == "inline":
			maps.Copy(fields, fieldsOf(field.Type))
		case name == "" && field.IsExported():
			fields[strings.ToLower(field.Name)] = field.Type
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	return fields
}

func expected(kind reflect.Kind) string {
	switch kind {
	case reflect.Struct, reflect.Map:
		return "keys with values, as in `key: value`"
	case reflect.Slice:
		return "a list, as in [a, b]"
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "one value"
	case reflect.Float32, reflect.Float64:
		return "a number, without quotes"
	default:
		return "a whole number, without quotes"
	}
}

func atLine(node *yaml.Node, err error) error {
	if err == nil || node.Line == 0 {
		return err
	}
	return fmt.Errorf("line %d: %w", node.Line, err)
}
