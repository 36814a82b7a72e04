package govalue

import (
	"reflect"
	"time"
	"unsafe"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Column gives one column's values as a slice of T, or takes them so. Each goroutine needs a copy of its own.
type Column[T any] struct {
	Field
	buffer []T
}

// ColumnOf returns the Column of a type.
func ColumnOf[T any]() (Column[T], error) {
	c, err := codecOf(reflect.TypeFor[T]())
	return Column[T]{Field: Field{Field: vector.Field{Type: c.sqlType}, codec: c}}, err
}

// Slots returns a place for each of v's rows: v's own memory, if that holds values as Go does.
func (c *Column[T]) Slots(v *vector.Vector) []T {
	switch {
	case !c.codec.native:
		c.buffer = vector.Sized(c.buffer, v.Len())
		return c.buffer
	case v.Type.Kind == vector.KindDouble:
		return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(v.Floats))), v.Len())
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(v.Ints))), v.Len())
}

// Read returns v's values. The slice must only be read, and only until v changes, but its elements may be kept.
func (c *Column[T]) Read(v *vector.Vector, zone *time.Location) ([]T, error) {
	values := c.Slots(v)
	if c.codec.native {
		return values, c.codec.checkNulls(v)
	}
	return values, c.codec.readAll(v, placesOf(values, zone))
}

// Write makes v the values that were put in its Slots.
func (c *Column[T]) Write(v *vector.Vector) error {
	if c.codec.native {
		return nil
	}
	v.Reset()
	return c.codec.write(v, placesOf(c.buffer, nil))
}

func placesOf[T any](values []T, zone *time.Location) places {
	return places{unsafe.Pointer(unsafe.SliceData(values)), unsafe.Sizeof(values[0]), len(values), zone}
}
