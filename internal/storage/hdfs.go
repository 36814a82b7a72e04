package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/sasl"
	"github.com/bobbin/bobbin/internal/hadoop/site"
)

// hdfsTimeout bounds each exchange with a name node or data node, since the client takes no context.
const hdfsTimeout = time.Minute

var hdfsDialer = net.Dialer{Timeout: 10 * time.Second}

var hdfsSetting = regexp.MustCompile(`^(fs\.defaultFS|hadoop\.rpc\.protection|hadoop\.security\.(authentication|token\.service\.use_ip)|ipc\.client\..*|` +
	`dfs\.(nameservices|ha\.namenodes\..*|namenode\.rpc-address.*|client\.(failover\..*|use\.datanode\.hostname)|data\.transfer\.protection|encrypt\.data\.transfer))$`)

// HDFSSettings returns those of Hadoop's keys that say how to reach HDFS with a token. None is a secret.
func HDFSSettings(hadoop map[string]string) map[string]string {
	found := maps.Clone(hadoop)
	maps.DeleteFunc(found, func(key, _ string) bool { return !hdfsSetting.MatchString(key) })
	return found
}

// namespace is one HDFS cluster.
type namespace struct {
	*nameNodes
	umask    fs.FileMode
	services []string // by which its tokens are known
}

// newNamespace takes a name service of the configuration, a host, or with no host the default file system.
func newNamespace(host string, config Config) (n namespace, err error) {
	conf := hadoopconf.HadoopConf(config.Hadoop)
	options := hdfs.ClientOptionsFromConf(conf)
	if root, _ := split(conf["fs.defaultFS"]); host == "" && strings.HasPrefix(root, "hdfs://") {
		host = strings.TrimPrefix(root, "hdfs://")
	}
	if addresses := conf.NamenodesForNameservice(host); len(addresses) > 0 {
		options.Addresses = addresses
	} else if _, _, err := net.SplitHostPort(host); err == nil {
		options.Addresses = []string{host}
	} else if host != "" {
		options.Addresses = []string{host + ":8020"}
	}
	if len(options.Addresses) == 0 {
		return n, errors.New("no name node is known; write hdfs://HOST:PORT/PATH or set spark.hadoop.fs.defaultFS")
	}
	umask, err := strconv.ParseUint(cmp.Or(conf["fs.permissions.umask-mode"], "022"), 8, 9)
	if err != nil {
		return n, fmt.Errorf("fs.permissions.umask-mode must be in octal, such as 027: %w", err)
	}
	n = namespace{nameNodes: &nameNodes{mayFallBack: conf[fallbackKey] == "true", lifetime: context.Background()}, umask: fs.FileMode(umask)}
	if site.Kerberos(conf) || len(config.Tokens) > 0 {
		n.services = servicesOf(host, options.Addresses, conf)
	}
	if n.login, err = newNameNodeLogin(config, cmp.Or(host, options.Addresses[0]), config.tokenFor(n.services)); err != nil {
		return n, err
	}
	n.encrypts = strings.EqualFold(conf["dfs.encrypt.data.transfer"], "true")
	// The client takes this as the least that it may accept, but would have the most that the setting allows.
	if setting := conf["dfs.data.transfer.protection"]; setting != "" && !n.encrypts {
		least, err := sasl.Weakest(setting)
		if err != nil {
			return n, fmt.Errorf("dfs.data.transfer.protection: %w", err)
		}
		options.DataTransferProtection = least.HadoopName()
	}
	options.User, options.KerberosClient, options.DatanodeRecovery = cmp.Or(config.User, "bobbin"), nil, true
	options.NamenodeDialFunc, options.DatanodeDialFunc = n.dial, hdfsDialer.DialContext
	options.NamenodeReadTimeout, options.NamenodeWriteTimeout = hdfsTimeout, hdfsTimeout
	n.options = options
	n.retries, err = retryPolicyOf(conf, len(options.Addresses) > 1)
	return n, err
}

func (n namespace) stat(ctx context.Context, name string) (entry Entry, err error) {
	err = n.call(ctx, func(client *hdfs.Client) error {
		info, err := client.Stat(name)
		if err == nil {
			entry = entryOf(name, info)
		}
		return err
	})
	return entry, err
}

func (n namespace) list(ctx context.Context, dir, prefix string) (entries []Entry, err error) {
	var infos []fs.FileInfo
	err = n.call(ctx, func(client *hdfs.Client) (err error) {
		infos, err = client.ReadDir(dir)
		return err
	})
	for _, info := range infos {
		if strings.HasPrefix(info.Name(), prefix) {
			entries = append(entries, entryOf(path.Join(dir, info.Name()), info))
		}
	}
	return entries, err
}

func (n namespace) open(ctx context.Context, name string) (File, error) {
	file := &hdfsFile{
		cancelled: ctx.Err, stat: func() (Entry, error) { return n.stat(ctx, name) },
		call: func(request func(*hdfs.Client) error) error { return n.call(ctx, request) },
	}
	err := file.call(func(client *hdfs.Client) (err error) {
		file.reader, err = client.Open(name)
		return err
	})
	if err != nil {
		return nil, err
	}
	if file.reader.Stat().IsDir() {
		return nil, errIsFolder
	}
	if err := checkReplicated(file.reader.Stat()); err != nil {
		return nil, err
	}
	return file, nil
}

// checkReplicated refuses an erasure-coded file, whose stripes the client would take for whole blocks.
func checkReplicated(info fs.FileInfo) error {
	if status, _ := info.Sys().(*hdfs.FileStatus); status.GetEcPolicy() != nil {
		return errors.New("is erasure-coded, which bobbin doesn't support; use a folder whose policy is replication")
	}
	return nil
}

