package cmdline

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/internal/conf"
)

// checked is a string flag whose value must pass check. Its usage names the value in back quotes.
func checked(name, value, usage string, check func(string) error) *cli.StringFlag {
	return &cli.StringFlag{
		Name: name, Value: value, DefaultText: value, Usage: usage,
		Action: func(_ *cli.Context, text string) error {
			if err := check(text); err != nil {
				return Usagef("--%s: %w", name, err)
			}
			return nil
		},
	}
}

// ChoiceFlag is a flag that takes one of the words that its usage lists, as in "`fair|fifo`". Read it with String.
func ChoiceFlag(name, value, usage string) *cli.StringFlag {
	choices := strings.Split(choicePattern.FindString(usage), "|")
	return checked(name, value, usage, func(text string) error {
		if !slices.Contains(choices, text) {
			return fmt.Errorf("%q is not one of %s", text, strings.Join(choices, ", "))
		}
		return nil
	})
}

// SizeFlag is a flag that takes a size, such as 512m. Read it with Size.
func SizeFlag(name, value, usage string) *cli.StringFlag {
	return checked(name, value, usage, func(text string) error {
		size, err := conf.ParseSize(text, conf.MiB)
		if err == nil && size == 0 {
			return fmt.Errorf("%q is too small; write a size such as 512m or 4g", text)
		}
		return err
	})
}

// Size returns a SizeFlag's value, or 0 if it has none.
func Size(c *cli.Context, name string) conf.Size {
	size, _ := conf.ParseSize(c.String(name), conf.MiB)
	return size
}

// TimeFlag is a flag that takes a length of time, such as 2min. Read it with Time.
func TimeFlag(name, value, usage string) *cli.StringFlag {
	return checked(name, value, usage, func(text string) error {
		_, err := conf.ParseDuration(text, time.Second)
		return err
	})
}

// Time returns a TimeFlag's value, or 0 if it has none.
func Time(c *cli.Context, name string) time.Duration {
	d, _ := conf.ParseDuration(c.String(name), time.Second)
	return d
}

// CountFlag is a flag that takes a whole number from low to high. Read it with Int.
func CountFlag(name string, value, low, high int, usage string) *cli.IntFlag {
	return &cli.IntFlag{
		Name: name, Value: value, Usage: usage,
		Action: func(_ *cli.Context, n int) error {
			if n < low || n > high {
				return Usagef("--%s: %d is out of range; give %d to %d", name, n, low, high)
			}
			return nil
		},
	}
}

// ListFlag is a flag that may be repeated. Read it with StringSlice, or with Pairs if it takes KEY=VALUE.
func ListFlag(name, usage string) *cli.StringSliceFlag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, KeepSpace: true}
}

// Pairs returns a ListFlag's KEY=VALUE entries. The last value of a key wins.
func Pairs(c *cli.Context, name string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, entry := range c.StringSlice(name) {
		key, value, ok := strings.Cut(entry, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return nil, Usagef("--%s: %q is not KEY=VALUE", name, entry)
		}
		pairs[key] = value
	}
	return pairs, nil
}
