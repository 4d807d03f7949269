package secretsmanager

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// A Policy says whether an operation is allowed on a name. The name is empty for
// a listing and for a batch as a whole, whose items each need GetSecretValue.
// It must not use the Simulator.
type Policy func(operation, name string) bool

// AllowAll is the Policy that denies nothing.
func AllowAll(_, _ string) bool { return true }

// AllowPrefix returns a Policy that lists, batches and reads the names with a prefix.
func AllowPrefix(prefix string) Policy {
	return func(_, name string) bool { return name == "" || strings.HasPrefix(name, prefix) }
}

// A Role is an IAM role.
type Role struct {
	Policy Policy
	// Trusts decides who may assume the role, and nil lets anyone. principal is
	// the caller's access key id or role ARN, and empty for a web identity. input
	// has the call's parameters, such as ExternalId and WebIdentityToken.
	Trusts func(principal string, input url.Values) bool
}

type session struct {
	role    string
	expires time.Time
}

// SetKey makes or changes an access key. A nil Policy removes it.
func (s *Simulator) SetKey(accessKeyID string, policy Policy) {
	s.locked(func() { s.keys[accessKeyID] = policy })
}

// SetRole makes or changes a role, also for its sessions. It returns the ARN.
func (s *Simulator) SetRole(name string, role Role) (arn string) {
	arn = "arn:aws:iam::" + Account + ":role/" + name
	s.locked(func() { s.roles[arn] = role })
	return arn
}

// ExpireSessions ends all role sessions, which otherwise last an hour.
func (s *Simulator) ExpireSessions() {
	s.locked(func() {
		for key, old := range s.sessions {
			s.sessions[key] = session{role: old.role}
		}
	})
}

func (s *Simulator) authenticate(key string) (principal string, _ Policy, _ Fault) {
	switch session, temporary := s.sessions[key]; {
	case temporary && time.Now().Before(session.expires):
		return session.role, s.roles[session.role].Policy, Fault{}
	case temporary:
		return "", nil, refusal("ExpiredTokenException", "The security token included in the request is expired")
	case s.keys[key] == nil:
		return "", nil, refusal("UnrecognizedClientException", "The security token included in the request is invalid.")
	}
	return key, s.keys[key], Fault{}
}

func denied(action, resource string) Fault {
	return refusal("AccessDeniedException", "User is not authorized to perform: %s on resource: %s", action, resource)
}

// callerIdentity is right about the account, and gives everybody one name.
const callerIdentity = `<GetCallerIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><GetCallerIdentityResult>` +
	`<Account>` + Account + `</Account><Arn>arn:aws:iam::` + Account + `:user/caller</Arn></GetCallerIdentityResult></GetCallerIdentityResponse>`

func (s *Simulator) assume(in request, principal string) (string, Fault) {
	arn := in.form.Get("RoleArn")
	if role, exists := s.roles[arn]; !exists || role.Trusts != nil && !role.Trusts(principal, in.form) {
		fault := denied("sts:"+in.call.Operation, arn)
		fault.Status = http.StatusForbidden
		return "", fault
	}
	key, expires := "ASIA"+rand.Text(), time.Now().Add(time.Hour)
	s.sessions[key] = session{arn, expires}
	return fmt.Sprintf(`<%[1]sResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><%[1]sResult><Credentials>`+
		`<AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey><SessionToken>%s</SessionToken><Expiration>%s</Expiration>`+
		`</Credentials></%[1]sResult></%[1]sResponse>`,
		in.call.Operation, key, rand.Text(), rand.Text(), expires.UTC().Format(time.RFC3339)), Fault{}
}
