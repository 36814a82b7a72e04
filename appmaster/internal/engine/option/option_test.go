package option_test

import (
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/internal/engine/option"
)

func TestNoOptionIsIgnoredByOversight(t *testing.T) {
	for _, c := range []struct{ name, value, complaint string }{
		{"HEADER", "true", ""},
		{"header", "perhaps", "header"},
		{"rows", "many", "rows"},
		{"password", "hunter2", "password"},
	} {
		set := option.New(map[string]string{c.name: c.value})
		header, rows := set.Flag("header", false), set.Number("rows", 7)
		switch err := set.Done(); {
		case c.complaint == "" && (err != nil || !header || rows != 7):
			t.Errorf("%s=%s gave %v, %d and %v", c.name, c.value, header, rows, err)
		case c.complaint != "" && (err == nil || !strings.Contains(err.Error(), c.complaint) || strings.Contains(err.Error(), "hunter2")):
			t.Errorf("%s=%s gave the error %v", c.name, c.value, err)
		}
	}
}
