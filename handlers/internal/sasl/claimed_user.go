package sasl

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
)

// ClaimedUser returns the user that the first token of a login names, without checking
// anything: it is the client's user only once a broker has accepted the login. It is
// empty if the token does not tell, as with Kerberos or a delegation token.
func ClaimedUser(mechanism string, token []byte) string {
	var user string
	switch mechanism {
	case Plain:
		if fields := strings.SplitN(string(token), "\x00", 3); len(fields) == 3 {
			user = fields[1]
		}
	case SCRAMSHA256, SCRAMSHA512:
		user = scramUser(string(token))
	case OAuthBearer:
		user = bearerSubject(string(token))
	}
	if checkName(user) != nil {
		return ""
	}
	return strings.Clone(user) // so that it keeps no password in memory
}

func scramUser(message string) string {
	fields := strings.Split(message, ",")
	usesToken := func(extension string) bool { return strings.HasPrefix(extension, "tokenauth=") }
	if len(fields) < 4 || !strings.HasPrefix(fields[2], "n=") || slices.ContainsFunc(fields, usesToken) {
		return ""
	}
	return unescapeName.Replace(strings.TrimPrefix(fields[2], "n="))
}

// bearerSubject reads the claim that Kafka takes for the user by default. The message is
// pairs between bytes of value 1, one of them "auth=Bearer " and a JWT (RFC 7628).
func bearerSubject(message string) string {
	_, credentials, _ := strings.Cut(message, "\x01auth=")
	credentials, _, _ = strings.Cut(credentials, "\x01")
	parts := strings.Split(credentials, ".")
	if len(parts) != 3 || strings.Count(message, "\x01auth=") != 1 {
		return ""
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	var claims map[string]json.RawMessage // A struct would also match "SUB".
	var subject string
	if err != nil || json.Unmarshal(payload, &claims) != nil || json.Unmarshal(claims["sub"], &subject) != nil {
		return ""
	}
	return subject
}