type hdfsFile struct {
	mu        sync.Mutex // the reader's ReadAt moves its position
	reader    *hdfs.FileReader
	cancelled func() error
	stat      func() (Entry, error)
	call      func(func(*hdfs.Client) error) error // nil once a read has had the name node say where the blocks are
}

func (f *hdfsFile) Size() int64 { return f.reader.Stat().Size() }

func (f *hdfsFile) Version() string { return versionOf(f.reader.Stat()) }

func (f *hdfsFile) Close() error { return f.reader.Close() }

func (f *hdfsFile) From(offset int64) (io.ReadCloser, error) { return readFrom(f, offset) }

func (f *hdfsFile) ReadAt(buffer []byte, offset int64) (n int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if offset > f.Size() {
		return 0, io.EOF
	}
	if f.call == nil {
		return f.readAt(buffer, offset)
	}
	err = f.call(func(*hdfs.Client) (err error) {
		n, err = f.readAt(buffer, offset)
		return ignoring(io.EOF, err)
	})
	if n > 0 {
		f.call = nil
	}
	if err == nil && n < len(buffer) {
		err = io.EOF
	}
	return n, err
}

func (f *hdfsFile) readAt(buffer []byte, offset int64) (int, error) {
	if err := errors.Join(f.cancelled(), f.reader.SetDeadline(time.Now().Add(hdfsTimeout))); err != nil {
		return 0, err
	}
	n, err := f.reader.ReadAt(buffer, offset)
	if remote := hdfs.Error(nil); errors.As(err, &remote) { // Here the client translates nothing.
		return n, cmp.Or(map[ipc.Class]error{ipc.NoFile: fs.ErrNotExist, ipc.AccessDenied: fs.ErrPermission}[ipc.Class(remote.Exception())], err)
	}
	if !errors.Is(err, io.EOF) || offset+int64(n) >= f.Size() {
		return n, err
	}
	// The client asks for the blocks by name, and takes the end of a connection for that of the file.
	if now, err := f.stat(); err != nil {
		return n, err
	} else if now.Size != f.Size() {
		return n, errors.New("the file was replaced while it was read")
	}
	return n, io.ErrUnexpectedEOF
}

func (n namespace) create(ctx context.Context, name string) (w Writer, err error) {
	err = n.call(ctx, func(client *hdfs.Client) (err error) {
		w, err = n.createWith(client, name)
		return err
	})
	return w, err
}

// writeFile starts again if a name node is lost midway, since the client can't resume a file.
func (n namespace) writeFile(ctx context.Context, name string, data []byte) error {
	return n.call(ctx, func(client *hdfs.Client) error {
		w, err := n.createWith(client, name)
		if err != nil {
			return err
		}
		return writeThrough(w, data)
	})
}

func (n namespace) createWith(client *hdfs.Client, name string) (Writer, error) {
	defaults, err := client.ServerDefaults()
	if err != nil {
		return nil, err
	}
	create := func() (*hdfs.FileWriter, error) {
		return client.CreateFile(name, defaults.Replication, defaults.BlockSize, 0o666&^n.umask)
	}
	writer, err := create()
	if errors.Is(err, fs.ErrExist) {
		if err = client.Remove(name); err == nil {
			writer, err = create()
		}
	}
	if err != nil {
		return nil, err
	}
	w := &hdfsWriter{writer: writer, remove: func() error { return client.Remove(name) }}
	info, err := client.Stat(name)
	if err == nil {
		err = checkReplicated(info)
	}
	if err != nil {
		w.Abort()
		return nil, err
	}
	return w, nil
}

type hdfsWriter struct {
	writer *hdfs.FileWriter
	remove func() error
	stored bool
}

func (w *hdfsWriter) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil // the client would start a block, and an empty one never completes
	}
	if err := w.writer.SetDeadline(time.Now().Add(hdfsTimeout)); err != nil {
		return 0, err
	}
	return w.writer.Write(data)
}

func (w *hdfsWriter) Close() error {
	if err := w.writer.SetDeadline(time.Now().Add(hdfsTimeout)); err != nil {
		return err
	}
	err := w.writer.Close()
	// The name node has no way to say when the data nodes have reported the last block, other than being asked again.
	for pause := 2 * time.Millisecond; errors.Is(err, hdfs.ErrReplicating) && pause < hdfsTimeout; pause *= 2 {
		time.Sleep(pause)
		err = w.writer.Close()
	}
	w.stored = err == nil
	return err
}

func (w *hdfsWriter) Abort() {
	if !w.stored {
		_ = w.writer.Abandon()
		_ = w.remove()
	}
}

func (n namespace) mkdir(ctx context.Context, dir string) error {
	return n.call(ctx, func(client *hdfs.Client) error { return client.Mkdir(dir, 0o777&^n.umask) })
}

func (n namespace) mkdirAll(ctx context.Context, dir string) error {
	return n.call(ctx, func(client *hdfs.Client) error { return client.MkdirAll(dir, 0o777&^n.umask) })
}

func (n namespace) rename(ctx context.Context, from, to string, _ int64) error {
	return n.call(ctx, func(client *hdfs.Client) error { return client.Rename(from, to) })
}

func (n namespace) remove(ctx context.Context, name string) error {
	return n.call(ctx, func(client *hdfs.Client) error { return client.Remove(name) })
}

func (n namespace) removeAll(ctx context.Context, name string) error {
	return n.call(ctx, func(client *hdfs.Client) error { return client.RemoveAll(name) })
}
