package parquet

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	spec "github.com/parquet-go/parquet-go/format"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/sparkschema"
)

const sparkSchemaKey = "org.apache.spark.sql.parquet.row.metadata"

// provenance is what must be known of the program that wrote a file to read it right.
type provenance struct {
	julianDates, julianTimestamps, julianInt96 bool
	zone                                       *time.Location

	// ordersUnusual is whether its statistics are right for decimals held as bytes and for unsigned integers. Several
	// writers have compared those as their physical type.
	ordersUnusual bool
	shortChunks   bool        // the size of a column chunk leaves out its dictionary's header
	sparkType     vector.Type // of a row, if it has intervals or voids
}

var versionPattern = regexp.MustCompile(`(\d+)\.(\d+)(?:\.(\d+))?`)

// before reports whether the first version in a text is older than the given one, or there is none.
func before(text string, version ...int) bool {
	found := make([]int, 3)
	for i, part := range versionPattern.FindStringSubmatch(text) {
		if i > 0 {
			found[i-1], _ = strconv.Atoi(part)
		}
	}
	return slices.Compare(found[:len(version)], version) < 0
}

func provenanceOf(metadata *fileMetadata) (p *provenance, err error) {
	p = &provenance{zone: time.UTC}
	switch program, version, _ := strings.Cut(metadata.CreatedBy, " "); program {
	case "parquet-mr":
		p.ordersUnusual, p.shortChunks = true, before(version, 1, 2, 9)
	case "parquet-cpp-arrow":
		p.ordersUnusual = !before(version, 4)
	case "bobbin", "DuckDB":
		p.ordersUnusual = true
	}
	var zone string
	for _, property := range metadata.Properties {
		switch value := property.Value; property.Key {
		case "org.apache.spark.version":
			p.julianTimestamps, p.julianInt96 = p.julianTimestamps || before(value, 3), p.julianInt96 || before(value, 3, 1)
		case "org.apache.spark.legacyDateTime":
			p.julianTimestamps = true
		case "org.apache.spark.legacyINT96":
			p.julianInt96 = true
		case "org.apache.spark.timeZone":
			zone = value
		case "writer.date.proleptic": // Hive's
			p.julianDates = value == "false"
		case sparkSchemaKey:
			if strings.Contains(value, `"interval `) || strings.Contains(value, `"void"`) {
				schema, _ := sparkschema.Parse(value) // Spark too ignores one that it can't read.
				p.sparkType = vector.Struct(schema...)
			}
		}
	}
	if p.julianDates = p.julianDates || p.julianTimestamps; zone != "" && (p.julianTimestamps || p.julianInt96) {
		if p.zone, err = vector.LoadZone(zone); err != nil {
			return nil, fmt.Errorf("is in Spark's legacy calendar, which depends on its writer's time zone, but %w", err)
		}
	}
	return p, nil
}

// adjust sets what depends on the writer in a leaf.
func (p *provenance) adjust(c *column) {
	switch kind := c.Type.Kind; {
	case kind == vector.KindDate && p.julianDates, c.physical == spec.Int96 && p.julianInt96,
		kind == vector.KindTimestamp && c.physical == spec.Int64 && p.julianTimestamps:
		c.julian = p.zone
	}
	unusual := c.physical >= spec.ByteArray && c.Type.IsNumeric() || c.unsigned && c.Type.Kind > vector.KindInt32
	c.ordered = (p.ordersUnusual || !unusual) && c.physical != spec.Int96 && c.Type.Kind != vector.KindUnsupported && c.Type.Kind != vector.KindNull
}

// inSpark is the type that Spark infers. One that it refuses is unsupported.
func (c *column) inSpark() vector.Type {
	switch {
	case c.Type.IsNested():
		types := c.Type.Children()
		for i, child := range c.children {
			types[i] = child.inSpark()
		}
		return c.Type.WithChildren(types)
	case c.Type.Kind == vector.KindNull && !c.void:
		return plainType(c.physical)
	case c.unit == time.Nanosecond:
		return vector.Unsupported("timestamp in nanoseconds")
	case c.foreign != "":
		return vector.Unsupported(c.foreign)
	}
	return c.Type
}

// markIntervals gives the integers that Spark's own schema calls intervals that type, and notes its voids.
func (c *column) markIntervals(spark vector.Type) {
	switch {
	case spark.Kind == vector.KindYearMonth && c.Type.Kind == vector.KindInt32, spark.Kind == vector.KindDayTime && c.Type.Kind == vector.KindInt64:
		c.Type = spark
	case spark.Kind == vector.KindNull:
		c.void = true
	case spark.IsNested() && spark.Kind == c.Type.Kind:
		types, others := c.Type.Children(), spark.Children()
		for i, child := range c.children {
			at := i
			if spark.Kind == vector.KindStruct {
				at = indexOf(spark.Fields(), child.Name, i)
			}
			if at >= 0 {
				child.markIntervals(others[at])
			}
			types[i] = child.Type
		}
		c.Type = c.Type.WithChildren(types)
	}
}
