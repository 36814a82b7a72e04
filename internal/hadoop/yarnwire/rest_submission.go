package yarnwire

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	neturl "net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/proto/yarn"
)

// MaxRESTSubmission is the most that ParseSubmission reads: a submission of 1 MiB, with room for JSON's escapes.
const MaxRESTSubmission = 2 << 20

// Lenient is a number or a boolean in the JSON of YARN's REST API, where it may be in quotes.
type Lenient[T bool | int32 | int64] struct{ Value T }

// UnmarshalJSON takes either form.
func (l *Lenient[T]) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(bytes.Trim(text, `"`), &l.Value)
}

// list is an array, which YARN also takes as its only element.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(text []byte) error {
	if text[0] != '[' && string(text) != "null" {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]T)(l))
}

// entries is a map, as {"entry": [{"key": K, "value": V}]}.
type entries[V any] map[string]V

func (e *entries[V]) UnmarshalJSON(text []byte) error {
	var wrapped struct {
		Entry list[struct {
			Key   string
			Value V
		}]
	}
	// A plain object would otherwise be read as empty.
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&wrapped); err != nil {
		return fmt.Errorf(`%w; write a map as {"entry": [{"key": K, "value": V}]}`, err)
	}
	*e = entries[V]{}
	for _, entry := range wrapped.Entry {
		(*e)[entry.Key] = entry.Value
	}
	return nil
}

type restSubmission struct {
	ID          string `json:"application-id"`
	Name        string `json:"application-name"`
	Type        string `json:"application-type"`
	Queue       string
	Priority    Lenient[int32]
	Resource    restResource
	Master      restLaunch                 `json:"am-container-spec"`
	Unmanaged   Lenient[bool]              `json:"unmanaged-AM"`
	MaxAttempts Lenient[int32]             `json:"max-app-attempts"`
	Keep        Lenient[bool]              `json:"keep-containers-across-application-attempts"`
	ValidityMs  Lenient[int64]             `json:"attempt-failures-validity-interval"`
	Cancel      *Lenient[bool]             `json:"cancel-tokens-when-complete"`
	Tags        struct{ Tag list[string] } `json:"application-tags"`
	Label       string                     `json:"app-node-label-expression"`
	MasterLabel *string                    `json:"am-container-node-label-expression"`
	Reservation string                     `json:"reservation-id"`
}

type restResource struct {
	Memory Lenient[int64]
	VCores Lenient[int32]

	ResourceInformations struct {
		ResourceInformation list[struct {
			Name, Units string
			Value       Lenient[int64]
		}]
	}
}

func (in restResource) resource() *yarn.Resource {
	out := &yarn.Resource{MemoryMib: in.Memory.Value, Cores: in.VCores.Value}
	for _, named := range in.ResourceInformations.ResourceInformation {
		out.Named = append(out.Named, &yarn.NamedResource{Name: named.Name, Value: &named.Value.Value, Units: &named.Units})
	}
	return out
}

type restLaunch struct {
	Files       entries[restFile] `json:"local-resources"`
	Environment entries[string]
	Commands    struct{ Command list[string] }
	ServiceData entries[restBytes] `json:"service-data"`
	ACLs        entries[string]    `json:"application-acls"`
	Credentials struct{ Tokens, Secrets entries[restBytes] }
}

type restFile struct {
	Resource, Type, Visibility string
	Pattern                    *string
	Size, Timestamp            Lenient[int64]
}

// restBytes is base64 in either alphabet, with or without padding.
type restBytes []byte

func (b *restBytes) UnmarshalText(text []byte) (err error) {
	*b, err = base64.RawURLEncoding.DecodeString(strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(string(text)))
	return err
}

// ParseSubmission reads the JSON that YARN's REST API takes for a new application.
func ParseSubmission(body []byte) (*yarn.Submission, error) {
	if len(body) > MaxRESTSubmission {
		return nil, fmt.Errorf("the submission is over the limit of %v", conf.Size(MaxRESTSubmission))
	}
	var in restSubmission
	if err := json.Unmarshal(body, &in); err != nil {
		return nil, fmt.Errorf("the body is not a submission in JSON: %w", err)
	}
	id, err := ids.ParseApplication(in.ID)
	if err != nil {
		return nil, fmt.Errorf("application-id must be one from apps/new-application: %w", err)
	} else if in.Reservation != "" {
		return nil, errors.New("reservation-id: bobbin has no reservations")
	}
	out := &yarn.Submission{
		Id: applicationID(id), Name: in.Name, Type: in.Type, Queue: in.Queue, Priority: &yarn.Priority{Value: in.Priority.Value}, Tags: in.Tags.Tag,
		Resource: in.Resource.resource(), Unmanaged: in.Unmanaged.Value,
		MaxAttempts: in.MaxAttempts.Value, KeepContainers: in.Keep.Value, FailureValidityMs: in.ValidityMs.Value,
		Label: in.Label, MasterAsks: []*yarn.Ask{{Label: in.MasterLabel}},
	}
	if in.Cancel != nil {
		out.CancelTokens = &in.Cancel.Value
	}
	out.Master, err = in.Master.launch()
	return out, err
}

func (in restLaunch) launch() (_ *yarn.Launch, err error) {
	out := &yarn.Launch{Command: in.Commands.Command, Env: in.Environment, Files: map[string]*yarn.File{}, ServiceData: map[string][]byte{}}
	for name, file := range in.Files {
		if out.Files[name], err = file.file(); err != nil {
			return nil, fmt.Errorf("local-resources: %.200q: %w", name, err)
		}
	}
	for name, data := range in.ServiceData {
		out.ServiceData[name] = data
	}
	for i, access := range []string{"VIEW_APP", "MODIFY_APP"} {
		if who, ok := in.ACLs[access]; ok {
			out.Acls = append(out.Acls, &yarn.Acl{Access: int32(i + 1), Who: who})
		}
	}
	credentials := new(Credentials)
	for alias, data := range in.Credentials.Tokens {
		token, err := ParseToken(data)
		if err != nil {
			return nil, fmt.Errorf("the token %.200q: %w", alias, err)
		}
		credentials.tokens = append(credentials.tokens, aliased{alias, token})
	}
	for alias, secret := range in.Credentials.Secrets {
		credentials.secrets = append(credentials.secrets, []byte(alias), secret)
	}
	out.Credentials = credentials.Bytes()
	return out, nil
}

func (in restFile) file() (*yarn.File, error) {
	kind := yarn.FileKind(yarn.FileKind_value["FILE_KIND_"+in.Type])
	if kind == yarn.FileKind_FILE_KIND_UNSET {
		return nil, errors.New("its type must be FILE, ARCHIVE or PATTERN")
	}
	url, err := neturl.Parse(in.Resource)
	if err != nil || url.Path == "" || !utf8.ValidString(url.Host+url.Path) {
		return nil, errors.New("its resource must be a file's URL")
	}
	port, _ := strconv.ParseInt(url.Port(), 10, 32) // 0 if it has none.
	return &yarn.File{
		Url:  &yarn.Url{Scheme: url.Scheme, Host: url.Hostname(), Port: int32(port), Path: url.Path},
		Kind: kind, Pattern: in.Pattern, Size: in.Size.Value, ModifiedMs: in.Timestamp.Value,
	}, nil
}
