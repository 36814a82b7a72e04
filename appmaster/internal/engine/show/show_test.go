package show

import "testing"

func TestExactTextCountsAsJavaDoes(t *testing.T) {
	for _, c := range []struct {
		style      Style
		cell, want string
	}{
		{Style{Exact: true}, "a\t\x1b", "+----+\n|x   |\n+----+\n|a\\t\x1b|\n+----+\nonly showing top 1 row"},
		{Style{}, "a\t\x1b", "+-------+\n|x      |\n+-------+\n|a\\t\\x1b|\n+-------+\nonly showing top 1 row\n"},
		{Style{Exact: true, Truncate: 6}, "日😀😀😀", "+-------+\n|      x|\n+-------+\n|日😀...|\n+-------+\nonly showing top 1 row"},
		{Style{Exact: true, Truncate: 3, Vertical: true}, "😀😀", "-RECORD 0--\n x   | 😀? \nonly showing top 1 row"},
	} {
		if got := c.style.Text(Lines{{"x"}, {c.style.cut(c.style.Escape(c.cell))}, {""}}, 1); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.style, got, c.want)
		}
	}
}

func TestHTMLIsEscaped(t *testing.T) {
	const want = "<table border='1'>\n<tr><th>a&lt;</th><th>b</th></tr>\n<tr><td>&eacute;&amp;</td><td>&quot;'</td></tr>\n</table>\n"
	if got := HTML(Lines{{"a<", "b"}, {"é&", `"'`}}, 1); got != want {
		t.Errorf("got %q", got)
	}
}
