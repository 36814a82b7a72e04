package cluster

import (
	"io"
	"net/http"
	"net/http/cookiejar"

	"github.com/bobbin/bobbin/test/must"
)

// Browse signs in by `bobbin ui`. It returns the address of an application's page, and a browser that follows redirects.
func (s Shell) Browse(application string) (page string, visit func(url string) (text, landed string)) {
	browser := http.Client{Jar: must.Get(cookiejar.New(nil))}
	visit = func(url string) (text, landed string) {
		response, err := browser.Do(must.Get(http.NewRequestWithContext(s.T.Context(), http.MethodGet, url, nil)))
		if err != nil {
			s.T.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		return string(must.Get(io.ReadAll(response.Body))), response.Request.URL.String()
	}
	_, page = visit(s.Go("ui", application, "--no-browser").Await(`http://\S+`))
	return page, visit
}
