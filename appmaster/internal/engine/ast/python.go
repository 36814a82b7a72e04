package ast

import (
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// PythonKind says what a Python function takes and returns. The numbers are those that PySpark sends.
type PythonKind int

// The kinds of Python function that can run.
const (
	PlainUDF            PythonKind = 100
	ArrowOptimizedUDF   PythonKind = 101
	PandasUDF           PythonKind = 200
	ApplyInPandas       PythonKind = 201
	PandasAggregate     PythonKind = 202
	PandasWindow        PythonKind = 203 // what a PandasAggregate becomes over a window
	PandasIteratorUDF   PythonKind = 204
	MapInPandas         PythonKind = 205
	CogroupInPandas     PythonKind = 206
	MapInArrow          PythonKind = 207
	ApplyInArrow        PythonKind = 209
	CogroupInArrow      PythonKind = 210
	ApplyInArrowChunks  PythonKind = 215 // which gets a group as an iterator
	ApplyInPandasChunks PythonKind = 216
	ArrowUDF            PythonKind = 250
	ArrowIteratorUDF    PythonKind = 251
	ArrowAggregate      PythonKind = 252
	ArrowWindow         PythonKind = 253
)

func (k PythonKind) is(kinds ...PythonKind) bool { return slices.Contains(kinds, k) }

// IsScalar reports whether a function makes a value for each row, a batch at a time.
func (k PythonKind) IsScalar() bool { return k.is(PlainUDF, ArrowOptimizedUDF, PandasUDF, ArrowUDF) }

// IsIterator reports whether a function makes a value for each row, from an iterator of all of a partition's batches.
func (k PythonKind) IsIterator() bool { return k.is(PandasIteratorUDF, ArrowIteratorUDF) }

// IsAggregate reports whether a function makes a value for each group.
func (k PythonKind) IsAggregate() bool { return k.is(PandasAggregate, ArrowAggregate) }

// OverWindow is the kind of an aggregate function's call over a window.
func (k PythonKind) OverWindow() PythonKind { return k + PandasWindow - PandasAggregate }

// IsMap reports whether a function makes rows from a partition's.
func (k PythonKind) IsMap() bool { return k.is(MapInPandas, MapInArrow) }

// IsGroupMap reports whether a function makes rows from a group's.
func (k PythonKind) IsGroupMap() bool {
	return k.is(ApplyInPandas, ApplyInArrow, ApplyInPandasChunks, ApplyInArrowChunks)
}

// IsCogroupMap reports whether a function makes rows from two relations' groups of the same key.
func (k PythonKind) IsCogroupMap() bool { return k.is(CogroupInPandas, CogroupInArrow) }

// PythonFunction is one of a script's functions.
type PythonFunction struct {
	Name             string
	Kind             PythonKind
	Pickle           []byte      // of the function and its result's type
	Version          string      // of the Python that pickled it, as in 3.11
	Result           vector.Type // a struct, if it makes rows
	NotNull          []bool      // which columns of those rows are declared to have no nulls
	Nondeterministic bool
	Artifacts        []Artifact
}

// Artifact is a file that a session has added for its Python functions.
type Artifact struct {
	Name    string // as in pyfiles/helpers.zip, files/stop_words.txt or archives/model.tar.gz#model
	Content []byte
}

type (
	// PythonCall applies a scalar, iterator or aggregate function. Its last arguments may be Keywords.
	PythonCall struct{ Function PythonFunction }
	// PythonMap is the rows that a function makes of its input's partitions or groups, or of two inputs' groups.
	PythonMap struct {
		Function PythonFunction
		Keys     [][]*Expr // for each input, unless the function takes partitions
	}
)

func (PythonCall) isExprOp() {}
func (PythonMap) isOp()      {}

// Title is the name of the call's column.
func (c PythonCall) Title(args []string) string {
	return c.Function.Name + "(" + strings.Join(args, ", ") + ")"
}
