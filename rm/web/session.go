package web

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/rm/identity"
)

// Browsers send a cookie to every port of its host, but only beneath its path. So each session has a path that nobody
// can guess, its prefix, beneath which every page is served again. Links in the pages leave the prefix out, so that
// they can be shared, and are sent on to that of the page that they were followed from.

var sessionPrefix = regexp.MustCompile(`^/s/[0-9a-f]{24}\b`)

func prefixOf(session string) string { return fmt.Sprintf("/s/%.12x", sha256.Sum256([]byte(session))) }

type prefixKey struct{}

// prefix is the one that r came with, if any.
func prefix(r *http.Request) string {
	found, _ := r.Context().Value(prefixKey{}).(string)
	return found
}

func beneathPrefixes(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if found := sessionPrefix.FindString(r.URL.Path); found != "" {
			http.StripPrefix(found, next).ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), prefixKey{}, found)))
		} else if from := referringPrefix(r); from != "" && !strings.HasPrefix(r.URL.Path, "/static/") {
			http.Redirect(w, r, from+r.URL.RequestURI(), http.StatusTemporaryRedirect)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func referringPrefix(r *http.Request) string {
	if from, err := url.Parse(r.Referer()); err == nil && from.Host == r.Host {
		return sessionPrefix.FindString(from.Path)
	}
	return ""
}

// handler answers a signed-in user, or returns the error to answer with.
type handler func(http.ResponseWriter, *request) error

func (s *Site) signedIn(handle handler) http.Handler {
	return s.admitting(func(*http.Request) string { return "" }, handle)
}

// admitting takes a user's token, or a session for the application that scope returns: none, for the pages.
func (s *Site) admitting(scope func(*http.Request) string, handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		credentials := identity.Credentials{Token: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), Application: scope(r)}
		if cookie, err := r.Cookie(cookieName); err == nil && prefixOf(cookie.Value) == prefix(r) {
			credentials.Session = cookie.Value
		}
		ctx, user, err := s.cluster.Authenticate(r.Context(), credentials)
		asked := &request{Request: r, user: user}
		if err == nil {
			asked.Request = r.WithContext(ctx)
			err = handle(w, asked)
		}
		if err != nil {
			refuse(w, asked, err)
		}
	})
}

func (s *Site) signIn(w http.ResponseWriter, r *http.Request) {
	// Another site could otherwise sign a browser in as somebody else.
	if from := r.Header.Get("Sec-Fetch-Site"); from == "cross-site" || from == "same-site" {
		refuse(w, &request{Request: r}, status.Error(codes.PermissionDenied, "another site can't sign you in; paste the link from `bobbin ui` into the address bar"))
		return
	}
	session, err := s.cluster.Redeem(r.URL.Query().Get("ticket"))
	if err != nil {
		refuse(w, &request{Request: r}, err)
		return
	}
	next := "/cluster"
	if id, err := ids.ParseApplication(r.URL.Query().Get("application")); err == nil {
		next = applicationPath(id.String())
	}
	http.Redirect(w, r, giveSession(w, session)+next, http.StatusSeeOther)
}

func (s *Site) signOut(w http.ResponseWriter, r *request) error {
	if err := s.cluster.SignOut(r.Context()); err != nil {
		return err
	}
	setCookie(w, prefix(r.Request), "", -1)
	http.Redirect(w, r.Request, "/cluster", http.StatusSeeOther)
	return nil
}

const cookieName = "bobbin"

// giveSession returns the session's prefix.
func giveSession(w http.ResponseWriter, session string) string {
	setCookie(w, prefixOf(session), session, int(identity.SessionLifetime.Seconds()))
	return prefixOf(session)
}

func setCookie(w http.ResponseWriter, prefix, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, Path: prefix + "/", MaxAge: seconds, Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}
