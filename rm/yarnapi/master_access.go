package yarnapi

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // Hadoop's tokens are HMAC-SHA1.
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
)

// MapReduce's and Tez's clients call their app masters, which decide for themselves who may do what.

const clientTokenKind = "YARN_CLIENT_TOKEN"

// aclSettings keep a submission's two ACLs for its app master, by YARN's number for each less one. bobbin doesn't apply them.
var aclSettings = []string{"yarn.viewAcl", "yarn.modifyAcl"}

func keepACLs(conf map[string]string, acls []*yarn.Acl) {
	for _, acl := range acls {
		if at := int(acl.Access) - 1; at >= 0 && at < len(aclSettings) && strings.TrimSpace(acl.Who) != "" {
			conf[aclSettings[at]] = acl.Who
		}
	}
}

func keptACLs(conf map[string]string) (acls []*yarn.Acl) {
	for at, setting := range aclSettings {
		if who := conf[setting]; who != "" {
			acls = append(acls, &yarn.Acl{Access: int32(at + 1), Who: who})
		}
	}
	return acls
}

func (s *server) masterKey(app *pb.Application) []byte {
	return s.Store.Directory().Keys.MasterKey(app)
}

// clientToken proves user to a running application's app master.
func (s *server) clientToken(app *pb.Application, user string) (*yarn.Token, error) {
	identifier, err := proto.Marshal(&yarn.ClientIdentity{Attempt: &yarn.AttemptId{Application: yarnwire.ApplicationID(app.Id), Number: app.Attempt}, User: user})
	mac := hmac.New(sha1.New, s.masterKey(app))
	mac.Write(identifier)
	return yarnwire.Token{Token: auth.Token{Identifier: identifier, Password: mac.Sum(nil)}, Kind: clientTokenKind}.Proto(), err
}
