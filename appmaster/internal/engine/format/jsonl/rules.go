package jsonl

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/refusal"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
	"github.com/bobbin/bobbin/internal/storage"
)

// This file and rules_read.go are for a Format with Rules. A record is then a line, or with MultiLine a file, and only
// its first value counts: an object is a row, and an array of them is several.

// eachRecords shows use each block of a piece's records, with a way to cut them.
func (f Format) eachRecords(text *format.Text, use func(block []byte, cut func(at int) (end, next int)) error) error {
	if f.MultiLine {
		return text.Whole(func(block []byte, _ int64) error {
			return use(append(block, '\n'), func(int) (int, int) { return len(block), len(block) + 1 })
		})
	}
	text.ByLines()
	return text.EachBlock(func(block []byte, _ int64) error {
		returns := bytes.IndexByte(block, '\r') >= 0
		return use(block, func(at int) (int, int) { return text.CutLine(block, at, returns) })
	})
}

func (f Format) summarizeByRules(ctx context.Context, input *format.Input) (format.Layout, error) {
	r := &reader{Format: f, Columns: f.Schema}
	layout := format.Layout{Rows: estimateRows(input, f.Schema), Reader: r, Corrupt: f.Rules.Corrupt}
	if at := slices.IndexFunc(input.Files, func(file format.File) bool { return file.Size > format.LongestRecord }); at >= 0 && f.MultiLine {
		return layout, refusal.Errorf("multiLine for %s, which has more than 1 GiB,", input.Files[at].Location).Instead("write an object a line")
	}
	if f.Schema == nil {
		findings, err := format.Summarize[finding](ctx, input, "infer the types of "+storage.Base(input.Files[0].Location), r)
		if err != nil {
			return layout, err
		}
		all := mergeFindings(findings)
		t, _ := (&shape{Fields: &all.Columns}).typeByRules(f.Rules)
		r.Columns, layout.Rows = t.Fields(), all.Rows
	}
	layout.Schema = r.Columns
	return layout, f.Rules.Check(r.Columns)
}

var errNoObject = errors.New(`a record is no JSON object (MALFORMED_RECORD_IN_PARSING); mend it, or use mode="PERMISSIVE"`)

func (r *reader) summarizeByRules(piece *format.Piece) (any, error) {
	text, err := format.OpenText(piece, r.Format.TextOptions)
	if err != nil {
		return nil, err
	}
	o, err := newRuledObserver(r.Format.Rules)
	if err != nil {
		return nil, err
	}
	var found finding
	root, corrupt := shape{Fields: &found.Columns}, false
	found.Columns.Exact = true
	err = r.Format.eachRecords(text, func(block []byte, cut func(int) (int, int)) error {
		for at, valid := 0, utf8.Valid(block); at < len(block); found.Rows++ {
			end, next := cut(at)
			if !(valid || utf8.Valid(block[at:end])) || !o.record(&root, block[at:end]) {
				if corrupt = true; o.rules.Mode == textvalue.FailFast {
					return piece.Invalid("%s: %w", format.Excerpt(block[at:end]), errNoObject)
				}
			}
			if at = next; o.fields > vector.MaxFields {
				return piece.Invalid("has more than %d different keys; give a schema with the ones to read", vector.MaxFields)
			}
		}
		return nil
	})
	if corrupt && o.rules.Mode == textvalue.Permissive {
		at := found.Columns.number(o.rules.Corrupt)
		found.Columns.Shapes[at].Text = true
	}
	return found, err
}

// ruledObserver takes values into shapes as Spark does.
type ruledObserver struct {
	rules     *jsonvalue.Rules
	decoder   *jsonvalue.Decoder
	document  jsonvalue.Document
	fields    int // that it has added to structs
	unescaped []byte
}

func newRuledObserver(rules *jsonvalue.Rules) (*ruledObserver, error) {
	decoder, err := rules.NewDecoder()
	return &ruledObserver{rules: rules, decoder: decoder, document: jsonvalue.Document{Syntax: rules.Syntax}}, err
}

