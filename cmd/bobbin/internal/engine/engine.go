// Package engine decides, before anything starts, whether a .py or a .jar runs on Apache Spark or on bobbin's own engine.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/native"
	"github.com/bobbin/bobbin/appmaster/native/signs"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/internal/spark/sparkenv"
	"github.com/bobbin/bobbin/internal/spark/sparksubmit"
)

// Choice is settings.SparkEngine or settings.NativeEngine, and why if it wasn't the user who chose.
type Choice struct{ Name, Because string }

// String is the text for the user, and for Application.Engine.
func (c Choice) String() string {
	if c.Because == "" {
		return c.Name
	}
	return c.Name + ", because " + c.Because
}

// Choose takes all of a program's settings, with the user's defaults.
func Choose(ctx context.Context, program string, flags sparksubmit.Flags, values settings.Values) (Choice, error) {
	// The rest may be settings that only Spark can judge.
	if err := settings.Engine.Check(values); err != nil {
		return Choice{}, cmdline.WithStatus(cmdline.Refused, err)
	}
	asked := settings.Engine.Get(values)
	if asked == settings.SparkEngine {
		return Choice{Name: asked}, nil
	}
	need := needOfSpark(program, flags, values)
	if asked == settings.NativeEngine {
		if need != "" {
			return Choice{}, cmdline.Usagef("%s; use --engine spark, or --engine auto", need)
		}
		return Choice{Name: asked}, nil
	}
	if need = cmp.Or(need, signs.Find(program, conf.CommaList(settings.PyFiles.Get(values)))); need != "" {
		return Choice{settings.SparkEngine, need}, nil
	}
	python, packages := native.MissingClient(ctx, values)
	if packages == "" {
		return Choice{settings.NativeEngine, "nothing in the script or its settings needs Apache Spark"}, nil
	}
	need = fmt.Sprintf("%s lacks %s, which PySpark's Connect client needs", python, packages)
	if _, err := sparkenv.FindHome(ctx); err != nil {
		return Choice{}, cmdline.Usagef("neither engine can run this: %s, and %w; for the native engine, run `%s -m pip install %s`", need, err, python, packages)
	}
	return Choice{settings.SparkEngine, need}, nil
}

// needOfSpark says what in a submission's flags and settings the native engine can't follow, if anything.
func needOfSpark(program string, flags sparksubmit.Flags, values settings.Values) string {
	if !spark.IsPython(program) {
		return "a jar needs a JVM"
	} else if flag := flags.JVMFlag(); flag != "" {
		return "--" + flag + " needs a JVM"
	} else if unsupported, ok := errors.AsType[*native.Unsupported](native.CheckSettings(values)); ok {
		return "the native engine doesn't follow " + unsupported.What
	} else if err := values.Check(); err != nil && settings.Engine.Get(values) == settings.AutoEngine {
		return "the native engine can't take " + err.Error()
	}
	return ""
}

// FindSpark returns the Spark for a program, or says what else could run it.
func (c Choice) FindSpark(ctx context.Context, program string) (*sparkenv.Home, error) {
	home, err := sparkenv.FindHome(ctx)
	switch {
	case err != nil && c.Because != "":
		return nil, cmdline.Usagef("this needs --engine spark, because %s; but %w", c.Because, err)
	case errors.Is(err, sparkenv.ErrNoSpark) && spark.IsPython(program):
		return nil, cmdline.Usagef("%w; or use --engine native, which needs neither Spark nor Java", err)
	}
	return home, cmdline.WithStatus(cmdline.Refused, err)
}
