package ipc

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/proto/yarn"
)

// Class is a Java exception's name. Clients decide by it whether to retry, fail over or give up.
type Class string

// The exceptions that bobbin throws.
const (
	Standby         Class = "org.apache.hadoop.ipc.StandbyException"
	NoSuchMethod    Class = "org.apache.hadoop.ipc.RpcNoSuchMethodException"
	AccessDenied    Class = "org.apache.hadoop.security.AccessControlException"
	InvalidToken    Class = "org.apache.hadoop.security.token.SecretManager$InvalidToken"
	Refused         Class = yarnExceptions + "YarnException"
	NoApplication   Class = yarnExceptions + "ApplicationNotFoundException"
	NoAttempt       Class = yarnExceptions + "ApplicationAttemptNotFoundException"
	NoContainer     Class = yarnExceptions + "ContainerNotFoundException"
	NotRegistered   Class = yarnExceptions + "ApplicationMasterNotRegisteredException"
	BadMasterCall   Class = yarnExceptions + "InvalidApplicationMasterRequestException"
	InvalidResource Class = yarnExceptions + "InvalidResourceRequestException"
	NotEnabled      Class = yarnExceptions + "YARNFeatureNotEnabledException"
	NoFile          Class = "java.io.FileNotFoundException"
	IOFailure       Class = "java.io.IOException"

	yarnExceptions = "org.apache.hadoop.yarn.exceptions."
)

// Error is an exception for the client to throw.
type Error struct {
	Class   Class
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an exception of this class.
func (c Class) Errorf(format string, args ...any) error {
	return &Error{c, strings.ToValidUTF8(fmt.Sprintf(format, args...), "?")}
}

// AsError gives any error a class, by its gRPC code if it has one.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	s := status.Convert(err)
	e := &Error{Refused, strings.ToValidUTF8(s.Message(), "?")}
	switch s.Code() { //nolint:exhaustive // The rest are plain refusals.
	case codes.Unavailable:
		e.Class = Standby
	case codes.NotFound:
		e.Class = NoApplication
	case codes.Unauthenticated:
		e.Class = AccessDenied
	}
	return e
}

// responseTo returns the header of an answer. Its outcome is failure if err is set.
func responseTo(request *yarn.RequestHeader, err error, failure yarn.Outcome) *yarn.ResponseHeader {
	const applicationError, unauthorised = 1, 15
	header := &yarn.ResponseHeader{
		Call: new(uint32(request.Call)), Outcome: yarn.Outcome_OUTCOME_SUCCESS.Enum(), Version: version,
		Client: append([]byte{}, request.Client...), Retry: request.Retry,
	}
	if err != nil {
		e := AsError(err)
		header.Outcome, header.Exception, header.Message, header.Detail = &failure, string(e.Class), e.Message, applicationError
		if failure == yarn.Outcome_OUTCOME_FATAL {
			header.Detail = unauthorised
		}
	}
	return header
}