// record takes in a record's rows, and returns false if it is malformed.
func (o *ruledObserver) record(root *shape, text []byte) bool {
	d := &o.document
	if !d.Read(text) {
		return d.IsBlank()
	} else if d.Text[d.Start] == '{' {
		o.observe(root, d.Start, 0)
		return true
	}
	own := new(shape)
	for o.observe(own, d.Start, 0); own.Elements != nil && own.kinds() == 1; {
		own = own.Elements
	}
	if own.kinds() > vector.Bit(own.Fields != nil) {
		return false
	}
	root.merge(own)
	return true
}

// observe takes in the value at an offset in the document, and returns where it ends.
func (o *ruledObserver) observe(s *shape, at, depth int) (end int) {
	text := o.document.Text
	switch first := text[at]; {
	case s.Text:
		return jsonvalue.SkipValue(text, at, 0)
	case (first == '[' || first == '{') && depth > vector.MaxDepth:
		s.Text = true
		return jsonvalue.SkipValue(text, at, 0)
	case first == '[':
		elements := made(&s.Elements)
		return jsonvalue.EachItem(text, at, func(at int) int { return o.observe(elements, at, depth+1) })
	case first == '{':
		return o.observeObject(made(&s.Fields), at, depth+1)
	}
	end = jsonvalue.SkipValue(text, at, 0)
	if own := o.decoder.TypeOf(text[at:end]); own != s.Inferred {
		s.Inferred = textvalue.Wider(s.Inferred, own)
		s.Text = s.Inferred.Kind == vector.KindString
	}
	return end
}

func (o *ruledObserver) observeObject(m *members, at, depth int) (end int) {
	m.Exact = true
	m.objects++
	usual := 0
	return jsonvalue.EachItem(o.document.Text, at, func(at int) int {
		key, value := jsonvalue.SkipKey(o.document.Text, at)
		known := len(m.Names)
		o.unescaped = jsonvalue.AppendUnescaped(o.unescaped[:0], key)
		i := m.numberAt(o.unescaped, usual)
		o.fields += len(m.Names) - known
		m.Shapes[i].Repeated = m.Shapes[i].Repeated || m.last[i] == m.objects
		m.last[i], usual = m.objects, i+1
		return o.observe(m.Shapes[i], value, depth)
	})
}

// typeByRules returns false for a field that Spark leaves out: one that never has a key, or perhaps never a value.
func (s *shape) typeByRules(rules *jsonvalue.Rules) (vector.Type, bool) {
	switch {
	case s.Text || s.kinds() > 1:
		return vector.String, true
	case s.Elements != nil:
		element, ok := s.Elements.typeByRules(rules)
		return vector.List(element), ok
	case s.Fields == nil:
		return cmp.Or(s.Inferred, vector.String), s.kinds() > 0 || !rules.DropIfAllNull
	}
	var fields vector.Schema
	for i, name := range s.Fields.Names {
		if t, ok := s.Fields.Shapes[i].typeByRules(rules); ok && name != "" {
			fields = append(fields, slices.Repeat(vector.Schema{{Name: name, Type: t}}, 1+vector.Bit(s.Fields.Shapes[i].Repeated))...)
		}
	}
	return vector.Struct(sortedByName(fields)...), len(fields) > 0
}

// TypeOf infers the type of one text, as schema_of_json does.
func TypeOf(text []byte, rules *jsonvalue.Rules) (vector.Type, error) {
	o, err := newRuledObserver(rules)
	if err != nil {
		return vector.Null, err
	}
	var s shape
	if o.document.Read(text) {
		o.observe(&s, o.document.Start, 0)
	} else if !o.document.IsBlank() {
		return vector.Null, fmt.Errorf("%s is not JSON", format.Excerpt(text))
	}
	t, ok := s.typeByRules(rules)
	if !ok && t.Kind != vector.KindStruct && (t.Kind != vector.KindList || t.Elem.Kind != vector.KindStruct) {
		return vector.String, nil
	}
	return t, nil
}
