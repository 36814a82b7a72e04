package launch

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/internal/hadoop/clientconf"
	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
)

// optionalTokenTimeout bounds the wait for a file system that a job may have no use for.
const optionalTokenTimeout = 10 * time.Second

var hdfsURL = regexp.MustCompile(`\b(?i:hdfs)://([\w.:-]*)(?:[/\s"',;]|$)`)

// hdfsAccess is what a job takes along to reach a Kerberized HDFS as the user who submits it.
type hdfsAccess struct {
	// values are the job's settings, with those of the user's site files that nodes need.
	values  settings.Values
	secrets *pb.LaunchSecrets // nil without tokens
	// borrowed is set if the user had some of the tokens before, and so may need them afterwards.
	borrowed bool
}

// accessHDFS gets delegation tokens, if Hadoop's settings have Kerberos on. It fails without one for a file system that is named
// in files, needed or settings.FileSystems. It only warns about the default one, and those in other settings and in optional.
func (l Launcher) accessHDFS(ctx context.Context, cluster *client.Client, values settings.Values, files []client.File, needed, optional []string) (hdfsAccess, error) {
	access := hdfsAccess{values: values}
	hadoop, _ := site.Settings(values.Prefixed(settings.HadoopPrefix)) // A job that uses them says what is wrong with them.
	if !site.Kerberos(hadoop) {
		return access, nil
	}
	// Apache Spark, if it takes over, must still reach the managers.
	hadoop["hadoop.rpc.protection"] = clientconf.Protection(hadoop["hadoop.rpc.protection"])
	for key, value := range storage.HDFSSettings(hadoop) {
		access.values = access.values.With(settings.HadoopPrefix+key, value)
	}
	status, err := cluster.Admin.Status(ctx, &pb.Empty{})
	if err != nil {
		return access, err
	}
	config, err := storage.Config{Hadoop: hadoop}.WithUsersLogin()
	if err != nil {
		return access, err
	}
	renewer, had := pb.TokenRenewer(status.Managers), config.Tokens
	var tokens yarnwire.Credentials
	add := func(ctx context.Context, root string) error {
		if status.Format < version.Format {
			return errors.New(pb.TokensTooEarly)
		}
		token, err := config.GetToken(ctx, root, renewer)
		same := func(other yarnwire.Token) bool { return other.Service == token.Service }
		if err != nil || token.Kind == "" || slices.ContainsFunc(tokens.Tokens(token.Kind), same) {
			return err
		}
		tokens.Add(token)
		config.Tokens = append(config.Tokens, token)
		access.secrets, access.borrowed = &pb.LaunchSecrets{HadoopCredentials: tokens.Bytes()}, access.borrowed || slices.ContainsFunc(had, same)
		return nil
	}

	needed = append(slices.Clip(needed), settings.FileSystems.Get(values))
	for _, file := range files {
		needed = append(needed, file.URL)
	}
	for _, root := range fileSystemsIn(needed) {
		if err := add(ctx, root); err != nil {
			return access, cmdline.WithStatus(cmdline.Refused, err)
		}
	}
	for _, root := range fileSystemsIn(slices.AppendSeq(optional, maps.Values(access.values))) {
		ctx, cancel := context.WithTimeout(ctx, optionalTokenTimeout)
		if err := add(ctx, root); err != nil {
			l.Console.Notef("warning: the job gets no token for HDFS: %v", err)
		}
		cancel()
	}
	if access.secrets != nil && renewer == "" {
		l.Console.Notef("warning: the managers have no keytab to renew the job's HDFS tokens, so those last only a day or so")
	}
	return access, nil
}

func fileSystemsIn(texts []string) (roots []string) {
	for _, text := range texts {
		for _, match := range hdfsURL.FindAllStringSubmatch(text, -1) {
			roots = append(roots, "hdfs://"+match[1])
		}
	}
	slices.Sort(roots)
	return slices.Compact(roots)
}
