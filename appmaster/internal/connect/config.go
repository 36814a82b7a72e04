package connect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/metadata"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/proto/spark"
)

// The settings of the server itself. With these two, a client sends its plans uncompressed.
var ownSettings = map[string]string{
	"spark.connect.session.planCompression.threshold":        "-1",
	"spark.connect.session.planCompression.defaultAlgorithm": "NONE",
}

// Config reads and changes a session's settings.
func (s *Server) Config(ctx context.Context, req *spark.ConfigRequest) (*spark.ConfigResponse, error) {
	c, err := s.open(req)
	if err != nil {
		return nil, err
	}
	c.noteFrames(ctx)
	out := &spark.ConfigResponse{SessionId: c.id, ServerSessionId: c.serverID}
	add := func(key string, value *string) { out.Pairs = append(out.Pairs, &spark.Pair{Key: key, Value: value}) }
	switch kind := req.Operation.GetKind().(type) {
	case *spark.ConfigOperation_Set:
		for _, pair := range kind.Set.Pairs {
			if err := c.Set(pair.Key, pair.GetValue()); err != nil && !kind.Set.GetSilent() {
				return nil, err
			} else if err != nil {
				out.Warnings = append(out.Warnings, err.Error())
			}
		}
	case *spark.ConfigOperation_Unset:
		for _, key := range kind.Unset.Values {
			if key != "" {
				c.Unset(key)
			}
		}
	case *spark.ConfigOperation_Get:
		for _, key := range kind.Get.Values {
			value := c.setting(key)
			if value == nil && strings.HasPrefix(key, "spark.sql.") { // Spark may have a default.
				return nil, c.report(ast.Unsupportedf("the setting %s", key))
			} else if value == nil {
				return nil, fmt.Errorf("there is no setting %q; give a default to get (SQL_CONF_NOT_FOUND)", key)
			}
			add(key, value)
		}
	case *spark.ConfigOperation_GetOption:
		for _, key := range kind.GetOption.Values {
			add(key, c.setting(key))
		}
	case *spark.ConfigOperation_GetWithDefault:
		for _, pair := range kind.GetWithDefault.Pairs {
			if value, set := c.Settings()[pair.Key]; set {
				add(pair.Key, &value)
			} else {
				add(pair.Key, pair.Value)
			}
		}
	case *spark.ConfigOperation_GetAll:
		values := c.Shown()
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if rest, ok := strings.CutPrefix(key, kind.GetAll.Value); ok {
				add(rest, new(values[key]))
			}
		}
	case *spark.ConfigOperation_IsModifiable:
		for _, key := range kind.IsModifiable.Values {
			isSQL := strings.HasPrefix(key, "spark.sql.")
			if isSQL && c.setting(key) == nil {
				return nil, c.report(ast.Unsupportedf("the setting %s", key))
			}
			add(key, new(strconv.FormatBool(isSQL && key != "spark.sql.warehouse.dir" && key != "spark.sql.catalogImplementation")))
		}
	default:
		return nil, ast.Unsupportedf("that call of spark.conf")
	}
	return out, nil
}

// noteFrames reads the header that a script's launcher adds to each call.
func (c *client) noteFrames(ctx context.Context) {
	for _, text := range metadata.ValueFromIncomingContext(ctx, "bobbin-frames") {
		if count, err := strconv.ParseInt(text, 10, 64); err == nil {
			c.FramesMade(count)
		}
	}
}

func (c *client) setting(key string) *string {
	if value, ok := ownSettings[key]; ok {
		return &value
	} else if value, ok = c.Get(key); ok {
		return &value
	}
	return nil
}
