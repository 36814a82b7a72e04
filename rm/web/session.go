package web

import (
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/ids"
)

// SessionLifetime is how long a browser stays signed in.
const SessionLifetime = 12 * time.Hour

// handler answers a signed-in user, or returns the error to answer with.
type handler func(http.ResponseWriter, *request) error

func (s *Site) signedIn(handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var session string
		if cookie, err := r.Cookie(s.cookie); err == nil {
			session = cookie.Value
		}
		ctx, user, err := s.cluster.Authenticate(r.Context(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), session)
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
	s.setCookie(w, session, int(SessionLifetime.Seconds()))
	next := "/cluster"
	if id, err := ids.ParseApplication(r.URL.Query().Get("application")); err == nil {
		next = applicationPath(id.String())
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (s *Site) signOut(w http.ResponseWriter, r *http.Request) {
	s.setCookie(w, "", -1)
	http.Redirect(w, r, "/cluster", http.StatusSeeOther)
}

func (s *Site) setCookie(w http.ResponseWriter, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: s.cookie, Value: value, Path: "/", MaxAge: seconds, Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}
